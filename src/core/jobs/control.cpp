#include "core/jobs/control.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/signals.hpp"
#include "core/jobs/attempts.hpp"
#include "core/jobs/transitions.hpp"
#include "core/jobs/watching.hpp"

namespace drover::core {
namespace {

// A Selection is the unfinished tasks of a job that one action is aimed at.
class Selection {
public:
    Selection(World& world, const Target& target)
        : world_(&world),
          job_(&world.jobs.at(target.job)),
          target_(target),
          span_(TaskSpan::of(target.task)) {
        const auto& live = world.attempts_by_task;
        for (auto next = live.lower_bound({target.job, span_.first});
             next != live.end() && next->first <= std::pair(target.job, span_.last); ++next) {
            attempts_.push_back(&world.attempts.at(next->second));
        }
    }

    bool cancel() {
        const JobEdit edit(*world_, *job_, span_);
        JobProgress& progress = job_->progress.edit();
        bool changed = false;
        std::vector<TaskGroup> groups = take_pending();
        // Otherwise a retry of their parent would bring them back. A DRMAA session has been told of
        // their end, though, and must not hear of a second.
        if (!job_->policy->is_in_session) {
            for (const TaskGroup& group : take_failed_unrun(progress, span_, Cause::dependency))
                groups.push_back(group);
            if (progress.failed_unrun.empty()) progress.failed_dependency = 0;
        }
        tell_of_ended_tasks(*world_, *job_, span_);
        for (const TaskGroup& group : groups) {
            cancel_unrun(progress, group.tasks);
            changed = true;
        }
        if (!target_.task) progress.cancel_requested = true;
        for (Attempt* attempt : attempts_) {
            if (!set_flag(*attempt, &Attempt::cancelling, true)) continue;
            world_->command(*attempt, AttemptAction::cancel);
            changed = true;
        }
        return changed;
    }

    [[nodiscard]] std::vector<AttemptId> out_of_reach() const {
        std::vector<AttemptId> ids;
        for (const Attempt* attempt : attempts_) {
            if (find_absent_holder(*world_, *attempt) != nullptr) ids.push_back(attempt->id);
        }
        return ids;
    }

    bool set_held(bool held) {
        const JobEdit edit(*world_, *job_, span_);
        std::vector<TaskGroup> groups = take_pending();
        if (held && groups.empty() &&
            std::all_of(attempts_.begin(), attempts_.end(), [&](const Attempt* attempt) {
                return is_under_way(*world_, *attempt) && !attempt->requeueing;
            })) {
            reject(attempts_.empty() ? "has ended"
                                     : format("is already running; `drover suspend {}` pauses it",
                                              format_target(target_)));
        }
        bool changed = false;
        for (TaskGroup& group : groups) {
            changed = std::exchange(group.held, held) != held || changed;
            if (!held) group.history.is_in_error = false;
            job_->progress.edit().add_pending(group);
        }
        // A retry of their parent may bring these back, and must not undo the hold.
        JobProgress& progress = job_->progress.edit();
        for (TaskGroup& group : take_failed_unrun(progress, span_, Cause::dependency)) {
            group.held = held;
            fail_unrun(progress, group);
        }
        for (Attempt* attempt : attempts_) {
            if (!set_flag(*attempt, &Attempt::holding, held)) continue;
            if (held && !attempt->started_at) world_->command(*attempt, AttemptAction::recall);
            changed = true;
        }
        return changed;
    }

    bool set_suspended(bool suspended) {
        // An array may be caught between two tasks.
        const bool under_way =
            !target_.task && job_->policy->is_array && job_->progress->started_at.has_value();
        if (suspended && attempts_.empty() && !under_way) {
            reject(format("is not running; `drover hold {}` keeps it from starting",
                          format_target(target_)));
        }
        if (!suspended && target_.task && job_->progress->suspended && started_count() == 0) {
            reject(format("is suspended with its whole job; `drover resume {}` lets it go on",
                          target_.job));
        }
        const JobEdit edit(*world_, *job_, span_);
        bool changed = false;
        if (!target_.task)
            changed = std::exchange(job_->progress.edit().suspended, suspended) != suspended;
        for (TaskGroup& group : suspended ? std::vector<TaskGroup>() : take_pending()) {
            changed = std::exchange(group.suspended, false) || changed;
            job_->progress.edit().add_pending(group);
        }
        for (Attempt* attempt : attempts_) {
            if (attempt->cancelling || !set_flag(*attempt, &Attempt::suspended, suspended))
                continue;
            if (attempt->started_at) {
                world_->command(*attempt,
                                suspended ? AttemptAction::suspend : AttemptAction::resume);
            } else if (suspended) {
                world_->command(*attempt, AttemptAction::recall);
            }
            changed = true;
        }
        return changed;
    }

    bool requeue() {
        if (started_count() == 0) reject("is not running");
        for (Attempt* attempt : attempts_) {
            if (attempt->started_at && set_flag(*attempt, &Attempt::requeueing, true)) {
                world_->command(*attempt, AttemptAction::cancel);
            }
        }
        return true;
    }

