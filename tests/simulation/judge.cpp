#include "simulation/judge.hpp"

#include <algorithm>
#include <utility>

#include "base/codec.hpp"
#include "core/jobs/attempts.hpp"
#include "core/placement/fit.hpp"

namespace drover::simulation {
namespace {

constexpr std::string_view kept = "no acknowledged job is missing";
constexpr std::string_view submitted_once = "no submission counts twice";
constexpr std::string_view granted_once = "no resource is granted twice";
constexpr std::string_view granted_whole = "a task starts only once it has all its nodes";
constexpr std::string_view ends_whole = "no rank outlives its attempt";
constexpr std::string_view runs_once = "no task runs twice at once";
constexpr std::string_view has_reason = "no task runs again without a recorded reason";
constexpr std::string_view in_order = "no task starts before its dependency";
constexpr std::string_view stays_cancelled = "no task starts after its cancel";
constexpr std::string_view stays_paused = "no task starts while it is held or suspended";
constexpr std::string_view result_stays = "an attempt's result never changes";
constexpr std::string_view is_recorded = "the record tells what ran";
constexpr std::string_view all_or_none = "a request does all or nothing";
constexpr std::string_view not_starved = "every job that can run does so in bounded time";

// A reservation goes by which tasks end first, and may guess wrong about once for each that runs.
constexpr std::uint32_t max_overtakings_per_cpu = 2;
constexpr std::size_t max_events_of_job = 1000;

template <class Id>
bool overlap(const std::vector<Id>& some, const std::vector<Id>& others) {
    return std::ranges::find_first_of(some, others) != some.end();
}

// Leases wait for room, and so does a gang's command, since leases may use its share until it is
// sent. They alone may exceed the offer.
void check_grants(const core::World& world, const core::Worker& worker) {
    core::Amounts room;
    room.add(worker.settings.offer);
    std::int64_t free_cpus = room.cpus();
    for (const AttemptId id : worker.attempts) {
        const Attempt& attempt = world.attempts.at(id);
        const Request& request = attempt.request;
        free_cpus -= request.cpus;
        const bool is_due_command =
            !attempt.parts.empty() && attempt.worker == worker.record.id && !attempt.started_at;
        if (!worker.connected || worker.leases.contains(id) || is_due_command) continue;
        require(room.covers(request), granted_once, "worker {} has no room for attempt {}",
                worker.record.id, id);
        room.add(request, -1);
    }
    require(worker.free.cpus() == free_cpus, granted_once, "worker {} has {} free CPUs, not {}",
            worker.record.id, free_cpus, worker.free.cpus());
}

void check_task_counts(const core::World& world, const core::Job& job) {
    const auto started = static_cast<std::size_t>(std::ranges::count_if(
        job.attempts, [&](AttemptId id) { return world.attempts.at(id).started_at.has_value(); }));
    require(started == job.attempts.started_count(), kept,
            "job {} has {} running tasks, and counts {}", job.id, started,
            job.attempts.started_count());
    std::uint64_t unfinished = job.attempts.size();
    for (const TaskGroup& group : job.progress->pending) unfinished += group.tasks.size();
    require(unfinished > 0 && unfinished == core::count_unfinished(job), kept,
            "job {} has {} unfinished tasks, and counts {}", job.id, unfinished,
            core::count_unfinished(job));
}

// Returns whether a later task with no time limit, of those after `last_known`, has helped to keep
// the job out. Only the tasks after `since` started while it waited.
bool is_kept_out_anew(const core::World& world, const core::Worker& worker,
                      const core::ReadyQueue::Head& head, AttemptId since, AttemptId last_known) {
    const Request& request = head.needs->request;
    core::Amounts room_without = worker.free;
    std::uint32_t overtaking_cpus = 0;
    std::uint32_t widest_known_cpus = 0;
    bool has_new = false;
    for (const AttemptId held : worker.attempts) {
        const Attempt& attempt = world.attempts.at(held);
        const core::QueuePlace place{core::rank_of(world.jobs.at(attempt.job)), attempt.job};
        if (held <= since || attempt.job == head.place.job || place < head.place ||
            attempt.request.time_limit_s)
            continue;
        overtaking_cpus += attempt.request.cpus;
        room_without.add(attempt.request);
        if (held > last_known) {
            has_new = has_new || attempt.request.cpus > 0;
        } else {
            widest_known_cpus = std::max(widest_known_cpus, attempt.request.cpus);
        }
    }
    const std::uint32_t spare_cpus = worker.settings.offer.cpus - request.cpus;
    // Where the job waits for one wide task in any case, others may use what it will leave over.
    const bool only_fills_in =
        widest_known_cpus > spare_cpus && overtaking_cpus - widest_known_cpus <= spare_cpus;
    return has_new && overtaking_cpus > spare_cpus && !only_fills_in &&
           room_without.covers(request);
}

}  // namespace

void Judge::on_asked(const SubmitRequest& request) {
    std::uint32_t position = 0;
    for (const NewJob& job : request.jobs)
        jobs_[job.spec.name] = {job.spec, position++, request.jobs.front().spec.name};
}

Judge::Job& Judge::identify(const std::string& name, JobId id) {
    Job& job = jobs_.at(name);
    require(job.id == 0 || job.id == id, submitted_once, "{} is both job {} and job {}", name,
            job.id, id);
    job.id = id;
    require(jobs_by_id_.try_emplace(id, &job).first->second == &job, kept,
            "id {} was given out twice", id);
    return job;
}

void Judge::on_acknowledged(const SubmitRequest& request, const Submitted& reply) {
    for (std::size_t position = 0; position < reply.count; ++position) {
        identify(request.jobs.at(position).spec.name, reply.first + position).is_acknowledged =
            true;
    }
}

void Judge::on_cancel_acknowledged(const Target& target, std::uint64_t round) {
    cancel_rounds_.try_emplace(target, round);
    // The worker may have heard before the user did.
    for (const auto& [id, launch] : launched_) check_not_cancelled(launch);
}

void Judge::on_pause_acknowledged(Control action, const Target& target, std::uint64_t round) {
    pause_rounds_.try_emplace({action, target}, round);
    for (const auto& [id, launch] : launched_) check_not_paused(launch);
}

void Judge::on_launch(const Machine& machine, const worker::TaskLaunch& launch,
                      std::uint64_t heard_round) {
    const Assignment& given = launch.assignment;
    const Job& job = identify(launch.job->spec.name, given.job);
    const TaskKey task{given.job, given.index};
    for (const auto& [id, process] : running_) {
        // Until its command has started, a gang only holds its other nodes.
        if (given_up_.contains(id.first) || !launched_.contains(id.first)) continue;
        require(process.task != task || (id.first == given.id && id.second != given.node_index),
                runs_once, "{}.{} starts on {}, and still runs on {}", given.job, given.index,
                machine.host, process.host);
    }
    check_room(machine, launch.started.placement);
    running_[{given.id, given.node_index}] = {machine.host, task, launch.started.placement};
    if (given.node_index > 0) return static_cast<void>(++other_nodes_held_[given.id]);
    require(other_nodes_held_[given.id] + 1 == given.request.nodes, granted_whole,
            "attempt {} starts with {} other nodes", given.id, other_nodes_held_[given.id]);
    check_rerun(job, given);
    check_dependencies(job, given.index);
    const Launch record{
        {given.job, given.index, given.number}, heard_round, once_ended_.contains(given.job)};
    check_not_cancelled(record);
    check_not_paused(record);
    require(launched_.try_emplace(given.id, record).second, is_recorded, "two runs are attempt {}",
            given.id);
}

void Judge::on_exit(AttemptId id, std::uint32_t node, bool has_succeeded) {
    if (has_succeeded) {
        tasks_[running_.at({id, node}).task].has_succeeded = true;
        succeeded_.insert(id);
    }
    running_.erase({id, node});
}

// GPUs are the only named resource here.
void Judge::check_room(const Machine& machine, const Placement& wanted) const {
    std::map<std::string, std::uint64_t> gpu_parts;
    const GpuGrant wanted_gpus = gpus_of(wanted);
    for (const std::string& gpu : wanted_gpus.ids) gpu_parts[gpu] = wanted_gpus.parts_held();
    std::uint64_t cpus = wanted.cpus;
    std::uint64_t memory_bytes = wanted.memory_bytes.value_or(0);
    for (const auto& [id, process] : running_) {
        if (process.host != machine.host) continue;
        const Placement& held = process.placement;
        cpus += held.cpus;
        memory_bytes += held.memory_bytes.value_or(0);
        const GpuGrant gpus = gpus_of(held);
        bool shares_gpu = false;
        for (const std::string& gpu : gpus.ids) {
            if (!gpu_parts.contains(gpu)) continue;
            gpu_parts[gpu] += gpus.parts_held();
            shares_gpu = shares_gpu || gpu_parts[gpu] > parts_per_gpu;
        }
        require(!shares_gpu && !overlap(held.cpu_ids, wanted.cpu_ids), granted_once,
                "a task on {} gets a CPU or a GPU of attempt {}", machine.host, id.first);
    }
    require(cpus <= machine.hardware.cpus && memory_bytes <= machine.hardware.memory_bytes,
            granted_once, "tasks on {} hold {} CPUs and {} bytes", machine.host, cpus,
            memory_bytes);
}

void Judge::check_rerun(const Job& job, const Assignment& assignment) {
    Task& task = tasks_[{job.id, assignment.index}];
    require(std::exchange(task.last_number, assignment.number) < assignment.number, has_reason,
            "{}.{} has run as attempt {} before", job.id, assignment.index, assignment.number);
    if (assignment.number == 1) return;
    const auto previous = results_.find({job.id, assignment.index, assignment.number - 1});
    require(previous != results_.end(), has_reason, "{}.{} has no result for attempt {}", job.id,
            assignment.index, assignment.number - 1);
    const Outcome& outcome = previous->second.result->outcome;
    const auto is_justified = [&] {
        if (outcome.state == State::succeeded) return forced_.contains(job.id);
        if (previous->second.requeueing) return true;
        if (outcome.state == State::cancelled) return retried_.contains(job.id);
        const bool is_lost = outcome.cause == Cause::worker_lost;
        if (is_lost && job.spec.rerun_when_lost) return true;
        if (outcome.cause == Cause::out_of_memory &&
            (job.spec.memory_growth > 1 || job.spec.learns_memory))
            return true;
        if (outcome.detail.find("It was cut short") != std::string::npos &&
            job.spec.rerun_when_lost)
            return true;
        // `drover retry` gives one more run, and the job's own retries afresh.
        const std::size_t asked = retried_.count(job.id);
        if (is_lost && asked == 0) return false;
        return ++task.reruns_after_failure < (job.spec.retries + 1) * (asked + 1);
    };
    require(is_justified(), has_reason, "{}.{} runs again after attempt {} {}", job.id,
            assignment.index, assignment.number - 1, name_of(outcome.state));
}

// A parent may have been retried since, so it is enough that it once ended as it had to.
bool Judge::was_met(const Dependency& dependency, TaskIndex index) {
    const JobId parent = dependency.job;
    const auto known = jobs_by_id_.find(parent);
    if (known == jobs_by_id_.end()) return false;
    const auto task = dependency.is_by_index() ? index : dependency.task;
    const IndexSet named = task ? IndexSet::of(*task) : all_tasks(known->second->spec);
    const auto count = [&](const auto& holds) {
        return static_cast<std::uint64_t>(std::ranges::count_if(tasks_, [&](const auto& entry) {
            return entry.first.first == parent && named.contains(entry.first.second) &&
                   holds(entry.second);
        }));
    };
    if (dependency.kind == DependencyKind::success ||
        dependency.kind == DependencyKind::each_success) {
        if (count([](const Task& one) { return one.has_succeeded; }) <
            (dependency.count > 0 ? dependency.count : named.size()))
            return false;
    }
    if (purged_.contains(parent)) return true;
    const std::vector<Event> events = store_->latest_events(parent, max_events_of_job);
    const auto has_event = [&](EventKind kind) {
        return std::ranges::count(events, kind, &Event::kind) > 0;
    };
    if (scope_of(dependency) == job_end_scope) {
        return std::ranges::any_of(events, [&](const Event& event) {
            return event.kind == EventKind::ended && (dependency.kind != DependencyKind::failure ||
                                                      event.detail != name_of(State::succeeded));
        });
    }
    // A task can also end without running, by a cancel, by its own dependencies or by the site.
    const bool may_end_unrun =
        has_event(EventKind::cancelled) || has_event(EventKind::altered) ||
        !known->second->spec.dependencies.empty() || known->second->spec.max_failures > 0 ||
        !known->second->spec.site.queue.empty() || has_event(EventKind::ended);
    const bool has_result = std::ranges::any_of(results_, [&](const auto& entry) {
        return entry.second.job == parent && named.contains(entry.second.index);
    });
    if (!dependency.is_on_start()) return has_result || may_end_unrun;
    return has_result || count([](const Task&) { return true; }) > 0 ||
           (may_end_unrun && dependency.kind == DependencyKind::start_or_end);
}

void Judge::check_dependencies(const Job& job, TaskIndex index) {
    if (loosened_.contains(job.id)) return;
    std::size_t met_count = 0;
    for (Dependency dependency : job.spec.dependencies) {
        if (dependency.sibling) dependency.job = job.id - job.position + *dependency.sibling;
        const bool is_met = was_met(dependency, index);
        require(is_met || job.spec.needs_any_dependency, in_order, "{}.{} starts, and is {} job {}",
                job.id, index, name_of(dependency.kind), format_target(dependency.target()));
        met_count += is_met ? 1 : 0;
    }
    require(met_count > 0 || !job.spec.needs_any_dependency, in_order,
            "{}.{} starts, and needs any one of its dependencies", job.id, index);
}

// Where there is one worker, a job that has room beside all that wait before it must not be kept
// out, again and again, by later tasks that may run for ever. And the first in line never waits
// beside room.
void Judge::check_waits(const core::World& world) {
    std::map<JobId, Overtaken> waiting;
    const AttemptId last_attempt = std::exchange(last_attempt_, world.counters.attempt - 1);
    if (world.workers.size() != 1 || !world.engines.empty()) return overtaken_.clear();
    const core::Worker& worker = world.workers.begin()->second;
    core::Amounts room = worker.capacity;
    bool is_gpu_awaited = false;
    core::ReadyQueue::Scan scan(world.ready);
    for (auto head = scan.peek(); head && worker.connected;
         scan.pass_lane(*head), head = scan.peek()) {
        const Request& request = head->needs->request;
        const JobId id = head->place.job;
        if (!core::could_ever_fit(world, worker, *head->needs)) continue;
        require(!waiting.empty() || !core::fits_now(world, worker, *head->needs), not_starved,
                "job {} waits beside room", id);
        const auto known = overtaken_.find(id);
        Overtaken& overtaken =
            waiting
                .try_emplace(id,
                             known != overtaken_.end() ? known->second : Overtaken{last_attempt_})
                .first->second;
        if (!room.covers(request)) {
            // What starts while the job is behind others has not overtaken it.
            overtaken.since = last_attempt_;
            continue;
        }
        room.gpus().hold(room.gpus().choose(request));
        room.add(request, -1);
        // While a job waits for any GPU, later ones are behind it for every part of one.
        const bool is_behind = is_gpu_awaited && request.amount_of(gpus_resource) > 0;
        if (worker.free.shortfall(request).value_or(core::Shortfall{}).resource == gpus_resource)
            is_gpu_awaited = true;
        if (!is_behind && is_kept_out_anew(world, worker, *head, overtaken.since, last_attempt))
            ++overtaken.count;
        require(overtaken.count <= max_overtakings_per_cpu * worker.settings.offer.cpus,
                not_starved, "later tasks have kept job {} out {} times", id, overtaken.count);
    }
    overtaken_ = std::move(waiting);
}

void Judge::check_cancelled_together(const core::World& world, const std::vector<Target>& group) {
    const auto left = std::ranges::count_if(
        group, [&](const Target& job) { return world.jobs.contains(job.job); });
    require(left == 0 || left == std::ssize(group), all_or_none,
            "{} of the jobs from {} on were not cancelled", left, group.front().job);
}

// A cancel leaves no later than its answer. A retry may bring back what failed in spite of it.
void Judge::check_not_cancelled(const Launch& launch) const {
    const auto [job, index, number] = launch.key;
    if (retried_.contains(job)) return;
    for (const Target& target : {Target{job}, Target{job, index}}) {
        const auto cancel = cancel_rounds_.find(target);
        require(cancel == cancel_rounds_.end() || launch.heard_round < cancel->second,
                stays_cancelled, "{}.{} starts", job, index);
    }
}

// A hold that meets a task which has just started is refused, and so does not bind a later attempt.
// A suspension ends with its job.
void Judge::check_not_paused(const Launch& launch) const {
    const auto [job, index, number] = launch.key;
    if (let_go_on_.contains(job) || number > 1) return;
    for (const Control action : {Control::hold, Control::suspend}) {
        if (action == Control::suspend && launch.is_after_end) continue;
        for (const Target& target : {Target{job}, Target{job, index}}) {
            const auto pause = pause_rounds_.find({action, target});
            require(pause == pause_rounds_.end() || launch.heard_round < pause->second,
                    stays_paused, "{}.{} starts", job, index);
        }
    }
}

void Judge::on_written(const Changes& changes) {
    for (const Event& event : changes.events) {
        if (event.kind == EventKind::ended) once_ended_.insert(event.target.job);
        if (event.kind == EventKind::submitted)
            uncommitted_names_.emplace_back(*store_->job_name(event.target.job), event.target.job);
    }
    for (const Attempt& attempt : changes.ended_attempts) {
        const AttemptKey key{attempt.job, attempt.index, attempt.number()};
        require(!results_.contains(key) && uncommitted_.try_emplace(key, attempt).second,
                result_stays, "attempt {} of {}.{} ends a second time", attempt.number(),
                attempt.job, attempt.index);
        if (attempt.result->outcome.detail.ends_with(core::given_up_detail))
            given_up_.insert(attempt.id);
        const auto rank = running_.lower_bound({attempt.id, 1});
        require(rank == running_.end() || rank->first.first != attempt.id ||
                    given_up_.contains(attempt.id),
                ends_whole, "attempt {} has its result", attempt.id);
        require(attempt.state() != State::succeeded || succeeded_.contains(attempt.id), is_recorded,
                "attempt {} counts as a success, and was none", attempt.id);
    }
}

void Judge::on_purged(JobId id, const core::World& world) {
    require(!world.jobs.contains(id), kept, "job {} is purged before its end", id);
    purged_.insert(id);
}

void Judge::on_committed() {
    results_.merge(uncommitted_);
    for (const auto& [name, id] : std::exchange(uncommitted_names_, {})) identify(name, id);
}

void Judge::check_kept(const core::World& world) {
    for (const auto& [id, job] : jobs_by_id_) {
        if (world.jobs.contains(id)) {
            job->has_ended = false;
        } else if (job->is_acknowledged && !std::exchange(job->has_ended, true)) {
            require(store_->end_state(id) || purged_.contains(id), kept,
                    "job {} is neither live nor ended", id);
        }
    }
}

void Judge::check_turn(const core::World& world) {
    check_kept(world);
    check_waits(world);
    for (const auto& [id, job] : world.jobs) check_task_counts(world, job);
    for (const auto& [id, worker] : world.workers) check_grants(world, worker);
    for (const auto& [id, attempt] : world.attempts) {
        require(!results_.contains({attempt.job, attempt.index, attempt.number()}), result_stays,
                "attempt {} of {}.{} is live again", attempt.number(), attempt.job, attempt.index);
    }
}

void Judge::check_store(const core::World& world) {
    for (const auto& [id, job] : jobs_by_id_) {
        require(store_->job_name(id) == job->spec.name || purged_.contains(id), kept,
                "job {} is not in the store", id);
        job->has_ended = false;
    }
    check_kept(world);
}

void Judge::check_end(const core::World& world) {
    check_store(world);
    for (const auto& [name, job] : jobs_) {
        require((job.id == 0) == (jobs_.at(job.first_sibling).id == 0), all_or_none,
                "only one of {} and {} was taken in", name, job.first_sibling);
    }
    require(world.counters.job - 1 == jobs_by_id_.size(), submitted_once,
            "{} jobs were taken in, and there are {}", jobs_by_id_.size(), world.counters.job - 1);
    for (const auto& [id, launch] : launched_) {
        const auto result = results_.find(launch.key);
        require(result != results_.end() && result->second.id == id, is_recorded,
                "attempt {} ran, and has no result", id);
    }
    for (const auto& [key, attempt] : results_) {
        if (purged_.contains(attempt.job)) continue;
        const std::vector<Attempt> stored = store_->ended_attempts(attempt.job, attempt.index);
        require(attempt.number() <= stored.size() &&
                    encode(stored[attempt.number() - 1]) == encode(attempt),
                result_stays, "the store has another for attempt {}", attempt.id);
    }
}

}  // namespace drover::simulation
