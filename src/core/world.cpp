#include "core/world.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "model/limits.hpp"

namespace drover::core {
namespace {

// Up to this many ranges are written whole with each change of a job.
constexpr std::size_t max_unpatched_ranges = 64;

// Writing all the ranges anew is spread over at least one patch for each this many of them.
constexpr std::size_t ranges_per_patch = 16;

std::int64_t growth_rank_of(const TaskHistory& history) {
    return -static_cast<std::int64_t>(history.grown_memory_bytes);
}

template <class Visit>
void for_each_queue_place(const Job& job, const Visit& visit) {
    if (job.awaits_start_time || job.progress->suspended || is_at_cap(job)) return;
    for (const TaskGroup& group : job.progress->pending) {
        if (!group.is_ready()) continue;
        const TaskHistory& history = group.history;
        const QueuePlace place{rank_of(job),           job.id,
                               !history.was_cut_short, growth_rank_of(history),
                               history.request_number, history.grown_gpu_memory_mib};
        if (!history.empty() || job.urgency != Urgency::none || job.policy->memory_estimate) {
            visit(needs_of(job, history), place);
        } else {
            visit(job.policy->needs, place);
        }
    }
}

Changes::Job describe_change(Job& job, std::vector<TaskSpan> spans) {
    const std::size_t range_count = job.progress->range_count();
    if (range_count <= max_unpatched_ranges) {
        if (job.progress->patch_count > 0) job.progress.edit().patch_count = 0;
        return {job.id, job.progress.whole()};
    }
    JobProgress& progress = job.progress.edit();
    if (progress.patch_count == 0 || progress.patch_count > range_count / ranges_per_patch ||
        std::ranges::count(spans, TaskSpan{}) > 0) {
        spans = {TaskSpan{}};
        progress.patch_count = 0;
    }
    ++progress.patch_count;
    Changes::Job change{job.id};
    for (const TaskSpan& span : spans) change.patches.push_back(progress.patch_of(span));
    // The sets are put aside while the rest is copied.
    TaskPatch aside;
    const auto swap_sets = [&] {
        std::swap(aside.pending, progress.pending);
        std::swap(aside.failed_unrun, progress.failed_unrun);
        std::swap(aside.cancelled_unrun, progress.cancelled_unrun);
    };
    swap_sets();
    change.progress = progress;
    swap_sets();
    return change;
}

}  // namespace

Job* World::find_job(JobId id) {
    const auto found = jobs.find(id);
    return found == jobs.end() ? nullptr : &found->second;
}

const Job* World::find_job(JobId id) const {
    const auto found = jobs.find(id);
    return found == jobs.end() ? nullptr : &found->second;
}

void World::record(const Target& target, EventKind kind, std::string detail) {
    effects.changes.events.push_back({counters.event++, now, target, kind, std::move(detail)});
}

void World::record(const Target& target, EventKind kind, Note note) {
    record(target, kind);
    effects.changes.events.back().note = std::move(note);
}

void World::command(const Attempt& attempt, AttemptAction action, const SignalChoice& signal) {
    if (!attempt.started_at &&
        (attempt.parts.empty() || attempt.parts.front().stage != PartStage::over))
        workers.at(attempt.worker).recalled.insert(attempt.id);
    command(attempt,
            {.action = action, .signal = signal.number, .leader_only = signal.leader_only});
}

void World::command(const Attempt& attempt, AttemptCommand command) {
    command.id = attempt.id;
    for (const WorkerId holder : holders_of(attempt)) {
        // A worker that is away hears when it is back.
        if (workers.at(holder).connected) effects.orders[holder].commands.push_back(command);
    }
}

void World::restate(const Attempt& attempt) {
    command(attempt, {.action = attempt.suspended ? AttemptAction::suspend : AttemptAction::resume,
                      .time_limit_s = attempt.request.time_limit_s.value_or(max_duration_s)});
}

Effects World::take_effects() {
    Changes& changes = effects.changes;
    for (auto& [id, spans] : std::exchange(changed_jobs, {})) {
        if (Job* job = find_job(id))
            changes.jobs.push_back(describe_change(*job, std::move(spans)));
    }
    changes.live_attempts.reserve(std::min(changed_attempts.size(), attempts.size()));
    for (const AttemptId id : std::exchange(changed_attempts, {})) {
        if (const auto live = attempts.find(id); live != attempts.end()) {
            changes.live_attempts.push_back(live->second);
        } else {
            changes.closed_attempts.push_back(id);
        }
    }
    for (const std::string& name : std::exchange(changed_engines, {})) {
        changes.engines.push_back(engines.at(name).record);
    }
    for (const AllocationId id : std::exchange(changed_allocations, {})) {
        changes.allocations.push_back(allocations.at(id).record);
    }
    if (counters != saved_counters) changes.counters = saved_counters = counters;
    return std::exchange(effects, {});
}

Needs needs_of(const Job& job, const TaskHistory& history) {
    Needs needs = job.policy->needs;
    if (history.request_number > 0)
        needs.request =
            job.policy->task_requests.at(history.request_number - 1).over(needs.request);
    if (const auto& estimate = job.policy->memory_estimate) {
        const bool has_grown = history.grown_memory_bytes > 0;
        needs.request.memory_bytes = has_grown ? history.grown_memory_bytes : estimate->limit_bytes;
        needs.memory_estimate = has_grown ? 0 : job.name_hash;
    } else if (needs.request.memory_bytes &&
               history.grown_memory_bytes > *needs.request.memory_bytes) {
        needs.request.memory_bytes = history.grown_memory_bytes;
    }
    if (std::uint64_t& bytes = needs.request.gpu.memory_bytes; bytes > 0)
        bytes = std::max(bytes, history.grown_gpu_memory_mib * mebibyte);
    needs.was_cut_short = history.was_cut_short;
    needs.is_for_terminal = job.urgency == Urgency::for_terminal;
    return needs;
}

std::int64_t rank_of(const Job& job) {
    return (-2 * std::int64_t{job.policy->priority}) - (job.urgency == Urgency::none ? 0 : 1);
}

bool waits_at(const TaskGroup& group, const QueuePlace& place) {
    return group.is_ready() && group.history.was_cut_short != place.is_uncut &&
           growth_rank_of(group.history) == place.growth_rank &&
           group.history.request_number == place.request_number &&
           group.history.grown_gpu_memory_mib == place.grown_gpu_memory_mib;
}

std::uint64_t count_unfinished(const Job& job) {
    return job.task_count - job.progress->succeeded - job.progress->failed -
           job.progress->cancelled;
}

bool is_at_cap(const Job& job) {
    return job.policy->max_running != 0 && job.attempts.size() >= job.policy->max_running;
}

std::vector<WorkerId> holders_of(const Attempt& attempt) {
    if (attempt.parts.empty()) return {attempt.worker};
    std::vector<WorkerId> holders;
    for (const GangPart& part : attempt.parts) {
        if (part.stage != PartStage::over) holders.push_back(part.placement.worker);
    }
    return holders;
}

bool has_started_on(const Attempt& attempt, WorkerId worker) {
    if (attempt.parts.empty()) return attempt.started_at.has_value();
    return std::ranges::any_of(attempt.parts, [&](const GangPart& part) {
        return part.placement.worker == worker && part.stage == PartStage::started;
    });
}

const Worker* find_absent_holder(const World& world, const Attempt& attempt) {
    for (const WorkerId holder : holders_of(attempt)) {
        if (const Worker& worker = world.workers.at(holder); !worker.connected) return &worker;
    }
    return nullptr;
}

bool is_under_way(const World& world, const Attempt& attempt) {
    if (attempt.started_at) return true;
    if (!attempt.parts.empty()) return attempt.parts.front().stage == PartStage::sent;
    return !world.workers.at(attempt.worker).leases.contains(attempt.id);
}

const Attempt* find_live_attempt(const World& world, JobId job, TaskIndex index) {
    const auto found = world.attempts_by_task.find({job, index});
    return found == world.attempts_by_task.end() ? nullptr : &world.attempts.at(found->second);
}

bool is_unfinished(const World& world, const Target& target) {
    const Job* job = world.find_job(target.job);
    if (job == nullptr || !target.task) return job != nullptr;
    return group_holding(job->progress->pending, *target.task) != nullptr ||
           find_live_attempt(world, target.job, *target.task) != nullptr;
}

void enqueue_job(World& world, const Job& job) {
    for_each_queue_place(job, [&](const Needs& needs, const QueuePlace& place) {
        world.ready.insert(needs, place);
    });
    for (const TaskGroup& group : job.progress->pending) {
        if (group.not_before != 0) world.delay_ends.emplace(group.not_before, job.id);
        if (group.is_due_for_skip_check() && !job.awaits_start_time)
            world.skip_checks.try_emplace(job.id);
    }
    world.unfinished_tasks += count_unfinished(job);
    world.may_have_room = true;
}

JobEdit::JobEdit(World& world, Job& job, const TaskSpan& span)
    : world_(&world), job_(&job), span_(span) {
    for_each_queue_place(
        job, [&](const Needs& needs, const QueuePlace& place) { world.ready.erase(needs, place); });
    world.unfinished_tasks -= count_unfinished(job);
}

JobEdit::~JobEdit() {
    job_->progress.shrink();
    const std::uint64_t unfinished = count_unfinished(*job_);
    expect(unfinished <= job_->task_count && unfinished >= job_->attempts.size(),
           "no task is counted twice");
    enqueue_job(*world_, *job_);
    std::vector<TaskSpan>& spans = world_->changed_jobs[job_->id];
    if (job_->progress->patch_count > 0 && (spans.empty() || !spans.back().join(span_)))
        spans.push_back(span_);
}

}  // namespace drover::core
