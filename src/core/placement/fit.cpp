#include "core/placement/fit.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "core/allocations/engine_fit.hpp"
#include "core/allocations/ssh_engines.hpp"
#include "model/limits.hpp"
#include "model/units.hpp"

namespace drover::core {
namespace {

// CPUs limit the other tasks. A worker that was handed thousands at once could not start them in
// the time that it is given, nor answer the server meanwhile.
constexpr std::size_t max_starting_tasks_without_cpus = 64;

// A task with no time limit does not start in the last tenth of an allocation, nor in the second
// half of a long one, which is cheap to replace.
DurationMs closing_ms(std::int64_t allocation_s) {
    return allocation_s * ms_per_s / (allocation_s >= 2 * long_task_s ? 2 : 10);
}

// A worker that offers no CPUs runs nothing, not even tasks that ask for none.
bool offers_anything(const Worker& worker) {
    return worker.settings.offer.cpus > 0 && !worker.departure && !worker.is_dismissed;
}

bool has_time_for(const World& world, const Worker& worker, const Request& request) {
    return world.now < too_late_at(world, worker, request);
}

// Workers that were started by hand form one group, and so do those of each allocation.
bool has_enough_hosts_by_hand(const World& world, const Request& request) {
    const Request share = node_share(request);
    std::set<std::string_view> hosts;
    for (const auto& [id, worker] : world.workers) {
        if (worker.allocation != 0 || !offers_anything(worker) || !worker.capacity.covers(share))
            continue;
        hosts.insert(worker.record.machine.host);
        if (hosts.size() == request.nodes) return true;
    }
    return false;
}

bool is_right_place(const World& world, const Worker& worker, const Needs& needs) {
    if (worker.allocation == 0) {
        // A job that names a queue or an account means the site's, where there is one.
        return !(names_anything(needs.site) && has_engines(world)) &&
               (needs.request.nodes == 1 || has_enough_hosts_by_hand(world, needs.request));
    }
    const LiveAllocation& allocation = world.allocations.at(worker.allocation);
    // The site can be asked whether a job has ended only by its id.
    if (allocation.record.site_id.empty()) return false;
    // Its first task would make it count as full, while some of its workers have yet to connect.
    const bool needs_all = needs.request.nodes > 1 || !allocation.record.has_had_task;
    return belongs_in(world, allocation, needs) &&
           (!needs_all || allocation.record.shape.nodes == 1 || has_all_workers(world, allocation));
}

bool supports(const World& world, const Worker& worker, const Needs& needs) {
    return offers_anything(worker) &&
           (needs.isolation == Isolation::plain ||
            worker.record.machine.sealing_obstacle.empty()) &&
           is_right_place(world, worker, needs) && has_time_for(world, worker, needs.request);
}

bool has_room_for(const World& world, const Worker& worker, const Amounts& room,
                  const Needs& needs) {
    return worker.allocation == 0 && needs.request.nodes == 1 && needs.site.gpu_type.empty()
               ? room.covers(needs.request)
               : room.covers(request_on(world, worker, needs));
}

std::optional<std::string> obstacle_of_engines(const World& world, const Needs& needs) {
    std::vector<std::string> obstacles;
    for (const auto& [name, engine] : world.engines) {
        if (!engine.serves_from_site()) continue;
        const auto obstacle = engine_obstacle(engine, needs);
        if (!obstacle) return std::nullopt;
        obstacles.push_back(format("on engine '{}', {}", name, *obstacle));
    }
    return join(obstacles, "; ");
}

std::string describe_unsuitable_gpus(const Worker& worker, const Request& request) {
    std::map<std::string, std::uint64_t> counts;
    bool is_any_unknown = false;
    for (const GpuDevice& device : gpus_of(worker.settings.offer)) {
        ++counts[describe_gpu_kind(device.kind)];
        is_any_unknown =
            is_any_unknown || device.kind.model.empty() || device.kind.memory_bytes == 0;
    }
    std::vector<std::string> kinds;
    kinds.reserve(counts.size());
    for (const auto& [kind, count] : counts) kinds.push_back(format("{} ({})", count, kind));
    return format(
        "it asks for {}, but {} has {}{}", describe_gpus(request), worker.record.machine.host,
        join(kinds, ", "),
        is_any_unknown
            ? R"(; describe them under [local.resources], as in gpus = [{model = "A100", memory = "40G"}])"
            : "");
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

// A job with no CPU only submits and waits, perhaps for this very task, so its memory does not come
// free.
std::uint64_t memory_kept_by_drivers_bytes(const World& world, const Worker& worker) {
    std::uint64_t stated_bytes = 0;
    bool some_state_none = false;
    for (const AttemptId id : worker.attempts) {
        const Request& request = world.attempts.at(id).request;
        if (request.cpus > 0) continue;
        stated_bytes += request.memory_bytes.value_or(0);
        some_state_none = some_state_none || !request.memory_bytes;
    }
    // The measured use is doubled, since it is measured late and changes.
    return stated_bytes + (some_state_none ? 2 * worker.memory.unreserved_bytes : 0);
}

}  // namespace

Request request_on(const World& world, const Worker& worker, const Needs& needs) {
    if (worker.allocation != 0)
        return share_on(world.engines.at(world.allocations.at(worker.allocation).record.engine),
                        needs);
    Request request = needs.request.nodes == 1 ? needs.request : node_share(needs.request);
    request.gpu.type = needs.site.gpu_type;
    return request;
}

TimeMs too_late_at(const World& world, const Worker& worker, const Request& request) {
    const auto ends_at = worker.record.machine.ends_at;
    if (!ends_at) return never;
    if (request.time_limit_s)
        return *ends_at - (*request.time_limit_s * ms_per_s) - assignment_patience_ms + 1;
    if (worker.allocation == 0) return never;
    const std::int64_t length_s = world.allocations.at(worker.allocation).record.shape.time_s;
    const bool is_alike = worker.rate.streak > 0 && worker.rate.request.cpus == request.cpus &&
                          !worker.rate.request.time_limit_s;
    const DurationMs likely_ms = is_alike ? worker.rate.mean_wall_us * 3 / 2 / us_per_ms : 0;
    return *ends_at - std::max(likely_ms, closing_ms(length_s));
}

bool could_ever_fit(const World& world, const Worker& worker, const Needs& needs) {
    return supports(world, worker, needs) && has_room_for(world, worker, worker.capacity, needs);
}

// Tasks without a CPU mostly wait for those with one, so some processes are left for those.
std::uint64_t max_tasks_beside(const Worker& worker, const Request& request) {
    const std::uint64_t most = worker.record.machine.max_tasks.value_or(UINT64_MAX);
    return request.cpus > 0 ? most
                            : most - std::min<std::uint64_t>(worker.settings.offer.cpus, most / 2);
}

bool has_room_now(const World& world, const Worker& worker, const Needs& needs) {
    const std::size_t task_count = worker.attempts.size() - worker.leases.size();
    const bool has_turn = needs.request.cpus > 0
                              ? worker.free.cpus() > 0
                              : task_count - worker.started_count < max_starting_tasks_without_cpus;
    return has_turn && worker.connected && !worker.memory.available_bytes_when_short &&
           task_count < max_tasks_beside(worker, needs.request) && offers_anything(worker) &&
           has_time_for(world, worker, needs.request) &&
           has_room_for(world, worker, worker.free, needs);
}

bool fits_now(const World& world, const Worker& worker, const Needs& needs) {
    return has_room_now(world, worker, needs) && supports(world, worker, needs);
}

std::optional<std::string> lasting_obstacle(const World& world, const Needs& needs) {
    const Worker* example = nullptr;
    for (const auto& [id, worker] : world.workers) {
        if (worker.allocation != 0) continue;
        if (could_ever_fit(world, worker, needs)) return std::nullopt;
        if (offers_anything(worker)) example = &worker;
    }
    if (find_ssh_engine_for(world, needs) != nullptr) return std::nullopt;
    if (has_engines(world)) return obstacle_of_engines(world, needs);
    if (needs.request.nodes > 1) {
        return format(
            "it asks for {} nodes, but fewer workers have room for a node's share, and none has "
            "room for all; on a cluster, `drover engine add` gets more",
            needs.request.nodes);
    }
    for (const auto& [name, engine] : world.engines) {
        if (engine.record.is_removed) continue;
        return format("no worker has room for it, and engine '{}' has only {}", name,
                      describe_nodes(engine.record.setup.facts.default_queue));
    }
    if (example == nullptr) return std::nullopt;
    const Request request = request_on(world, *example, needs);
    if (const auto shortfall = example->capacity.shortfall(request)) {
        if (shortfall->resource == gpus_resource &&
            shortfall->needed <= example->settings.offer.amount_of(gpus_resource))
            return describe_unsuitable_gpus(*example, request);
        return describe_excess(world, *shortfall);
    }
    if (!has_time_for(world, *example, needs.request)) {
        // Whoever started that worker by hand may start another with more time.
        if (!example->record.is_local) return std::nullopt;
        return format(
            "its time limit is {}, but the allocation that Drover runs in ends in {}",
            format_duration(*needs.request.time_limit_s * ms_per_s),
            format_duration(std::max<DurationMs>(*example->record.machine.ends_at - world.now, 0)));
    }
    return format("sealed isolation cannot work here: {}; use --isolation plain",
                  example->record.machine.sealing_obstacle);
}

std::uint64_t largest_gpu_memory_bytes(const World& world, const Needs& needs) {
    std::uint64_t largest = 0;
    for (const auto& [id, worker] : world.workers) {
        const GpuNeeds of_type{.type = request_on(world, worker, needs).gpu.type};
        for (const GpuDevice& device : gpus_of(worker.settings.offer)) {
            if (parts_needed(of_type, device.kind))
                largest = std::max(largest, device.kind.memory_bytes);
        }
    }
    return largest;
}

std::uint64_t largest_memory_offer_bytes(const World& world, const Needs& needs) {
    std::uint64_t largest = most_engine_memory_bytes(world, needs);
    for (const auto& [id, worker] : world.workers) {
        if (worker.settings.offer.cpus == 0 || worker.allocation != 0) continue;
        const std::uint64_t offered = worker.settings.offer.memory_bytes;
        largest = std::max(
            largest, offered - std::min(offered, memory_kept_by_drivers_bytes(world, worker)));
    }
    return largest;
}

}  // namespace drover::core
