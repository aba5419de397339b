#include "core/placement/reservations.hpp"

#include <algorithm>
#include <utility>

#include "core/jobs/gangs.hpp"
#include "core/placement/fit.hpp"

namespace drover::core {
namespace {

// A job that is blocked behind this many gets its own when one of those has started.
constexpr std::size_t max_reservations = 32;

constexpr TimeMs unknown_end = never;

bool ends_in_time(const Reservation& reservation, const Request& request, TimeMs starts_at) {
    return request.time_limit_s &&
           (!reservation.at || starts_at <= *reservation.at - (*request.time_limit_s * ms_per_s));
}

void set_aside(Amounts& room, const Request& request) {
    room.gpus().hold(room.gpus().choose(request));
    room.add(request, -1);
}

// Returns the tasks in the order in which they can be counted on to end. Of those with no time
// limit the latest come first: they are the ones that have overtaken, and an old one may never end.
std::vector<std::pair<TimeMs, const Attempt*>> expected_ends(const World& world,
                                                             const Worker& worker,
                                                             JobId submitter) {
    std::vector<std::pair<TimeMs, const Attempt*>> ends;
    for (const AttemptId id : worker.attempts) {
        const Attempt& attempt = world.attempts.at(id);
        if (attempt.job == submitter && world.jobs.at(submitter).attempts.size() == 1) continue;
        const auto limit_s = attempt.suspended ? std::nullopt : attempt.request.time_limit_s;
        ends.emplace_back(
            limit_s ? attempt.started_at.value_or(world.now) + (*limit_s * ms_per_s) : unknown_end,
            &attempt);
    }
    std::ranges::reverse(ends);
    std::ranges::stable_sort(ends, {}, [](const auto& end) { return end.first; });
    return ends;
}

// Nobody knows whose the unreserved memory is, so it comes free with the last task that stated
// none.
const Attempt* holder_of_unreserved_memory(
    const Worker& worker, const std::vector<std::pair<TimeMs, const Attempt*>>& ends) {
    const Attempt* last = nullptr;
    for (const auto& [end, attempt] : ends) {
        if (!attempt->request.memory_bytes && worker.memory.unreserved_bytes > 0) last = attempt;
    }
    return last;
}

// Returns nothing if there would be room only once the job's own submitter, or a process outside
// Drover, has ended.
std::optional<Reservation> reserve_on(const World& world, const Worker& worker, const Needs& needs,
                                      const Amounts& room) {
    const Request request = request_on(world, worker, needs);
    auto ends = expected_ends(world, worker, needs.submitter);
    const bool has_submitter = ends.size() < worker.attempts.size();
    const Attempt* const last_unreserved = holder_of_unreserved_memory(worker, ends);
    Reservation reservation{.worker = worker.record.id,
                            .request = request,
                            .resource = room.shortfall(request).value_or(Shortfall{}).resource,
                            .at = world.now,
                            .spare = room};
    const auto count_on = [&](const Attempt*& attempt) {
        if (attempt == last_unreserved) {
            reservation.awaits_unreserved_memory =
                !reservation.spare.covers({.cpus = 0, .memory_bytes = request.memory_bytes});
            reservation.spare.add_memory(static_cast<std::int64_t>(worker.memory.unreserved_bytes));
        }
        reservation.spare.add(attempt->request);
        if (const auto held = worker.gpu_grants.find(attempt->id); held != worker.gpu_grants.end())
            reservation.spare.gpus().hold(held->second, -1);
        if (world.waiters.contains(attempt->job)) reservation.waiters.push_back(attempt->job);
        attempt = nullptr;
    };
    for (auto& [end, attempt] : ends) {
        if (end == unknown_end || (end > *reservation.at && reservation.spare.covers(request)))
            break;
        reservation.at = std::max(*reservation.at, end);
        count_on(attempt);
    }
    const bool awaits_any_gpu =
        reservation.spare.shortfall(request).value_or(Shortfall{}).resource == gpus_resource;
    // Of the tasks with no time limit, it counts only on those that have what it still lacks.
    while (const auto shortfall = reservation.spare.shortfall(request)) {
        reservation.at.reset();
        std::erase_if(ends, [](const auto& end) { return end.second == nullptr; });
        for (auto& [end, attempt] : ends) {
            if (amount_needed(attempt->request, shortfall->resource) == 0 &&
                (attempt != last_unreserved || shortfall->resource != "memory"))
                continue;
            count_on(attempt);
            if (reservation.spare.shortfall(request).value_or(Shortfall{}).resource !=
                shortfall->resource)
                break;
        }
        if (std::ranges::none_of(ends, [](const auto& end) { return end.second == nullptr; }))
            break;
    }
    if ((has_submitter || !worker.gpu_outsiders.empty()) && !reservation.spare.covers(request))
        return std::nullopt;
    set_aside(reservation.spare, request);
    // Nobody knows which device will empty first, and a guess that changed would empty none.
    if (awaits_any_gpu) reservation.spare.gpus().hold_all_that_suit(request.gpu);
    return reservation;
}

}  // namespace

// A job is behind another that waits for the same thing, and whose start is in sight. Emptying a
// second worker for it would cost more than it gains.
bool Reservations::is_behind(const Needs& needs) const {
    return std::ranges::any_of(made_, [&](const Reservation& earlier) {
        const Worker& worker = world_->workers.at(earlier.worker);
        if (!earlier.at || !could_ever_fit(*world_, worker, needs)) return false;
        const auto shortfall = worker.free.shortfall(request_on(*world_, worker, needs));
        return !shortfall || shortfall->resource == earlier.resource;
    });
}

// Returns nothing if the job could not start there before one of the earlier ones has.
std::optional<Reservation> Reservations::reserve_after_others(const Worker& worker,
                                                              const Needs& needs) const {
    const Request request = request_on(*world_, worker, needs);
    Amounts asked;
    asked.add(request);
    Amounts unreserved = worker.capacity;
    std::vector<const Reservation*> earlier;
    for (const Reservation& other : made_) {
        if (other.worker != worker.record.id || lets_pass(other, needs)) continue;
        if (asked.covers(other.request)) return std::nullopt;
        earlier.push_back(&other);
        unreserved = other.unreserved;
    }
    const auto ends_before_all = [&](TimeMs starts_at) {
        return std::ranges::all_of(earlier, [&](const Reservation* other) {
            return ends_in_time(*other, request, starts_at);
        });
    };
    if (ends_before_all(world_->now)) {
        auto alone = reserve_on(*world_, worker, needs, worker.free);
        if (earlier.empty()) set_aside(unreserved, request);
        if (alone) alone->unreserved = unreserved;
        if (!alone || ends_before_all(alone->at.value_or(unknown_end))) return alone;
    }
    if (!unreserved.covers(request)) return std::nullopt;
    Amounts room = worker.free;
    for (const Reservation* other : earlier) room.lower_to(other->spare);
    auto beside = reserve_on(*world_, worker, needs, room);
    set_aside(unreserved, request);
    if (beside) beside->unreserved = unreserved;
    return beside;
}

std::vector<Reservation> Reservations::reserve(const Needs& needs) const {
    const bool takes_no_other_worker = is_behind(needs);
    std::vector<Reservation> candidates;
    for (const auto& [id, worker] : world_->workers) {
        if (takes_no_other_worker && std::ranges::count(made_, id, &Reservation::worker) == 0)
            continue;
        if (!worker.connected || !could_ever_fit(*world_, worker, needs)) continue;
        if (auto candidate = reserve_after_others(worker, needs))
            candidates.push_back(std::move(*candidate));
    }
    std::ranges::stable_sort(candidates, {},
                             [](const Reservation& one) { return one.at.value_or(unknown_end); });
    std::vector<const Worker*> workers;
    workers.reserve(candidates.size());
    for (const Reservation& candidate : candidates)
        workers.push_back(&world_->workers.at(candidate.worker));
    std::vector<Reservation> soonest;
    for (const std::size_t position : choose_gang(workers, needs.request.nodes))
        soonest.push_back(std::move(candidates[position]));
    // Until the last of them has room, the others may run whatever ends in time, and whatever that
    // one's tasks are waiting for.
    std::vector<JobId> waiters;
    for (const Reservation& one : soonest)
        waiters.insert(waiters.end(), one.waiters.begin(), one.waiters.end());
    for (Reservation& one : soonest) {
        one.at = soonest.back().at;
        one.waiters = waiters;
    }
    return soonest;
}

bool Reservations::lets_pass(const Reservation& reservation, const Needs& needs) const {
    return std::ranges::any_of(reservation.waiters, [&](JobId id) {
        const Waiter& waiter = world_->waiters.at(id);
        return waiter.waits_for_others > 0 ||
               (needs.submitter == id && waiter.lets_own_pass_at <= world_->now);
    });
}

const Reservation* Reservations::in_the_way(const Worker& worker, const Needs& needs) {
    for (const auto& [job, blocked] : std::exchange(blocked_, {})) {
        if (job_count_ == max_reservations) break;
        std::vector<Reservation> reservations = reserve(blocked);
        if (!reservations.empty()) ++job_count_;
        for (Reservation& reservation : reservations) {
            const Worker& reserved = world_->workers.at(reservation.worker);
            first_lapse_ = std::min(first_lapse_, too_late_at(*world_, reserved, blocked.request));
            made_.emplace_back(std::move(reservation)).job = job;
        }
    }
    for (const Reservation& reservation : made_) {
        if (reservation.worker != worker.record.id || lets_pass(reservation, needs)) continue;
        const Request request = request_on(*world_, worker, needs);
        // More tasks that state no memory could keep it from ever coming free.
        const bool competes =
            reservation.awaits_unreserved_memory && !request.memory_bytes && request.cpus > 0;
        if (!ends_in_time(reservation, request, world_->now) &&
            (competes || !reservation.spare.covers(request) ||
             choose_gpus(worker, needs).ids.size() < request.amount_of(gpus_resource)))
            return &reservation;
    }
    return nullptr;
}

GpuGrant Reservations::choose_gpus(const Worker& worker, const Needs& needs) const {
    if (needs.request.amount_of(gpus_resource) == 0) return {};
    const Request request = request_on(*world_, worker, needs);
    GpuRoom room = worker.free.gpus();
    for (const Reservation& reservation : made_) {
        if (reservation.worker == worker.record.id && !lets_pass(reservation, needs) &&
            !ends_in_time(reservation, request, world_->now))
            room.lower_to(reservation.spare.gpus());
    }
    return room.choose(request);
}

bool Reservations::take_room(const Worker& worker, const Needs& needs, const GpuGrant& gpus) {
    bool has_passed = false;
    for (Reservation& reservation : made_) {
        has_passed =
            has_passed || reservation.resource == "cpus" || reservation.resource == "memory";
        if (reservation.worker != worker.record.id) continue;
        const Request request = request_on(*world_, worker, needs);
        if (ends_in_time(reservation, request, world_->now)) continue;
        reservation.spare.add(request, -1);
        reservation.spare.gpus().hold(gpus);
    }
    return has_passed;
}

}  // namespace drover::core
