#include "core/explain.hpp"

#include <algorithm>

#include "core/allocations/explain_engines.hpp"
#include "core/jobs/index_edges.hpp"
#include "core/jobs/names.hpp"
#include "core/jobs/verdicts.hpp"
#include "core/placement/fit.hpp"
#include "core/placement/reservations.hpp"
#include "core/placement/workers.hpp"

namespace drover::core {
namespace {

// A listing explains many jobs, so each explanation looks only this far.
constexpr std::size_t max_families_explained = 200;
constexpr std::size_t max_dependencies_judged = 1000;

bool has_connected_room_for(const World& world, const Needs& needs) {
    return std::any_of(world.workers.begin(), world.workers.end(), [&](const auto& entry) {
        return entry.second.connected && could_ever_fit(world, entry.second, needs);
    });
}

// Visits the first lane of each family that some worker could run, while `visit` returns true.
void scan_families(const World& world, const std::function<bool(const ReadyQueue::Head&)>& visit) {
    ReadyQueue::Scan scan(world.ready);
    for (std::size_t left = max_families_explained; left > 0; --left) {
        const auto head = scan.peek();
        if (!head || (has_connected_room_for(world, *head->needs) && !visit(*head))) return;
        scan.pass_family(*head);
    }
}

std::optional<JobId> first_in_line(const World& world) {
    std::optional<JobId> first;
    scan_families(world, [&](const ReadyQueue::Head& head) {
        first = head.place.job;
        return false;
    });
    return first;
}

WaitReason explain_reserved_room(const World& world, const Job& job, const Worker& worker,
                                 const Needs& needs) {
    Reservations reservations(world);
    scan_families(world, [&](const ReadyQueue::Head& head) {
        if (head.place >= QueuePlace{rank_of(job), job.id, false}) return false;
        reservations.add_blocked(head.place.job, *head.needs);
        return true;
    });
    const Reservation* kept = reservations.in_the_way(worker, needs);
    if (kept == nullptr) return {.kind = WaitKind::starting};
    return {.kind = WaitKind::reserved, .jobs = {kept->job}, .job_count = 1, .time = kept->at};
}

WaitReason explain_shortfall(const World& world, const Worker& worker, const Shortfall& shortfall,
                             const std::function<bool(JobId)>& is_waiting_for_it) {
    WaitReason reason{
        .kind = WaitKind::resources,
        .resource = shortfall.resource,
        .needed = shortfall.needed,
        .free = static_cast<std::uint64_t>(std::max<std::int64_t>(shortfall.available, 0)),
        .total = amount_offered(worker.settings.offer, shortfall.resource)};
    const bool is_memory = shortfall.resource == "memory";
    if (is_memory) reason.unreserved_memory_bytes = worker.memory.unreserved_bytes;
    std::set<JobId> holders;
    std::uint64_t held_by_waiters = 0;
    bool waiters_use_all_unreserved = true;
    for (const AttemptId id : worker.attempts) {
        const Attempt& attempt = world.attempts.at(id);
        const std::uint64_t held = amount_needed(attempt.request, shortfall.resource);
        if (worker.leases.contains(id) || (held == 0 && reason.unreserved_memory_bytes == 0))
            continue;
        holders.insert(attempt.job);
        if (is_waiting_for_it(attempt.job)) {
            held_by_waiters += held;
        } else if (held == 0) {
            waiters_use_all_unreserved = false;
        }
    }
    if (waiters_use_all_unreserved) held_by_waiters += reason.unreserved_memory_bytes;
    reason.holders_wait_for_it =
        held_by_waiters > 0 && held_by_waiters + reason.needed > reason.total;
    reason.job_count = holders.size();
    for (const JobId holder : holders) {
        if (reason.jobs.size() < max_jobs_named_in_reason) reason.jobs.push_back(holder);
    }
    return reason;
}

std::vector<GpuStatus> suitable_gpus(const World& world, const Worker& worker, const Needs& needs) {
    const GpuNeeds gpu = request_on(world, worker, needs).gpu;
    std::vector<GpuStatus> gpus = describe_gpus_of(worker);
    std::erase_if(gpus, [&](const GpuStatus& one) { return !parts_needed(gpu, one.device.kind); });
    return gpus;
}

WaitReason explain_queueing(const World& world, const Job& job, const Needs& needs,
                            const std::function<bool(JobId)>& is_waiting_for_it) {
    if (auto obstacle = lasting_obstacle(world, needs)) {
        return {.kind = WaitKind::too_large, .detail = std::move(*obstacle)};
    }
    if (auto text = explain_engines(world, needs)) {
        return {.kind = WaitKind::allocation, .detail = std::move(*text)};
    }
    const auto first = first_in_line(world);
    WaitReason reason{.kind = WaitKind::no_worker};
    std::uint32_t roomy_count = 0;
    for (const auto& [id, worker] : world.workers) {
        if (!could_ever_fit(world, worker, needs)) continue;
        if (!worker.connected) {
            if (worker.is_silent && reason.kind == WaitKind::no_worker) {
                reason.detail = worker.record.machine.host;
                reason.worker_is_silent = true;
            }
        } else if (const auto available = worker.memory.available_bytes_when_short) {
            reason = {.kind = WaitKind::memory_short, .free = *available};
        } else if (const auto shortfall = worker.free.shortfall(request_on(world, worker, needs))) {
            reason = explain_shortfall(world, worker, *shortfall, is_waiting_for_it);
            if (first != job.id) reason.first_in_line = first;
            if (shortfall->resource == gpus_resource)
                reason.gpus = suitable_gpus(world, worker, needs);
        } else if (const std::uint64_t most = max_tasks_beside(worker, needs.request);
                   worker.started_count >= most) {
            reason = {
                .kind = WaitKind::resources, .resource = "processes", .needed = 1, .total = most};
        } else if (++roomy_count == needs.request.nodes) {
            return explain_reserved_room(world, job, worker, needs);
        }
    }
    return reason;
}

std::optional<WaitReason> explain_attempts(const World& world, const Job& job,
                                           std::optional<TaskIndex> task) {
    std::optional<WaitReason> reason;
    for (const AttemptId id : job.attempts) {
        const Attempt& attempt = world.attempts.at(id);
        if (task && attempt.index != *task) continue;
        if (const Worker* absent = find_absent_holder(world, attempt)) {
            return WaitReason{.kind = WaitKind::worker_away,
                              .detail = absent->record.machine.host,
                              .worker_is_silent = absent->is_silent};
        }
        if (attempt.suspended) {
            reason = WaitReason{.kind = WaitKind::suspended};
        } else if (!attempt.started_at) {
            reason = WaitReason{.kind = attempt.holding ? WaitKind::held : WaitKind::starting};
        }
    }
    return reason;
}

}  // namespace

State pending_state(const Job& job, const TaskGroup& group) {
    if (group.held) return State::held;
    if (group.awaits_dependencies || job.awaits_start_time || group.not_before != 0)
        return State::waiting;
    return job.progress->suspended || group.suspended ? State::suspended : State::queued;
}

State job_state(const World& world, const Job& job) {
    // A job is in the most active state that any of its tasks is in.
    constexpr auto by_activity = std::to_array<State>(
        {State::held, State::waiting, State::queued, State::suspended, State::running});
    const auto* most_active = by_activity.begin();
    const auto consider = [&](State state) {
        most_active =
            std::max(most_active, std::find(by_activity.begin(), by_activity.end(), state));
    };
    for (const TaskGroup& group : job.progress->pending) consider(pending_state(job, group));
    for (const AttemptId id : job.attempts) {
        consider(world.attempts.at(id).state());
        if (*most_active == State::running) break;
    }
    return *most_active;
}

TaskCounts task_counts(const Job& job) {
    TaskCounts counts = counts_of_ended_tasks(*job.progress);
    counts.unfinished = count_unfinished(job);
    counts.running = job.attempts.started_count();
    return counts;
}

std::optional<WaitReason> explain_wait(const World& world, const Job& job,
                                       std::optional<TaskIndex> task,
                                       const std::function<bool(JobId)>& is_waiting_for_it) {
    const TaskGroup* group = nullptr;
    for (const TaskGroup& candidate : job.progress->pending) {
        if (task && !candidate.tasks.contains(*task)) continue;
        if (group == nullptr || group->is_held_or_suspended() ||
            (!group->is_ready() && candidate.is_ready()))
            group = &candidate;
    }
    auto of_attempts = explain_attempts(world, job, task);
    if (group == nullptr || (of_attempts && of_attempts->kind == WaitKind::worker_away)) {
        return of_attempts;
    }
    if (group->held) return WaitReason{.kind = WaitKind::held};
    if (group->awaits_dependencies) return WaitReason{.kind = WaitKind::dependency};
    if (job.awaits_start_time) {
        return WaitReason{.kind = WaitKind::start_time, .time = job.policy->begin_at};
    }
    if (job.progress->suspended || group->suspended) {
        return WaitReason{.kind = WaitKind::suspended};
    }
    if (group->not_before != 0)
        return WaitReason{.kind = WaitKind::retry_delay, .time = group->not_before};
    if (group->awaits_skip_check) {
        const auto check = world.skip_checks.find(job.id);
        const bool knows_task = check != world.skip_checks.end() && check->second.awaited;
        return WaitReason{.kind = WaitKind::same_work,
                          .detail = knows_task ? format_target(*check->second.awaited) : ""};
    }
    if (is_at_cap(job)) {
        return WaitReason{.kind = WaitKind::array_cap, .total = job.policy->max_running};
    }
    return explain_queueing(world, job, needs_of(job, group->history), is_waiting_for_it);
}

void name_awaited(const World& world, Records& records, const Target& target,
                  std::span<const Dependency> dependencies, WaitReason& reason) {
    const Job& job = world.jobs.at(target.job);
    Judge judge(world, records);
    std::size_t judged_count = 0;
    for (Dependency awaited : dependencies) {
        const bool is_live = world.jobs.contains(awaited.job);
        if (awaited.is_by_index()) {
            awaited.task = first_awaited_task(world, job, awaited.job, TaskSpan::of(target.task));
            if (!awaited.task && (!is_live || (target.task && !awaited.allows_other_indexes)))
                continue;
        } else if (awaited.has_parent() && !is_live && awaited.delay_s == 0) {
            continue;
        } else if (++judged_count <= max_dependencies_judged) {
            const auto [verdict, met_at] = judge({.child = job.id, .on = awaited});
            if (verdict != Verdict::open) continue;
            if (reason.dependencies.empty()) reason.time = met_at;
        }
        if (awaited.kind == DependencyKind::singleton)
            awaited.job = namesake_in_the_way(world, job);
        if (++reason.job_count > max_jobs_named_in_reason) continue;
        reason.dependencies.push_back(awaited);
        if (awaited.job != 0) reason.jobs.push_back(awaited.job);
    }
}

}  // namespace drover::core
