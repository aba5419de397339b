#include "server/queries/waits.hpp"

#include <algorithm>

#include "base/codec.hpp"
#include "core/explain.hpp"
#include "core/jobs/lifecycle.hpp"
#include "model/limits.hpp"
#include "server/handlers.hpp"
#include "server/queries/lookup.hpp"

namespace drover::server {
namespace {

constexpr std::size_t jobs_tallied_between_pauses = 128;

void tally(WaitStatus& status, const Target& target, const TaskCounts& counts, bool was_rerun) {
    status.counts += counts;
    if (was_rerun && ++status.rerun_count <= max_jobs_named_in_reason) {
        status.rerun.push_back(target);
    }
    if (counts.unfinished > 0 || counts.succeeded == counts.total()) return;
    if (++status.unsuccessful_count <= max_jobs_named_in_reason)
        status.unsuccessful.push_back(target);
}

// Returns false if the job has left the history.
bool tally_job(WaitStatus& status, Transaction& transaction, JobId id) {
    if (const core::Job* job = transaction.world().find_job(id)) {
        tally(status, {id}, core::task_counts(*job), job->progress->reruns > 0);
        return true;
    }
    const auto ended = transaction.find_progress(id);
    if (ended) tally(status, {id}, counts_of_ended_tasks(*ended), ended->reruns > 0);
    return ended.has_value();
}

// Returns false if the task has left the history. `ended` is the last ended job that was read.
bool tally_task(WaitStatus& status, Transaction& transaction, const Target& task,
                std::pair<JobId, std::optional<JobProgress>>& ended) {
    const core::World& world = transaction.world();
    const core::Job* live = world.find_job(task.job);
    if (live != nullptr) ended = {};
    if (live == nullptr && ended.first != task.job)
        ended = {task.job, transaction.find_progress(task.job)};
    if (live == nullptr && !ended.second) return false;
    const auto standing =
        find_task_standing(transaction, live != nullptr ? *live->progress : *ended.second, task);
    if (!standing) return false;
    const auto& last = standing->last;
    tally(status, task, counts_of_one_task(standing->state, last && last->was_skipped()),
          last && last->history.reruns() > 0);
    return true;
}

TimeMs end_time_of(Transaction& transaction, const Target& target) {
    if (const auto last = target.task
                              ? transaction.store().last_ended_attempt(target.job, *target.task)
                              : std::nullopt)
        return last->result->ended_at;
    return transaction.find_progress(target.job)
        .value_or(JobProgress{})
        .ended_at.value_or(transaction.world().now);
}

Sliced<std::optional<Target>> find_first_ended(Transaction& transaction,
                                               const std::vector<Target>& targets) {
    std::optional<std::pair<TimeMs, Target>> first;
    for (std::size_t count = 0; const Target& target : targets) {
        if (is_unfinished(transaction.world(), target)) continue;
        const TimeMs ended_at = end_time_of(transaction, target);
        if (!first || ended_at < first->first) first = {ended_at, target};
        if (++count % jobs_tallied_between_pauses == 0) co_await transaction.pause();
    }
    co_return first ? std::optional(first->second) : std::nullopt;
}

Sliced<> tally_targets(WaitStatus& status, Transaction& transaction, const WaitRequest& request) {
    std::pair<JobId, std::optional<JobProgress>> ended;
    for (std::size_t count = 0; const Target& target : request.targets) {
        if (target.task ? !tally_task(status, transaction, target, ended)
                        : !tally_job(status, transaction, target.job))
            fail(ErrorKind::not_found, "{}", describe_missing_job(transaction.world(), target.job));
        if (++count % jobs_tallied_between_pauses == 0) co_await transaction.pause();
    }
    co_return {};
}

Sliced<> tally_all(WaitStatus& status, Transaction& transaction, const WaitRequest& request) {
    const core::World& world = transaction.world();
    status.first_covered =
        world.jobs.empty() ? *request.from : std::min(*request.from, world.jobs.begin()->first);
    status.last_covered = world.counters.job - 1;
    for (JobId next = status.first_covered; next <= status.last_covered;) {
        const auto ids =
            transaction.store().job_ids(next, jobs_tallied_between_pauses, std::nullopt);
        for (const JobId id : ids) {
            if (id <= status.last_covered &&
                (id != request.waiting_job || !world.jobs.contains(id)))
                tally_job(status, transaction, id);
        }
        if (ids.size() < jobs_tallied_between_pauses) break;
        next = ids.back() + 1;
        co_await transaction.pause();
    }
    co_return {};
}

Sliced<WaitStatus> tally_wait(Transaction& transaction, WaitRequest request, bool done) {
    WaitStatus status{.done = done};
    if (request.any && done)
        status.first_ended = co_await find_first_ended(transaction, request.targets);
    if (status.first_ended) request.targets = {*status.first_ended};
    if (request.all) {
        co_await tally_all(status, transaction, request);
    } else {
        co_await tally_targets(status, transaction, request);
    }
    co_return status;
}

JobId first_job_to_cover(Transaction& transaction, const WaitCaller& caller) {
    const core::World& world = transaction.world();
    Store& store = transaction.store();
    const JobId next = world.counters.job;
    const JobId first_in_lifetime =
        caller.age_ms ? store.first_job_submitted_since(
                            world.now - std::clamp<DurationMs>(*caller.age_ms, 0, world.now), next)
                      : next;
    return store.wait_marks().first_to_cover(caller.name, first_in_lifetime, next);
}

}  // namespace

void Waits::add(PeerId peer, WaitRequest request) {
    Arrays arrays(*transaction_);
    for (const Target& target : request.targets) {
        arrays.require(target);
        if (target.job == request.waiting_job && !target.task && !request.until_started &&
            !request.timeout_ms) {
            refuse("job {} cannot wait for itself", target.job);
        }
    }
    if (request.all && !request.from)
        request.from = first_job_to_cover(*transaction_, request.caller);
    Wait& wait = waits_[peer];
    wait.request = std::move(request);
    if (is_over(wait)) return answer(peer, true);
    wait.waiter = core::note_wait(transaction_->world(), wait.request.waiting_job,
                                  wait.request.targets, wait.request.is_at_terminal);
    if (const auto timeout_ms = wait.request.timeout_ms) {
        wait.timeout.emplace(*loop_, [this, peer] { answer(peer, false); });
        wait.timeout->start(std::clamp<DurationMs>(*timeout_ms, 0, max_duration_s * ms_per_s));
    }
}

void Waits::remove(PeerId peer) {
    if (const auto wait = waits_.extract(peer))
        core::note_end_of_wait(transaction_->world(), wait.mapped().waiter);
}

bool Waits::is_settled(const WaitRequest& request, const Target& target) {
    const core::World& world = transaction_->world();
    if (!is_unfinished(world, target)) return true;
    if (!request.until_started) return false;
    if (!target.task) return world.jobs.at(target.job).progress->started_at.has_value();
    const Attempt* attempt = find_live_attempt(world, target.job, *target.task);
    return attempt != nullptr && attempt->started_at;
}

bool Waits::is_over(Wait& wait) {
    const WaitRequest& request = wait.request;
    const auto& jobs = transaction_->world().jobs;
    if (request.all) {
        return jobs.size() == jobs.count(request.waiting_job) && !transaction_->is_changing_jobs();
    }
    if (request.any) {
        // Each end changes one of these, so most turns need no look at the targets.
        const core::World& world = transaction_->world();
        const std::pair activity(world.unfinished_tasks, world.counters.event);
        return std::exchange(wait.seen_activity, activity) != activity &&
               std::ranges::any_of(request.targets, [&](const Target& target) {
                   return is_settled(request, target);
               });
    }
    // The second round finds any target that has been retried since it was passed.
    for (int round = 0; round < 2; ++round) {
        for (; wait.settled_count < request.targets.size(); ++wait.settled_count) {
            if (!is_settled(request, request.targets[wait.settled_count])) return false;
        }
        wait.settled_count = 0;
    }
    return true;
}

void Waits::review() {
    for (auto next = waits_.begin(); next != waits_.end();) {
        auto& [peer, wait] = *next++;
        if (is_over(wait)) answer(peer, true);
    }
}

void Waits::answer(PeerId peer, bool done) {
    WaitRequest request = std::move(waits_.at(peer).request);
    remove(peer);
    transaction_->answer(peer, "", [&] {
        return encode_reply(tally_wait(*transaction_, std::move(request), done));
    });
}

bool Waits::is_stuck_with(JobId waiter, JobId awaited) const {
    const core::World& world = transaction_->world();
    const auto is_not_running = [&](const Target& target) {
        const core::Job* job = world.find_job(target.job);
        return job != nullptr && (target.job == awaited || job->attempts.empty());
    };
    for (const auto& [peer, wait] : waits_) {
        const WaitRequest& request = wait.request;
        if (request.waiting_job == waiter &&
            (request.all || std::ranges::any_of(request.targets, is_not_running)))
            return true;
    }
    const auto is_its_own = [&](const auto& entry) {
        return world.jobs.at(entry.second.job).policy->needs.submitter == waiter;
    };
    return std::ranges::count(session_waiters_, waiter,
                              [](const auto& entry) { return entry.second; }) > 0 &&
           world.jobs.at(awaited).policy->needs.submitter != 0 &&
           std::ranges::none_of(world.attempts, is_its_own);
}

void wait_for_jobs(Waits& waits, PeerId peer, WaitRequest request) {
    waits.add(peer, std::move(request));
}

}  // namespace drover::server
