#include "core/jobs/lifecycle.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "core/jobs/attempts.hpp"
#include "core/jobs/transitions.hpp"
#include "core/jobs/watching.hpp"

namespace drover::core {
namespace {

constexpr std::size_t max_jobs_released_at_once = 256;
constexpr std::size_t max_urgent_jobs_per_wait = 64;

void make_urgent(World& world, Job& job, Urgency urgency) {
    if (job.urgency >= urgency) return;
    const JobEdit edit(world, job, TaskSpan::of(0));
    job.urgency = urgency;
}

template <class Change>
void regroup(JobProgress& progress, const Change& change) {
    for (TaskGroup& group : std::exchange(progress.pending, {})) {
        change(group);
        progress.add_pending(group);
    }
}

// The time of a job that has ended must not keep an idle server alive.
bool is_first_due(const World& world, const std::set<std::pair<TimeMs, JobId>>& times) {
    return !times.empty() &&
           (times.begin()->first <= world.now || !world.jobs.contains(times.begin()->second));
}

bool has_added_dependencies(const JobSpec& old, const JobSpec& spec) {
    const std::set<Dependency> had(old.dependencies.begin(), old.dependencies.end());
    return (old.needs_any_dependency && !spec.dependencies.empty()) ||
           std::ranges::any_of(spec.dependencies,
                               [&](const Dependency& one) { return !had.contains(one); });
}

}  // namespace

void submit_job(World& world, JobId id, const JobSpec& spec) {
    admit(world, id, spec, initial_progress(spec, world.now));
    world.record({id}, EventKind::submitted, spec.hold ? "held" : "");
}

void restore_jobs(World& world, const std::function<void(const JobVisitor&)>& for_each_job,
                  std::vector<Attempt> live_attempts, std::span<const JobId> untold_retries) {
    for_each_job([&](JobId id, const JobSpec& spec, const JobProgress& progress) {
        admit(world, id, spec, progress);
    });
    for (Attempt& attempt : live_attempts) {
        if (!world.jobs.contains(attempt.job) ||
            !std::ranges::all_of(holders_of(attempt),
                                 [&](WorkerId id) { return world.workers.contains(id); })) {
            fail(ErrorKind::malformed, "attempt {} has no job or no worker", attempt.id);
        }
        restore_attempt(world, std::move(attempt));
    }
    for (const JobId id : untold_retries) tell_of_retry(world, id, {}, id);
    world.changed_jobs.clear();
    world.effects.changes.untold_retries.clear();
}

void alter_job(World& world, Records& records, JobId id, const JobSpec& old, const JobSpec& spec) {
    world.record({id}, EventKind::altered);
    const bool has_other_edges = spec.dependencies != old.dependencies ||
                                 spec.needs_any_dependency != old.needs_any_dependency;
    const bool has_added = has_other_edges && has_added_dependencies(old, spec);
    if (has_added) ++world.edge_revision;
    Job* job = world.find_job(id);
    if (job == nullptr) {
        if (!has_other_edges) return;
        JobProgress progress = records.find_progress(id).value();
        progress.has_new_dependencies = progress.has_new_dependencies || has_added;
        progress.failed_edge.reset();
        world.effects.changes.jobs.push_back({id, std::move(progress)});
        return;
    }
    if (has_added) await_dependencies_again(world, *job);
    const JobEdit edit(world, *job);
    set_policy(world, *job, spec);
    recall_unstarted(world, *job);
    if (spec.skips_done != old.skips_done || spec.program_number != old.program_number) {
        regroup(job->progress.edit(),
                [&](TaskGroup& group) { group.awaits_skip_check = spec.claims_work(); });
    }
    if (spec.retry_delay_s < old.retry_delay_s)
        regroup(job->progress.edit(), [](TaskGroup& group) { group.not_before = 0; });
    if (has_other_edges) {
        job->open_edge = 0;
        job->progress.edit().failed_edge.reset();
        world.index_edges.erase(id);
    }
    if (has_other_edges || job->policy->is_singleton) link_later(world, id);
}

JobId holder_behind(const World& world, JobId id) {
    const Job* job = world.find_job(id);
    if (job == nullptr) return 0;
    const Needs& needs = job->policy->needs;
    if (needs.request.cpus > 0 || needs.request.memory_bytes || job->policy->memory_estimate ||
        !needs.request.resources.empty())
        return id;
    return world.jobs.contains(needs.submitter) ? needs.submitter : 0;
}

JobId note_wait(World& world, JobId inside, std::span<const Target> targets, bool is_at_terminal) {
    const JobId waiter = holder_behind(world, inside);
    const Job* blocked = world.find_job(waiter);
    const bool holds = blocked != nullptr;
    bool awaits_others = targets.empty() || targets.size() > max_urgent_jobs_per_wait;
    for (const Target& target : targets.first(std::min(targets.size(), max_urgent_jobs_per_wait))) {
        Job* job = world.find_job(target.job);
        if (job == nullptr) continue;
        const bool is_own = holds && job->policy->needs.submitter == waiter;
        if (!is_own || job->progress->awaits_dependencies()) awaits_others = true;
        if (is_own && blocked->policy->needs.request.cpus > 0) {
            make_urgent(world, *job, Urgency::for_submitter);
        } else if (is_at_terminal) {
            make_urgent(world, *job, Urgency::for_terminal);
        }
    }
    if (!holds) return 0;
    Waiter& known = world.waiters[waiter];
    known.lets_own_pass_at = 0;
    world.may_have_room = true;
    if (!awaits_others) return 0;
    ++known.waits_for_others;
    return waiter;
}

void note_end_of_wait(World& world, JobId waiter) {
    // The job may have ended first, or the world have been read anew.
    const auto known = world.waiters.find(waiter);
    if (known != world.waiters.end() && known->second.waits_for_others > 0)
        --known->second.waits_for_others;
}

void fail_as_refused(World& world, Job& job, const std::string& site_message) {
    {
        const JobEdit edit(world, job);
        JobProgress& progress = job.progress.edit();
        if (!progress.has_failed_unrun(Cause::could_not_start))
            progress.notes.push_back(make_note("refused_by_site", site_message));
        for (const TaskGroup& group : std::exchange(progress.pending, {}))
            group.awaits_dependencies ? progress.add_pending(group) : fail_unrun(progress, group);
        tell_of_ended_tasks(world, job, {});
    }
    settle(world, job);
}

void release_due_jobs(World& world) {
    auto& starts = world.start_times;
    auto& reviews = world.review_times;
    for (std::size_t left = max_jobs_released_at_once;
         left > 0 && !starts.empty() && starts.begin()->first <= world.now; --left) {
        Job& job = world.jobs.at(starts.extract(starts.begin()).value().second);
        const JobEdit edit(world, job);
        job.awaits_start_time = false;
    }
    auto& delays = world.delay_ends;
    for (std::size_t left = max_jobs_released_at_once; left > 0 && is_first_due(world, delays);
         --left) {
        Job* job = world.find_job(delays.extract(delays.begin()).value().second);
        if (job == nullptr) continue;
        const JobEdit edit(world, *job);
        regroup(job->progress.edit(), [&](TaskGroup& group) {
            if (group.not_before <= world.now) group.not_before = 0;
        });
    }
    auto& deadlines = world.start_deadlines;
    for (std::size_t left = max_jobs_released_at_once; left > 0 && is_first_due(world, deadlines);
         --left)
        reach_start_deadline(world,
                             world.jobs.at(deadlines.extract(deadlines.begin()).value().second));
    while (is_first_due(world, reviews)) {
        link_later(world, reviews.extract(reviews.begin()).value().second);
        world.may_have_room = true;
    }
}

std::optional<TimeMs> next_start_time(const World& world) {
    TimeMs next = world.reservation_lapses_at;
    for (const auto* times :
         {&world.start_times, &world.review_times, &world.delay_ends, &world.start_deadlines}) {
        if (!times->empty()) next = std::min(next, times->begin()->first);
    }
    return next == never ? std::nullopt : std::optional(next);
}

}  // namespace drover::core
