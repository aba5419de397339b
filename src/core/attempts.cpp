#include "core/attempts.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "core/lifecycle.hpp"
#include "model/limits.hpp"

namespace drover::core {
namespace {

void attach_attempt(World& world, Job& job, Attempt attempt) {
    Worker& worker = world.workers.at(attempt.worker);
    worker.free.add(attempt.request, -1);
    worker.attempts.insert(worker.attempts.end(), attempt.id);
    job.attempts.insert(job.attempts.end(), attempt.id);
    const AttemptId id = attempt.id;
    world.attempts.emplace(id, std::move(attempt));
}

Attempt detach_attempt(World& world, Job& job, AttemptId id) {
    Attempt attempt = std::move(world.attempts.extract(id).mapped());
    Worker& worker = world.workers.at(attempt.worker);
    worker.free.add(attempt.request);
    worker.attempts.erase(id);
    worker.leases.erase(id);
    worker.recalled.erase(id);
    job.attempts.erase(id);
    world.changed_attempts.insert(id);
    return attempt;
}

// Tasks that have run before go first, so that a retry does not wait for the rest of its array.
TaskGroup& next_group(Job& job, std::uint64_t grown_memory_bytes) {
    TaskGroup* best = nullptr;
    for (TaskGroup& group : job.progress.pending) {
        if (group.held || group.history.grown_memory_bytes != grown_memory_bytes) continue;
        if (best == nullptr || group.tasks.front() < best->tasks.front()) best = &group;
    }
    expect(best != nullptr, "a queued job has a task to start");
    return *best;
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
    // With room to spare, since that use is measured late and moves.
    return stated_bytes + (some_state_none ? 2 * worker.memory.unreserved_bytes : 0);
}

std::uint64_t largest_memory_offer_bytes(const World& world) {
    std::uint64_t largest = 0;
    for (const auto& [id, worker] : world.workers) {
        if (worker.settings.offer.cpus == 0) continue;
        const std::uint64_t offered = worker.settings.offer.memory_bytes;
        largest = std::max(
            largest, offered - std::min(offered, memory_kept_by_drivers_bytes(world, worker)));
    }
    return largest;
}

// The history with which the task runs again, if it does.
std::optional<TaskHistory> plan_rerun(const World& world, const Policy& policy,
                                      const Attempt& attempt, const Outcome& outcome) {
    TaskHistory history = attempt.history;
    ++history.attempts;
    if (attempt.cancelling || outcome.state == State::succeeded) return std::nullopt;
    if (attempt.requeueing) return history;
    if (outcome.state == State::cancelled) return std::nullopt;
    if (outcome.cause == Cause::worker_lost) {
        if (!policy.rerun_when_lost || ++history.losses > max_reruns_after_loss)
            return std::nullopt;
        return history;
    }
    if (outcome.cause == Cause::out_of_memory && policy.memory_growth > 1) {
        const std::uint64_t had_bytes = attempt.request.memory_bytes.value_or(0);
        const std::uint64_t grown_bytes = std::min(
            static_cast<std::uint64_t>(static_cast<double>(had_bytes) * policy.memory_growth),
            largest_memory_offer_bytes(world));
        if (grown_bytes > had_bytes) {
            history.grown_memory_bytes = grown_bytes;
            return history;
        }
    }
    if (++history.retries_used > policy.retries) return std::nullopt;
    return history;
}

void count_end(JobProgress& progress, const Outcome& outcome, TaskIndex index) {
    if (outcome.state == State::succeeded) {
        ++progress.succeeded;
    } else if (outcome.state == State::cancelled) {
        ++progress.cancelled;
    } else {
        progress.count_failure(outcome, index);
    }
}

void count_usage(JobProgress& progress, const Usage& usage) {
    ++progress.attempts;
    progress.wall_us += usage.wall_us;
    progress.cpu_us += usage.cpu_us();
    progress.peak_memory_bytes = std::max(progress.peak_memory_bytes, usage.peak_memory_bytes);
}

}  // namespace

void assign(World& world, const QueuePlace& place, Worker& worker, bool ahead) {
    Job& job = world.jobs.at(place.job);
    const JobEdit edit(world, job);
    TaskGroup& group = next_group(job, place.grown_memory_bytes);
    Attempt attempt{.id = world.counters.attempt++,
                    .job = job.id,
                    .index = group.tasks.front(),
                    .history = group.history,
                    .request = needs_of(job, place.grown_memory_bytes).request,
                    .worker = worker.record.id};
    group.tasks.erase(attempt.index);
    world.effects.orders[attempt.worker].assignments.push_back(
        {attempt.id, job.id, attempt.index, attempt.number(), attempt.request, ahead});
    world.changed_attempts.insert(attempt.id);
    if (ahead) worker.leases.insert(worker.leases.end(), attempt.id);
    attach_attempt(world, job, std::move(attempt));
}

void restore_attempt(World& world, Attempt attempt) {
    Job& job = world.jobs.at(attempt.job);
    const JobEdit edit(world, job);
    attach_attempt(world, job, std::move(attempt));
}

void start_attempt(World& world, Attempt& attempt, const AttemptStarted& start) {
    Worker& worker = world.workers.at(attempt.worker);
    worker.leases.erase(attempt.id);
    worker.recalled.erase(attempt.id);
    attempt.started_at = start.at;
    attempt.placements = {start.placement};
    attempt.placements.front().worker = worker.record.id;
    attempt.placements.front().host = worker.record.machine.host;
    world.changed_attempts.insert(attempt.id);
    if (attempt.suspended) world.command(attempt, AttemptAction::suspend);

    Job& job = world.jobs.at(attempt.job);
    if (job.progress.started_at) return;
    job.progress.started_at = start.at;
    world.changed_jobs.insert(job.id);
    world.record({job.id}, EventKind::started);
    world.effects.changes.events.back().at = start.at;
}

void return_attempt(World& world, AttemptId id) {
    Job& job = world.jobs.at(world.attempts.at(id).job);
    {
        const JobEdit edit(world, job);
        const Attempt attempt = detach_attempt(world, job, id);
        if (attempt.cancelling) {
            job.progress.cancelled_unrun.insert(attempt.index);
            ++job.progress.cancelled;
        } else {
            job.progress.add_pending(
                {IndexSet::of(attempt.index), attempt.history, attempt.holding});
        }
    }
    settle(world, {job.id});
}

void end_attempt(World& world, AttemptId id, AttemptResult result) {
    Job& job = world.jobs.at(world.attempts.at(id).job);
    {
        const JobEdit edit(world, job);
        Attempt attempt = detach_attempt(world, job, id);
        Outcome& outcome = result.outcome;
        if (attempt.cancelling && outcome.cause == Cause::worker_lost) {
            outcome.state = State::cancelled;
            outcome.cause.reset();
        }
        count_usage(job.progress, result.usage);
        if (const auto history = plan_rerun(world, *job.policy, attempt, outcome)) {
            job.progress.add_pending({IndexSet::of(attempt.index), *history, attempt.holding});
        } else {
            count_end(job.progress, outcome, attempt.index);
        }
        attempt.result = std::move(result);
        world.effects.changes.ended_attempts.push_back(std::move(attempt));
    }
    settle(world, {job.id});
}

}  // namespace drover::core
