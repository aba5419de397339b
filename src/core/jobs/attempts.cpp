#include "core/jobs/attempts.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "core/allocations/attempt_hooks.hpp"
#include "core/jobs/gangs.hpp"
#include "core/jobs/memory_estimate.hpp"
#include "core/jobs/names.hpp"
#include "core/jobs/transitions.hpp"
#include "core/jobs/watching.hpp"
#include "core/placement/fit.hpp"
#include "model/limits.hpp"
#include "model/units.hpp"

namespace drover::core {
namespace {

constexpr double auto_memory_growth = 2;

// With these, a job of Grid Engine's asks to be run again, or to be held with all that follows it.
constexpr int rerun_exit_code = 99;
constexpr int error_exit_code = 100;

// A delay ends on a multiple of this share of itself, so that the tasks which wait form few groups.
constexpr DurationMs steps_per_retry_delay = 8;

void attach_attempt(World& world, Job& job, Attempt attempt) {
    for (const WorkerId holder : holders_of(attempt)) {
        Worker& worker = world.workers.at(holder);
        worker.free.add(attempt.request, -1);
        worker.attempts.insert(worker.attempts.end(), attempt.id);
        if (has_started_on(attempt, holder)) ++worker.started_count;
        for (const GangPart& part : attempt.parts) {
            if (part.placement.worker == holder)
                set_gpu_grant(worker, attempt.id, gpus_of(part.placement));
        }
        if (attempt.parts.empty() && !attempt.placements.empty())
            set_gpu_grant(worker, attempt.id, gpus_of(attempt.placements.front()));
    }
    job.attempts.insert(attempt);
    const AttemptId id = attempt.id;
    world.attempts_by_task.emplace_hint(world.attempts_by_task.end(),
                                        std::pair(job.id, attempt.index), id);
    world.attempts.emplace(id, std::move(attempt));
}

Attempt detach_attempt(World& world, Job& job, AttemptId id) {
    Attempt attempt = std::move(world.attempts.extract(id).mapped());
    for (const WorkerId holder : holders_of(attempt)) let_go(world.workers.at(holder), attempt);
    attempt.parts.clear();
    job.attempts.erase(attempt);
    world.attempts_by_task.erase({job.id, attempt.index});
    if (job.attempts.empty()) wake_singleton(world, job);
    world.changed_attempts.insert(id);
    return attempt;
}

// Tasks that have run before go first, so that a retry does not wait for the rest of its array.
TaskGroup& next_group(Job& job, const QueuePlace& place) {
    TaskGroup* best = nullptr;
    for (TaskGroup& group : job.progress.edit().pending) {
        if (!waits_at(group, place)) continue;
        if (best == nullptr || group.tasks.front() < best->tasks.front()) best = &group;
    }
    expect(best != nullptr, "a queued job has a task to start");
    return *best;
}

// Returns nothing if the job's memory does not grow, or no worker has more.
std::optional<std::uint64_t> grown_memory_bytes(const World& world, const Job& job,
                                                const Attempt& attempt) {
    const Policy& policy = *job.policy;
    const auto& estimate = policy.memory_estimate;
    const double factor =
        estimate && policy.memory_growth == 0 ? auto_memory_growth : policy.memory_growth;
    Needs needs = needs_of(job, attempt.history);
    if (factor <= 1 || !needs.request.memory_bytes) return std::nullopt;
    const std::uint64_t had_bytes = attempt.request.memory_bytes.value_or(0);
    const std::uint64_t wanted_bytes =
        std::max(static_cast<std::uint64_t>(static_cast<double>(had_bytes) * factor),
                 estimate ? estimate->limit_bytes : 0);
    needs.request.memory_bytes = policy.needs.request.memory_bytes;
    const std::uint64_t bytes = std::min(wanted_bytes, largest_memory_offer_bytes(world, needs));
    return bytes > had_bytes ? std::optional(bytes) : std::nullopt;
}

std::optional<std::uint32_t> grown_gpu_memory_mib(const World& world, const Job& job,
                                                  const Attempt& attempt) {
    const std::uint64_t had_bytes = attempt.request.gpu.memory_bytes;
    const auto wanted_bytes =
        static_cast<std::uint64_t>(static_cast<double>(had_bytes) * job.policy->memory_growth);
    const std::uint64_t mib =
        std::min(wanted_bytes, largest_gpu_memory_bytes(world, job.policy->needs)) / mebibyte;
    if (mib * mebibyte <= had_bytes) return std::nullopt;
    return static_cast<std::uint32_t>(mib);
}

TimeMs end_of_retry_delay(const World& world, const Policy& policy) {
    const DurationMs delay_ms = policy.retry_delay_s * ms_per_s;
    const DurationMs step_ms = delay_ms / steps_per_retry_delay;
    return delay_ms == 0 ? 0 : (world.now + delay_ms + step_ms - 1) / step_ms * step_ms;
}

// Returns the history with which the task runs again, or nothing if it does not.
std::optional<TaskHistory> plan_rerun(const World& world, const Job& job, const Attempt& attempt,
                                      const Outcome& outcome, bool is_cut_short) {
    const Policy& policy = *job.policy;
    TaskHistory history = attempt.history;
    ++history.attempts;
    if (attempt.cancelling || outcome.state == State::succeeded) return std::nullopt;
    if (attempt.requeueing) return history;
    if (outcome.state == State::cancelled) return std::nullopt;
    if (policy.heeds_exit_codes && outcome.cause == Cause::exit) {
        if (outcome.exit_code == rerun_exit_code && history.attempts < max_attempts_by_exit_code)
            return history;
        // As in Grid Engine, a DRMAA session is told of a plain failure.
        history.is_in_error = outcome.exit_code == error_exit_code && !policy.is_in_session;
        if (history.is_in_error) return history;
    }
    if (is_cut_short && !std::exchange(history.was_cut_short, true) && policy.rerun_when_lost) {
        return history;
    }
    if (outcome.cause == Cause::worker_lost) {
        if (!policy.rerun_when_lost || ++history.losses > max_reruns_after_loss)
            return std::nullopt;
        return history;
    }
    if (outcome.cause == Cause::out_of_memory) {
        if (const auto bytes = grown_memory_bytes(world, job, attempt)) {
            history.grown_memory_bytes = *bytes * attempt.request.nodes;
            return history;
        }
    }
    if (outcome.cause == Cause::out_of_gpu_memory) {
        if (const auto mib = grown_gpu_memory_mib(world, job, attempt)) {
            history.grown_gpu_memory_mib = *mib;
            return history;
        }
    }
    if (++history.retries_used > policy.retries) return std::nullopt;
    return history;
}

void count_idle_time(World& world, Job& job, const Attempt& started) {
    const DurationMs gap_ms = *started.started_at - job.progress->last_attempt_ended_at;
    if (job.progress->attempts == 0 || gap_ms <= 0 || job.attempts.started_count() > 1) return;
    job.progress.edit().idle_ms += gap_ms;
    world.changed_jobs.try_emplace(job.id);
}

void count_end(World& world, Job& job, const Attempt& attempt) {
    JobProgress& progress = job.progress.edit();
    if (job.policy->is_array) progress.note_extremes(attempt.index, attempt.result->usage);
    if (attempt.state() == State::succeeded) {
        progress.count_success(attempt, job.policy->is_array);
        learn_from_success(world, job, attempt.result->usage.peak_memory_bytes);
    } else if (attempt.state() == State::cancelled) {
        ++progress.cancelled;
    } else {
        progress.count_failure(attempt.result->outcome, attempt.index);
        if (job.policy->max_failures > 0) ++progress.recent_failures;
    }
}

// Tasks that are running go on, since they may well succeed.
void stop_if_failing(World& world, Job& job) {
    const std::uint32_t limit = job.policy->max_failures;
    if (limit == 0 || job.progress->recent_failures < limit) return;
    // This is reached at each later end too, and one recall of an attempt is enough.
    if (job.attempts.take_growth()) recall_unstarted(world, job);
    cancel_pending(world, job, make_note("stopped_by_failures", limit, job.id));
}

GangPart plan_part(const Worker& worker, const GpuGrant& gpus) {
    GangPart part{{.worker = worker.record.id, .host = worker.record.machine.host}};
    if (!gpus.ids.empty()) part.placement.resources = {gpus.as_supply()};
    return part;
}

}  // namespace

AttemptId assign(World& world, const QueuePlace& place, std::span<const Destination> nodes,
                 bool ahead) {
    Worker& worker = *nodes.front().worker;
    Job& job = world.jobs.at(place.job);
    expect(worker.connected, "a task goes only to a worker that is connected");
    expect(!is_at_cap(job) && !job.progress->suspended,
           "a job that may not start a task is not queued");
    TaskGroup& group = next_group(job, place);
    const JobEdit edit(world, job, TaskSpan::of(group.tasks.front()));
    Attempt attempt{.id = world.counters.attempt++,
                    .job = job.id,
                    .index = group.tasks.front(),
                    .history = group.history,
                    .request = request_on(world, worker, needs_of(job, group.history)),
                    .worker = worker.record.id,
                    .program_number = job.policy->program_number};
    expect(ahead || worker.free.covers(attempt.request),
           "only a lease goes where there is no room");
    group.tasks.erase(attempt.index);
    if (nodes.size() > 1) {
        for (const Destination& node : nodes)
            attempt.parts.push_back(plan_part(*node.worker, node.gpus));
    } else {
        world.effects.orders[attempt.worker].assignments.push_back(
            {attempt.id, job.id, attempt.index, attempt.number(), attempt.request, ahead});
        world.effects.orders[attempt.worker].assignments.back().gpus = nodes.front().gpus;
        set_gpu_grant(worker, attempt.id, nodes.front().gpus);
    }
    world.changed_attempts.insert(attempt.id);
    if (worker.allocation != 0) enter_allocation(world, job, worker);
    if (ahead) worker.leases.insert(worker.leases.end(), attempt.id);
    const AttemptId id = attempt.id;
    attach_attempt(world, job, std::move(attempt));
    return id;
}

void set_gpu_grant(Worker& worker, AttemptId id, GpuGrant grant) {
    if (const auto old = worker.gpu_grants.extract(id)) worker.free.gpus().hold(old.mapped(), -1);
    worker.free.gpus().hold(grant);
    if (!grant.ids.empty()) worker.gpu_grants.emplace(id, std::move(grant));
}

void let_go(Worker& worker, const Attempt& attempt) {
    set_gpu_grant(worker, attempt.id, {});
    worker.free.add(attempt.request);
    worker.attempts.erase(attempt.id);
    worker.leases.erase(attempt.id);
    worker.recalled.erase(attempt.id);
    if (has_started_on(attempt, worker.record.id)) --worker.started_count;
}

Placement placement_on(const Worker& worker, const AttemptStarted& start) {
    Placement placement = start.placement;
    placement.worker = worker.record.id;
    placement.host = worker.record.machine.host;
    return placement;
}

void restore_attempt(World& world, Attempt attempt) {
    Job& job = world.jobs.at(attempt.job);
    const JobEdit edit(world, job);
    attach_attempt(world, job, std::move(attempt));
}

void start_attempt(World& world, Attempt& attempt, const AttemptStarted& start) {
    expect(!attempt.started_at, "an attempt starts once");
    Worker& worker = world.workers.at(attempt.worker);
    worker.leases.erase(attempt.id);
    worker.recalled.erase(attempt.id);
    ++worker.started_count;
    // A worker is handed only so many tasks without a CPU at a time.
    if (attempt.request.cpus == 0) world.may_have_room = true;
    attempt.started_at = start.at;
    if (attempt.parts.empty()) attempt.placements = {placement_on(worker, start)};
    for (const GangPart& part : attempt.parts) attempt.placements.push_back(part.placement);
    world.changed_attempts.insert(attempt.id);
    if (attempt.suspended) world.command(attempt, AttemptAction::suspend);

    Job& job = world.jobs.at(attempt.job);
    job.attempts.count_start();
    tell_of_start(world, job, attempt.index);
    if (job.policy->is_array && job.progress->pending.empty()) {
        job.progress.edit().last_task_started_at = start.at;
        world.changed_jobs.try_emplace(job.id);
    }
    // A hold that came too late was refused, unless it holds other tasks of the job.
    attempt.holding =
        attempt.holding && std::ranges::any_of(job.progress->pending, &TaskGroup::held);
    if (job.progress->started_at) return count_idle_time(world, job, attempt);
    job.progress.edit().started_at = start.at;
    world.changed_jobs.try_emplace(job.id);
    world.record({job.id}, EventKind::started);
    world.effects.changes.events.back().at = start.at;
}

void return_attempt(World& world, AttemptId id) {
    Job& job = world.jobs.at(world.attempts.at(id).job);
    {
        const JobEdit edit(world, job, TaskSpan::of(world.attempts.at(id).index));
        const Attempt attempt = detach_attempt(world, job, id);
        expect(!attempt.started_at, "only an attempt that never started is given back");
        if (attempt.cancelling) {
            cancel_unrun(job.progress.edit(), IndexSet::of(attempt.index));
            tell_of_ended_tasks(world, job, TaskSpan::of(attempt.index));
        } else {
            put_back(
                world, job,
                {IndexSet::of(attempt.index), attempt.history, attempt.holding, attempt.suspended});
        }
    }
    stop_if_failing(world, job);
    settle(world, job);
}

void end_on_worker(World& world, const Worker& worker, AttemptId id,
                   std::optional<AttemptResult> result) {
    Attempt& attempt = world.attempts.at(id);
    if (!attempt.parts.empty())
        return end_part(world, attempt, worker.record.id, std::move(result));
    if (!result) return return_attempt(world, id);
    const bool is_cut_short = settle_with_allocation(world, worker, attempt, *result);
    record_result(world, id, std::move(*result), is_cut_short);
}

void record_result(World& world, AttemptId id, AttemptResult result, bool is_cut_short) {
    Job& job = world.jobs.at(world.attempts.at(id).job);
    {
        const JobEdit edit(world, job, TaskSpan::of(world.attempts.at(id).index));
        Attempt attempt = detach_attempt(world, job, id);
        Outcome& outcome = result.outcome;
        if (attempt.cancelling && (is_cut_short || outcome.cause == Cause::worker_lost)) {
            outcome.state = State::cancelled;
            outcome.cause.reset();
        }
        job.progress.edit().count_attempt(result);
        const auto history = plan_rerun(world, job, attempt, outcome, is_cut_short);
        attempt.result = std::move(result);
        attempt.used_so_far.reset();
        if (history) {
            job.progress.edit().reruns += history->reruns() - attempt.history.reruns();
            const bool is_retry = history->retries_used > attempt.history.retries_used;
            if (history->is_in_error) add_note(job.progress.edit().notes, "held_by_exit", job.id);
            // A requeue asks for a new start, so it ends the task's own suspension.
            put_back(world, job,
                     {.tasks = IndexSet::of(attempt.index),
                      .history = *history,
                      .held = attempt.holding || history->is_in_error,
                      .suspended = attempt.suspended && !attempt.requeueing,
                      .not_before = is_retry ? end_of_retry_delay(world, *job.policy) : 0});
        } else {
            count_end(world, job, attempt);
        }
        tell_of_ended_tasks(world, job, TaskSpan::of(attempt.index));
        world.effects.changes.ended_attempts.push_back(std::move(attempt));
    }
    stop_if_failing(world, job);
    settle(world, job);
}

}  // namespace drover::core