    bool signal(const SignalChoice& choice) {
        // A task can be running a moment before its start is reported.
        if (!is_any_under_way()) reject("is not running");
        if (!out_of_reach().empty()) reject("is on a worker that is not connected; try again");
        for (const Attempt* attempt : attempts_) {
            world_->command(*attempt, AttemptAction::signal, choice);
        }
        return true;
    }

private:
    [[noreturn]] void reject(std::string_view why) const {
        fail(ErrorKind::wrong_state, "job {} {}", format_target(target_), why);
    }

    [[nodiscard]] std::size_t started_count() const {
        std::size_t count = 0;
        for (const Attempt* attempt : attempts_) count += attempt->started_at ? 1U : 0U;
        return count;
    }

    [[nodiscard]] bool is_any_under_way() const {
        return std::ranges::any_of(
            attempts_, [&](const Attempt* attempt) { return is_under_way(*world_, *attempt); });
    }

    bool set_flag(Attempt& attempt, bool Attempt::* flag, bool value) {
        if (std::exchange(attempt.*flag, value) == value) return false;
        world_->changed_attempts.insert(attempt.id);
        return true;
    }

    std::vector<TaskGroup> take_pending() {
        std::vector<TaskGroup>& pending = job_->progress.edit().pending;
        if (!target_.task) return std::exchange(pending, {});
        for (TaskGroup& group : pending) {
            if (group.tasks.erase(*target_.task)) {
                return {group.with(IndexSet::of(*target_.task))};
            }
        }
        return {};
    }

    World* world_;
    Job* job_;
    Target target_;
    TaskSpan span_;
    std::vector<Attempt*> attempts_;
};

void abandon_attempts(World& world, const std::vector<AttemptId>& ids) {
    for (const AttemptId id : ids) {
        const AttemptResult result{
            .outcome = {.state = State::cancelled, .detail = std::string(given_up_detail)},
            .ended_at = world.now};
        for (const WorkerId holder : holders_of(world.attempts.at(id))) {
            if (!world.attempts.contains(id)) break;
            const Worker& worker = world.workers.at(holder);
            if (!worker.connected && worker.attempts.contains(id))
                end_on_worker(world, worker, id, result);
        }
    }
}

bool is_hold_unsettled(const World& world, const Target& target) {
    const Job* job = world.find_job(target.job);
    return job != nullptr && std::ranges::any_of(job->attempts, [&](AttemptId id) {
               const Attempt& attempt = world.attempts.at(id);
               return target.task.value_or(attempt.index) == attempt.index && attempt.holding &&
                      !attempt.started_at && find_absent_holder(world, attempt) == nullptr;
           });
}

bool control_unfinished(World& world, Control action, const Target& target,
                        const SignalChoice& signal) {
    Selection selection(world, target);
    const auto recorded = [&](bool changed, EventKind kind, std::string detail = {}) {
        if (changed) world.record(target, kind, std::move(detail));
        return changed;
    };
    switch (action) {
        case Control::cancel:
        case Control::abandon: {
            const bool changed = recorded(selection.cancel(), EventKind::cancelled);
            const auto abandoned =
                action == Control::abandon ? selection.out_of_reach() : std::vector<AttemptId>{};
            abandon_attempts(world, abandoned);
            return changed || !abandoned.empty();
        }
        case Control::hold:
            return recorded(selection.set_held(true), EventKind::held);
        case Control::release:
            return recorded(selection.set_held(false), EventKind::released);
        case Control::suspend:
            return recorded(selection.set_suspended(true), EventKind::suspended);
        case Control::resume:
            return recorded(selection.set_suspended(false), EventKind::resumed);
        case Control::requeue:
            return recorded(selection.requeue(), EventKind::requeued);
        case Control::signal:
            return recorded(selection.signal(signal), EventKind::signalled,
                            signal_name(signal.number));
        case Control::retry:
            break;
    }
    abort_on_bug("a retry goes through retry_tasks");
}

bool has_failed_by_dependency(const JobProgress& progress, const Target& target) {
    if (!target.task) return progress.has_failed_unrun(Cause::dependency);
    const TaskGroup* group = group_holding(progress.failed_unrun, *target.task);
    return group != nullptr && group->awaits_dependencies;
}

// Returns whether a cancel can still change the target, whose job is then in the world.
bool reopen_to_cancel(World& world, Records& records, const Target& target) {
    if (const Job* live = world.find_job(target.job))
        return has_failed_by_dependency(*live->progress, target);
    if (!has_failed_by_dependency(records.find_progress(target.job).value(), target)) return false;
    const StoredJob stored = records.find_job(target.job).value();
    if (!stored.spec.session.empty()) return false;
    admit(world, stored.id, stored.spec, stored.progress);
    return true;
}

}  // namespace

ControlOutcome control_target(World& world, Records& records, Control action, const Target& target,
                              const SignalChoice& signal) {
    if (!is_unfinished(world, target)) {
        if (action != Control::cancel && action != Control::abandon)
            fail(ErrorKind::wrong_state, "job {} has ended", format_target(target));
        if (!reopen_to_cancel(world, records, target)) return {};
    }
    const bool changed = control_unfinished(world, action, target, signal);
    if (Job* job = world.find_job(target.job)) settle(world, *job);
    return {changed, action == Control::hold && is_hold_unsettled(world, target)};
}

}  // namespace drover::core
