#include "server/queries/lookup.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "core/explain.hpp"
#include "server/queries/waits.hpp"

namespace drover::server {
namespace {

std::optional<WaitReason> explain_job_wait(Transaction& transaction, const Waits& waits,
                                           const JobSpec& spec, const Target& target) {
    const core::World& world = transaction.world();
    auto reason =
        core::explain_wait(world, world.jobs.at(target.job), target.task,
                           [&](JobId holder) { return waits.is_stuck_with(holder, target.job); });
    if (reason && reason->kind == WaitKind::dependency)
        core::name_awaited(world, transaction, target, spec.dependencies, *reason);
    return reason;
}

std::optional<LiveUsage> sum_of_live_usage(const std::vector<Attempt>& attempts) {
    std::optional<LiveUsage> sum;
    for (const Attempt& attempt : attempts) {
        if (!attempt.used_so_far) continue;
        const Usage& usage = attempt.used_so_far->usage;
        if (!sum) sum.emplace();
        sum->memory_bytes += attempt.used_so_far->memory_bytes;
        sum->usage.wall_us += usage.wall_us;
        sum->usage.user_us += usage.cpu_us();
        add_gpu_usage(sum->usage.gpu, usage.gpu);
        sum->usage.peak_memory_bytes =
            std::max(sum->usage.peak_memory_bytes, usage.peak_memory_bytes);
    }
    return sum;
}

void require_task(const Target& target, const IndexSet& array) {
    if (array.empty()) fail(ErrorKind::not_found, "job {0} is not an array; write {0}", target.job);
    if (!array.contains(*target.task)) {
        fail(ErrorKind::not_found, "job {} has no task {}; its indexes are {}", target.job,
             *target.task, in_quotes(format_index_set(array)));
    }
}

}  // namespace

std::string describe_missing_job(const core::World& world, JobId id) {
    if (world.counters.is_arriving(id))
        return format("job {} is part of a submission that is still being taken in", id);
    if (id > 0 && id < world.counters.job) {
        return format(
            "job {} has left the history; `retention` in config.toml says how long it is kept", id);
    }
    return format("there is no job {}; `drover list` shows the jobs", id);
}

StoredJob require_job(Transaction& transaction, const Target& target) {
    auto job = transaction.store().find_job(target.job);
    if (!job)
        fail(ErrorKind::not_found, "{}", describe_missing_job(transaction.world(), target.job));
    if (target.task) require_task(target, job->spec.array);
    return std::move(*job);
}

void Arrays::require(const Target& target) {
    const core::World& world = transaction_->world();
    if (!world.jobs.contains(target.job) && !transaction_->store().has_job(target.job))
        fail(ErrorKind::not_found, "{}", describe_missing_job(world, target.job));
    if (target.task) require_task(target, of(target.job));
}

const IndexSet& Arrays::of(JobId id) {
    if (id != id_) array_ = require_job(*transaction_, {id}).spec.array;
    id_ = id;
    return array_;
}

std::optional<State> find_job_state(const core::World& world, Store& store, JobId id) {
    const core::Job* job = world.find_job(id);
    return job != nullptr ? core::job_state(world, *job) : store.end_state(id);
}

std::optional<TaskStanding> find_task_standing(Transaction& transaction,
                                               const JobProgress& progress, const Target& task) {
    const Attempt* live = find_live_attempt(transaction.world(), task.job, *task.task);
    auto last =
        live != nullptr ? *live : transaction.store().last_ended_attempt(task.job, *task.task);
    std::optional<State> state = last ? std::optional(last->state()) : std::nullopt;
    if (group_holding(progress.pending, *task.task) != nullptr) state = State::queued;
    if (group_holding(progress.failed_unrun, *task.task) != nullptr) state = State::failed;
    if (progress.cancelled_unrun.contains(*task.task)) state = State::cancelled;
    return state ? std::optional(TaskStanding{*state, std::move(last)}) : std::nullopt;
}

const Attempt& require_running_attempt(Transaction& transaction, const Target& task) {
    const core::World& world = transaction.world();
    const StoredJob job = require_job(transaction, task);
    if (job.spec.is_array() && !task.task)
        refuse("job {0} is an array; name one of its tasks, as in {0}.{1}", job.id,
               job.spec.array.front());
    const Attempt* attempt = find_live_attempt(world, job.id, task.task.value_or(0));
    if (attempt == nullptr || !attempt->started_at || attempt->cancelling || attempt->requeueing)
        fail(ErrorKind::wrong_state, "job {} is not running", format_target(task));
    return *attempt;
}

JobInfo describe_job(Transaction& transaction, const Waits& waits, StoredJob stored,
                     std::optional<TaskIndex> task) {
    const core::World& world = transaction.world();
    JobInfo info{.id = stored.id};
    info.latest = describe_task(transaction, stored, all_tasks(stored.spec).front()).latest;
    if (const core::Job* job = world.find_job(stored.id)) {
        info.state = core::job_state(world, *job);
        info.counts = core::task_counts(*job);
        info.wait = explain_job_wait(transaction, waits, stored.spec, {stored.id, task});
        for (const AttemptId id : job->attempts) info.live.push_back(world.attempts.at(id));
        info.used_so_far = sum_of_live_usage(info.live);
        if (const auto& estimate = job->policy->memory_estimate)
            info.learnt_memory_bytes = estimate->limit_bytes;
    } else {
        info.state = stored.progress.final_state();
        info.counts = counts_of_ended_tasks(stored.progress);
    }
    info.spec = std::move(stored.spec);
    info.progress = std::move(stored.progress);
    return info;
}

TaskInfo describe_task(Transaction& transaction, const StoredJob& job, TaskIndex index) {
    Store& store = transaction.store();
    const core::World& world = transaction.world();
    const JobProgress& progress = job.progress;
    const TaskGroup* pending = group_holding(progress.pending, index);
    const Attempt* live = pending == nullptr ? find_live_attempt(world, job.id, index) : nullptr;

    TaskInfo task{.index = index};
    task.line = store.line_of_task(job.id, job.spec, index);
    task.latest =
        live != nullptr && live->started_at ? *live : store.last_ended_attempt(job.id, index);
    if (task.latest && task.latest->number() > 1) {
        for (const Attempt& earlier : store.ended_attempts(job.id, index)) {
            if (earlier.id != task.latest->id)
                task.earlier_wall_us += earlier.result->usage.wall_us;
        }
    }
    if (pending != nullptr) {
        task.state = core::pending_state(world.jobs.at(job.id), *pending);
    } else if (live != nullptr) {
        task.state = live->state();
    } else if (const TaskGroup* unrun = group_holding(progress.failed_unrun, index)) {
        task.state = State::failed;
        task.cause = unrun->unrun_failure_cause();
    } else if (progress.cancelled_unrun.contains(index)) {
        task.state = State::cancelled;
    } else if (task.latest && task.latest->result) {
        task.state = task.latest->state();
        task.cause = task.latest->result->outcome.cause;
    } else {
        throw StoreFailure(format("task {}.{} has no record", job.id, index), true);
    }
    return task;
}

}  // namespace drover::server
