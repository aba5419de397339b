// Replaces a job's spec, unless another change has come first or the job has gone too far for it.
#include <algorithm>
#include <set>
#include <tuple>

#include "base/codec.hpp"
#include "core/jobs/time_limits.hpp"
#include "model/limits.hpp"
#include "server/background/task_work.hpp"
#include "server/commands/admission.hpp"
#include "server/commands/followers.hpp"
#include "server/commands/parents.hpp"
#include "server/handlers.hpp"
#include "server/queries/lookup.hpp"

namespace drover::server {

namespace {

std::vector<Dependency> added_to(const std::vector<Dependency>& old,
                                 const std::vector<Dependency>& all) {
    std::set<Dependency> known(old.begin(), old.end());
    std::vector<Dependency> added;
    for (const Dependency& dependency : all) {
        if (dependency.sibling) refuse("it depends on a job that is not there");
        if (known.insert(dependency).second) added.push_back(dependency);
    }
    return added;
}

std::string fixed_parts_of(const JobSpec& spec) {
    JobSpec fixed{.stream = spec.stream,
                  .array = spec.array,
                  .has_lines = spec.has_lines,
                  .hold = spec.hold,
                  .submitter = spec.submitter,
                  .dialect = spec.dialect,
                  .session = spec.session,
                  .columns = spec.columns,
                  .grid = spec.grid};
    for (const TaskRequest& own : spec.task_requests) fixed.task_requests.push_back({own.tasks});
    return encode(fixed);
}

// These are the parts that decide what a task does, but for the script's text.
std::string program_parts_of(const JobSpec& spec) {
    return encode(JobSpec{.command = spec.command,
                          .has_script = spec.has_script,
                          .interpreter = spec.interpreter,
                          .directory = spec.directory,
                          .input = spec.input,
                          .output = spec.output,
                          .error = spec.error,
                          .variables = spec.variables,
                          .created_files = spec.created_files});
}

// A longer time limit is the one change of a request that reaches a running task.
bool asks_for_other_grant(const JobSpec& old, const JobSpec& spec) {
    Request request = spec.request;
    if (core::is_longer(request.time_limit_s, old.request.time_limit_s) ||
        (!old.request.time_limit_s && !old.task_requests.empty()))
        request.time_limit_s = old.request.time_limit_s;
    return request != old.request || spec.has_auto_memory() != old.has_auto_memory();
}

bool has_none_left_to_run(const JobProgress& progress, const AlterRequest& request) {
    return progress.pending.empty() && progress.failed == 0 && !request.is_for_retry;
}

void check_change(const core::World& world, const StoredJob& stored, const AlterRequest& request) {
    const auto& [id, old, progress] = stored;
    const JobSpec& spec = request.spec;
    const core::Job* job = world.find_job(id);
    if (fixed_parts_of(spec) != fixed_parts_of(old))
        refuse("a job's array cannot be changed; cancel it and submit again");
    if (spec.has_script && !old.has_script && !request.script) refuse("the script is missing");
    // The files of started attempts are found through the spec, so their names must not change.
    const auto files = [](const JobSpec& one) {
        return std::tie(one.directory, one.output, one.error);
    };
    const auto is_under_way = [&](AttemptId attempt) {
        return core::is_under_way(world, world.attempts.at(attempt));
    };
    const bool has_started =
        progress.started_at || (job != nullptr && std::ranges::any_of(job->attempts, is_under_way));
    const bool has_none_left = has_none_left_to_run(progress, request);
    if (has_started &&
        ((asks_for_other_grant(old, spec) && has_none_left) || files(spec) != files(old))) {
        fail(ErrorKind::wrong_state,
             "job {} has started, and keeps the resources and files that it was given{}", id,
             spec.request.time_limit_s != old.request.time_limit_s
                 ? "; its time limit can only be raised"
                 : "");
    }
    if (spec.dependencies != old.dependencies && has_none_left &&
        (job == nullptr || std::ranges::all_of(job->attempts, is_under_way)))
        fail(ErrorKind::wrong_state, "job {} has started, so it no longer waits for anything", id);
    // The lines were checked when they were stored, and so was a script that stays.
    NewJob changed{.spec = spec, .script = request.script.value_or("checked")};
    changed.spec.has_lines = false;
    if (spec.has_lines) changed.spec.grid.clear();
    validate(changed);
    check_grantable(world, spec);
}

// Returns why some task that is under way cannot have its longer limit, or nothing. If the change
// would then reach no task that is yet to start either, it is refused.
std::string extend_running_tasks(core::World& world, const StoredJob& stored,
                                 const AlterRequest& request) {
    const core::Job* job = world.find_job(stored.id);
    std::vector<std::pair<AttemptId, std::optional<std::int64_t>>> extensions;
    std::string unextended;
    const core::LiveAttempts none;
    for (const AttemptId id : job != nullptr ? job->attempts : none) {
        const Attempt& attempt = world.attempts.at(id);
        auto limit_s = request.spec.request_of(attempt.index).time_limit_s;
        if (request.added_time_s > 0 && attempt.request.time_limit_s)
            limit_s = std::min(
                *attempt.request.time_limit_s + std::min(request.added_time_s, max_duration_s),
                max_duration_s);
        if (limit_s == stored.spec.request_of(attempt.index).time_limit_s ||
            !core::is_longer(limit_s, attempt.request.time_limit_s) || attempt.cancelling ||
            attempt.requeueing)
            continue;
        if (const auto obstacle = core::extension_obstacle(world, attempt, limit_s); !obstacle) {
            extensions.emplace_back(id, limit_s);
        } else if (core::is_under_way(world, attempt)) {
            const Target task{job->id,
                              job->policy->is_array ? std::optional(attempt.index) : std::nullopt};
            unextended = format("job {} cannot have more time: {}", format_target(task), *obstacle);
        }
    }
    if (!unextended.empty() && has_none_left_to_run(stored.progress, request))
        fail(ErrorKind::wrong_state, "{}", unextended);
    for (const auto& [id, limit_s] : extensions) core::extend_attempt(world, id, limit_s);
    return unextended;
}

}  // namespace

Sliced<Altered> alter(Transaction& transaction, ServerHooks& server, AlterRequest request) {
    server.require_working_order();
    JobSpec& spec = request.spec;
    const JobSpec old = require_job(transaction, {request.job}).spec;
    adapt_to_machines(transaction.world(), server.settings(), spec);
    if (spec.dependencies != old.dependencies || !spec.named_parents.empty())
        resolve_parents(transaction, spec, request.job, transaction.world().counters.job);
    if (spec.skips_done || spec.has_auto_memory()) co_await recall_namesakes(transaction, spec);
    const std::vector<Dependency> added = added_to(old.dependencies, spec.dependencies);
    const std::vector<Dependency> followers = added_to(old.followers, spec.followers);
    std::vector<Dependency> ancestors = added;
    ancestors.push_back({.job = request.job});
    for (std::optional<std::uint64_t> revision; revision != transaction.world().edge_revision;) {
        revision = transaction.world().edge_revision;
        co_await refuse_cycle(transaction, request.job, added);
        co_await check_followers(transaction, followers, ancestors);
    }

    const StoredJob stored = require_job(transaction, {request.job});
    // A job that has failed can still be altered, since it may be retried.
    if (stored.progress.ended_at && stored.progress.failed == 0 && !request.is_for_retry)
        fail(ErrorKind::wrong_state, "job {} has ended", request.job);
    if (stored.spec.revision != old.revision ||
        request.based_on_revision.value_or(old.revision) != old.revision)
        co_return Altered{.changed = false, .is_outdated = true};
    spec.revision = old.revision;
    spec.program_number = old.program_number;
    if (request.script && old.has_script &&
        *request.script == transaction.store().job_template(request.job).script)
        request.script.reset();
    if (!request.script && encode(spec) == encode(old)) co_return Altered{.changed = false};
    check_change(transaction.world(), stored, request);
    Arrays arrays(transaction);
    for (const Dependency& dependency : added) check_parent(arrays, dependency, spec.array);
    Altered altered{.unextended = extend_running_tasks(transaction.world(), stored, request)};
    add_notes_to_tell(altered.notes, spec.notes, old.notes);
    if (request.script || program_parts_of(spec) != program_parts_of(old)) {
        transaction.store().replace_program(request.job, spec.has_script ? request.script : "");
        ++spec.program_number;
    }
    replace_spec(transaction, request.job, old, std::move(spec));
    add_followers(transaction, request.job, followers);
    co_return altered;
}

}  // namespace drover::server
