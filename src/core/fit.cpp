#include "core/fit.hpp"

#include <algorithm>
#include <limits>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/units.hpp"

namespace drover::core {
namespace {

constexpr TimeMs unknown_end = std::numeric_limits<TimeMs>::max();

// `cpus = 0` runs nothing, not even tasks that ask for no CPU.
bool offers_anything(const Worker& worker) {
    return worker.settings.offer.cpus > 0 && !worker.departure && !worker.is_dismissed;
}

bool supports(const Worker& worker, const Needs& needs) {
    return offers_anything(worker) && needs.request.nodes == 1 &&
           (needs.isolation == Isolation::plain || worker.record.machine.sealing_obstacle.empty());
}

Amounts capacity_of(const Worker& worker) {
    Amounts capacity;
    capacity.add(worker.settings.offer);
    return capacity;
}

std::string describe_excess(const World& world, const Shortfall& shortfall) {
    std::uint64_t most = 0;
    std::vector<std::string> known_names;
    for (const auto& [id, worker] : world.workers) {
        if (!offers_anything(worker)) continue;
        most = std::max(most, amount_offered(worker.settings.offer, shortfall.resource));
        for (const ResourceSupply& supply : worker.settings.offer.resources) {
            known_names.push_back(supply.name);
        }
    }
    if (shortfall.needed <= most) return "no one worker has all that it asks for";
    if (shortfall.resource == "cpus") {
        return format(
            "it asks for {}, but the most that a task can have here is {}; ask for fewer, or "
            "raise [local] cpus in config.toml",
            count_of(shortfall.needed, "CPU"), most);
    }
    if (shortfall.resource == "memory") {
        return format(
            "it asks for {} of memory, but the most that a task can have here is {}; ask "
            "for less, or raise [local] memory in config.toml",
            format_size(shortfall.needed), format_size(most));
    }
    if (shortfall.resource == gpus_resource) {
        return format(
            "it asks for {}, but the most that a task can have here is {}; `drover "
            "status` shows what was found",
            count_of(shortfall.needed, "GPU"), most);
    }
    if (std::find(known_names.begin(), known_names.end(), shortfall.resource) !=
        known_names.end()) {
        return format("it asks for {} of {}, but the most that a task can have here is {}",
                      shortfall.needed, shortfall.resource, most);
    }
    const std::string nearest = suggestion(shortfall.resource, known_names);
    return format(
        "there is no resource named '{}'{}", shortfall.resource,
        nearest.empty() ? "; declare it under [local.resources] in config.toml" : nearest);
}

Reservation reserve_on(const World& world, const Worker& worker, const Request& request) {
    std::vector<std::pair<TimeMs, AttemptId>> ends;
    for (const AttemptId id : worker.attempts) {
        const Attempt& attempt = world.attempts.at(id);
        const auto limit_s = attempt.suspended ? std::nullopt : attempt.request.time_limit_s;
        ends.emplace_back(
            limit_s ? attempt.started_at.value_or(world.now) + (*limit_s * ms_per_s) : unknown_end,
            id);
    }
    std::sort(ends.begin(), ends.end());
    // Nobody knows whose the unreserved memory is, so it comes free with the last task that stated
    // none.
    AttemptId last_unreserved = 0;
    for (const auto& [end, id] : ends) {
        if (!world.attempts.at(id).request.memory_bytes) last_unreserved = id;
    }
    Reservation reservation{worker.record.id, world.now, worker.free};
    for (const auto& [end, id] : ends) {
        const bool ends_by_then = reservation.at && end <= *reservation.at;
        if (reservation.spare.covers(request) && !ends_by_then) break;
        if (id == last_unreserved && worker.memory.unreserved_bytes > 0) {
            const auto shortfall =
                reservation.spare.shortfall({.cpus = 0, .memory_bytes = request.memory_bytes});
            reservation.awaits_unreserved_memory = shortfall.has_value();
            reservation.spare.add_memory(static_cast<std::int64_t>(worker.memory.unreserved_bytes));
        }
        reservation.spare.add(world.attempts.at(id).request);
        if (!ends_by_then) reservation.at = end == unknown_end ? std::nullopt : std::optional(end);
    }
    reservation.spare.add(request, -1);
    return reservation;
}

}  // namespace

bool could_ever_fit(const Worker& worker, const Needs& needs) {
    return supports(worker, needs) && capacity_of(worker).covers(needs.request);
}

bool fits_now(const Worker& worker, const Needs& needs) {
    return worker.connected && !worker.memory.available_bytes_when_short &&
           supports(worker, needs) && worker.free.covers(needs.request);
}

std::optional<std::string> lasting_obstacle(const World& world, const Needs& needs) {
    if (needs.request.nodes > 1) {
        return format("it asks for {} nodes, but a task here runs on one machine",
                      needs.request.nodes);
    }
    const Worker* example = nullptr;
    for (const auto& [id, worker] : world.workers) {
        if (could_ever_fit(worker, needs)) return std::nullopt;
        if (offers_anything(worker)) example = &worker;
    }
    if (example == nullptr) return std::nullopt;
    if (const auto shortfall = capacity_of(*example).shortfall(needs.request)) {
        return describe_excess(world, *shortfall);
    }
    return format("sealed isolation cannot work here: {}; use --isolation plain",
                  example->record.machine.sealing_obstacle);
}

bool Reservation::ends_in_time(const Request& request, TimeMs now) const {
    return request.time_limit_s && (!at || now + (*request.time_limit_s * ms_per_s) <= *at);
}

bool Reservation::allows(const Worker& candidate, const Request& request, TimeMs now) const {
    if (candidate.record.id != worker || ends_in_time(request, now)) return true;
    // More tasks that state no memory could keep it from ever coming free.
    const bool competes = awaits_unreserved_memory && !request.memory_bytes && request.cpus > 0;
    return !competes && spare.covers(request);
}

std::optional<Reservation> reserve(const World& world, const Needs& needs) {
    std::optional<Reservation> soonest;
    for (const auto& [id, worker] : world.workers) {
        if (!worker.connected || !could_ever_fit(worker, needs)) continue;
        Reservation candidate = reserve_on(world, worker, needs.request);
        if (!soonest || candidate.at.value_or(unknown_end) < soonest->at.value_or(unknown_end)) {
            soonest = std::move(candidate);
        }
    }
    return soonest;
}

}  // namespace drover::core
