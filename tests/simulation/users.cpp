#include "simulation/users.hpp"

#include <csignal>

#include "base/codec.hpp"
#include "core/allocations/engine_fit.hpp"
#include "model/limits.hpp"
#include "simulation/site.hpp"

namespace drover::simulation {
namespace {

// Every engine can run such a task, also one that is added after the job was accepted.
constexpr std::int64_t max_short_limit_s = 30;

constexpr DurationMs max_client_retry_ms = 2000;
constexpr DurationMs far_off_ms = ms_per_s * 3600 * 24 * 365;

// Users keep the jobs of a submission in parts, to tell the judge of them.
UserRequest as_sent(UserRequest request) {
    if (auto* submission = std::get_if<SubmitRequest>(&request);
        submission != nullptr && submission->part_count > 0)
        submission->jobs.clear();
    return request;
}

}  // namespace

Users::Users(Stage& stage, Server& server, Judge& judge, std::vector<EngineSetup> engines)
    : stage_(&stage), server_(&server), judge_(&judge), engines_(std::move(engines)) {
    server.on_failure = [this](JobId job, TaskIndex index) { on_failure(job, index); };
    for (const EngineSetup& setup : engines_) change_engine(EngineAction::add, setup);
}

void Users::ask_something() {
    Chance& chance = stage_->chance;
    if (engines_.empty() && chance.one_in(30)) return submit_crowd();
    if (chance.one_in(20)) return submit_far_off();
    if (known_jobs_.empty() || chance.one_in(4)) return submit();
    if (engines_.empty() || !chance.one_in(12)) return control();
    const EngineAction action = chance.pick({EngineAction::add, EngineAction::remove});
    change_engine(action, engines_[chance.below(engines_.size())]);
}

void Users::draw_request(JobSpec& spec) {
    Chance& chance = stage_->chance;
    Request& request = spec.request;
    request.cpus = chance.pick<std::uint32_t>({0, 1, 1, 1, 1, 2, 2});
    request.cpus_stated = chance.one_in(2);
    if (chance.one_in(4)) {
        request.memory_bytes = chance.pick({gibibyte, 3 * gibibyte});
        spec.memory_growth = chance.pick({0.0, 2.0});
    }
    spec.learns_memory = chance.one_in(8);
    if (chance.one_in(8)) set_gpus(request, chance.pick<const char*>({"1", "1", "1/3", "0.6"}));
    if (chance.one_in(4)) request.time_limit_s = chance.between(1, max_short_limit_s);
    if (engines_.empty()) return;
    if (engines_.front().facts.default_queue.max_time_s > core::long_task_s && chance.one_in(6)) {
        request.time_limit_s = core::long_task_s;
    }
    if (chance.one_in(8)) spec.site.queue = chance.pick({"other", closed_queue});
    if (chance.one_in(10)) request.cpus = request.nodes = 2;
    if (request.nodes > 1) spec.learns_memory = false;
}

JobSpec Users::sleeper(DurationMs run_ms) {
    return {.name = format("job{}", ++job_count_),
            .command = {"sleep", std::to_string(run_ms)},
            .directory = "/"};
}

void Users::draw_dependency(JobSpec& spec, const std::vector<NewJob>& siblings) {
    using enum DependencyKind;
    Chance& chance = stage_->chance;
    Dependency dependency{chance.pick({success, success, any_end, failure, start, start_or_end})};
    IndexSet array;
    if (!siblings.empty()) {
        dependency.sibling = chance.below(siblings.size());
        array = siblings[*dependency.sibling].spec.array;
    } else if (!known_jobs_.empty()) {
        std::tie(dependency.job, array) = known_jobs_[chance.below(known_jobs_.size())];
    } else {
        return;
    }
    const std::uint64_t form = array.empty() ? 0 : chance.below(5);
    if (form == 1) dependency.task = chance.between(1, array.back());
    if (form == 2) dependency.count = static_cast<std::uint32_t>(chance.between(1, array.back()));
    if (form >= 3 && spec.dependencies.empty()) spec.array = array;
    if (form >= 3 && spec.array == array)
        dependency.kind = chance.pick({each_success, each_success, each_end});
    if (dependency.kind == start_or_end && chance.one_in(2)) dependency.delay_s = 5;
    spec.dependencies.push_back(dependency);
}

JobSpec Users::draw_job(const std::vector<NewJob>& siblings) {
    Chance& chance = stage_->chance;
    const auto run_ms = chance.pick<DurationMs>({10, 10, 200, 2000, 8000, 30'000});
    JobSpec spec = sleeper(run_ms);
    draw_request(spec);
    // Many short tasks get leases.
    if (const bool is_short = run_ms == 10; chance.one_in(is_short ? 2 : 5)) {
        spec.array = {{{1, static_cast<TaskIndex>(chance.between(2, is_short ? 12 : 3))}}};
        spec.max_running = chance.pick<std::uint32_t>({0, 0, 0, 2});
    }
    spec.priority = chance.pick({0, 0, 0, 1});
    spec.hold = chance.one_in(10);
    if (chance.one_in(10)) spec.begin_at = stage_->wall_now() + chance.up_to(20'000);
    spec.retries = chance.pick<std::uint32_t>({0, 0, 0, 1});
    if (spec.retries > 0) spec.retry_delay_s = chance.pick({0, 3});
    spec.max_failures = chance.pick<std::uint32_t>({0, 0, 0, 1});
    spec.rerun_when_lost = !chance.one_in(5);
    while (chance.one_in(spec.dependencies.empty() ? 2 : 3)) draw_dependency(spec, siblings);
    spec.needs_any_dependency = spec.dependencies.size() > 1 && chance.one_in(4);
    if (spec.is_array() && spec.request.nodes == 1 && chance.one_in(4)) {
        const IndexSet first = IndexSet::of(1);
        spec.task_requests = {{first, 2}, {spec.array.without(first), 1}};
    }
    return spec;
}

void Users::submit() {
    SubmitRequest request;
    const auto count = stage_->chance.pick<std::uint32_t>({1, 1, 2, 3});
    for (std::uint32_t position = 0; position < count; ++position) {
        const JobSpec& spec = request.jobs.emplace_back(NewJob{draw_job(request.jobs)}).spec;
        stage_->trace("user: {} has {} CPUs on {} nodes, {} bytes, {} GPUs, {} s, queue '{}'",
                      spec.name, spec.request.cpus, spec.request.nodes,
                      spec.request.memory_bytes.value_or(0), spec.request.amount_of(gpus_resource),
                      spec.request.time_limit_s.value_or(0), spec.site.queue);
    }
    submit(std::move(request));
}

// A job waits for the GPUs, a wide one waits behind it, and many small tasks come after both.
void Users::submit_crowd() {
    SubmitRequest request;
    for (const DurationMs run_ms : {8000, 10, 700, 10, 200})
        request.jobs.push_back({sleeper(run_ms)});
    request.jobs[0].spec.request.set_amount(gpus_resource, 2);
    request.jobs[1].spec.request.set_amount(gpus_resource, 2);
    request.jobs[3].spec.request.cpus = 2;
    request.jobs[4].spec.array = {{{1, 20, 1}}};
    submit(std::move(request));
}

void Users::submit_far_off() {
    SubmitRequest request;
    while (request.jobs.size() < 4) {
        request.jobs.emplace_back(NewJob{sleeper(10)}).spec.begin_at =
            stage_->wall_now() + far_off_ms;
    }
    judge_->on_asked(request);
    ask(std::move(request), "submit");
}

void Users::submit(SubmitRequest request) {
    judge_->on_asked(request);
    if (!stage_->chance.one_in(3)) return ask(std::move(request), "submit");
    request.key = std::to_string(++key_count_);
    std::deque<UserRequest>& steps = next_steps_[request.key];
    for (const NewJob& job : request.jobs) {
        if (steps.empty() || stage_->chance.one_in(2)) {
            const auto position = static_cast<std::uint32_t>(&job - request.jobs.data());
            steps.emplace_back(SubmitPartRequest{request.key, request.part_count++, {position}});
        }
        std::get<SubmitPartRequest>(steps.back()).part.jobs.push_back(encode(job));
    }
    steps.emplace_back(std::move(request));
    UserRequest first = std::move(steps.front());
    steps.pop_front();
    ask(std::move(first), "submit");
}

void Users::control() {
    Chance& chance = stage_->chance;
    // Mostly a recent one, which may still be live.
    const auto age = static_cast<std::size_t>(chance.up_to(std::ssize(known_jobs_)));
    const auto& [id, array] = known_jobs_[known_jobs_.size() - age];
    if (chance.one_in(8)) return alter(id);
    const Control action = chance.pick(
        {Control::cancel, Control::cancel, Control::cancel, Control::abandon, Control::hold,
         Control::hold, Control::release, Control::retry, Control::requeue, Control::requeue,
         Control::suspend, Control::suspend, Control::resume, Control::signal});
    Target target{id};
    if (!array.empty() && chance.one_in(3)) {
        target.task = static_cast<TaskIndex>(chance.between(1, array.back()));
    }
    control(action, target);
}

// The job may have changed by the time that the request arrives.
void Users::alter(JobId id) {
    auto job = server_->find_job(id);
    if (!job) return;
    job->spec.priority = stage_->chance.pick({0, 1, 2});
    if (auto& limit_s = job->spec.request.time_limit_s; limit_s < core::long_task_s && limit_s)
        limit_s = std::min(*limit_s + 5, max_short_limit_s);
    if (job->spec.request.nodes == 1) job->spec.request.cpus = stage_->chance.pick({1U, 2U});
    std::vector<Dependency>& dependencies = job->spec.dependencies;
    if (!dependencies.empty() && stage_->chance.one_in(2)) {
        dependencies.pop_back();
        judge_->on_dependencies_loosened(id);
    } else if (stage_->chance.one_in(2)) {
        // It may well be a later job, and so close a cycle.
        dependencies.push_back(
            {DependencyKind::any_end, known_jobs_[stage_->chance.below(known_jobs_.size())].first});
        if (job->spec.needs_any_dependency) judge_->on_dependencies_loosened(id);
    }
    stage_->trace("user: alter {}", id);
    ask(AlterRequest{.job = id, .spec = job->spec, .based_on_revision = job->spec.revision},
        "alter");
}

void Users::on_failure(JobId job, TaskIndex index) {
    if (stage_->is_calm || !stage_->chance.one_in(4)) return;
    Target target{job};
    if (index > 0 && stage_->chance.one_in(2)) target.task = index;
    stage_->after(stage_->chance.up_to(max_client_retry_ms),
                  [this, target] { control(Control::retry, target); });
}

void Users::control(Control action, const Target& target) {
    const bool is_forced = action == Control::retry && stage_->chance.one_in(4);
    if (action == Control::retry) {
        judge_->on_retry_asked(target.job);
        if (is_forced) judge_->on_forced_retry_asked(target.job);
        has_released_all_ = false;  // a dependent that was held comes back held
    }
    if (action == Control::release || action == Control::resume || action == Control::requeue ||
        action == Control::retry) {
        judge_->on_going_on_asked(target.job);
    }
    stage_->trace("user: {} {}.{}", name_of(action), target.job, target.task.value_or(0));
    ask(ControlRequest{.action = action,
                       .targets = {target},
                       .signal = {SIGUSR1},
                       .retry_scope = is_forced ? RetryScope::all : RetryScope::unsuccessful},
        name_of(action));
}

void Users::change_engine(EngineAction action, const EngineSetup& setup) {
    stage_->trace("user: {} engine {}", name_of(action), setup.options.name);
    ask(EngineRequest{.action = action, .setup = setup}, "engine");
}

void Users::let_all_go_on() {
    const core::World* world = server_->world();
    if (world == nullptr || !are_answered()) return;
    for (auto& group : server_->is_at_rest() ? std::exchange(far_off_, {}) : decltype(far_off_)()) {
        Judge::check_cancelled_together(*world, group);
        ask(ControlRequest{.targets = std::move(group)}, "cancel");
    }
    if (!std::exchange(has_released_all_, true) && !world->jobs.empty()) {
        // A job that has ended may be back by the time that the request arrives.
        for (JobId id = 1; id < world->counters.job; ++id) judge_->on_going_on_asked(id);
        for (const Control action : {Control::release, Control::resume}) {
            ask(ControlRequest{.action = action, .all = true}, name_of(action));
        }
    }
    for (const EngineSetup& setup : engines_) {
        const auto engine = world->engines.find(setup.options.name);
        if (engine == world->engines.end() || engine->second.record.is_removed) {
            change_engine(EngineAction::add, setup);
        } else if (!engine->second.record.pause_reason.empty()) {
            change_engine(EngineAction::resume, setup);
        }
    }
}

void Users::ask(UserRequest request, std::string_view kind) {
    std::visit(
        [&](auto& asked) {
            if constexpr (requires { asked.key; }) {
                if (asked.key.empty()) asked.key = std::to_string(++key_count_);
            }
        },
        request);
    stage_->tally->requests.try_emplace(kind, 0);
    ++unanswered_;
    send(requests_.emplace_back(std::move(request)));
}

void Users::send(const UserRequest& request) {
    const auto send_again = [this, &request] {
        stage_->after(stage_->chance.between(1, max_client_retry_ms),
                      [this, &request] { send(request); });
    };
    Connection* connection = server_->connect();
    if (connection == nullptr) return send_again();
    connection->peer.on_close = [this, send_again] {
        stage_->count(fault::repeated_request);
        send_again();
    };
    connection->on_message = [this, connection, &request](const std::string& message,
                                                          std::uint64_t round) {
        connection->close(connection->peer);
        on_answer(request, message, round);
    };
    if (stage_->strikes(fault::stalled_connection)) connection->stall();
    server_->send(*connection, as_sent(request));
    if (stage_->strikes(fault::cut_client)) {
        stage_->after(stage_->chance.between(0, 12), [connection] { connection->cut(1000); });
    }
}

// Such a request is never sent again, so only the server can see to it that all or none is done.
void Users::send_and_go(UserRequest request) {
    Connection* connection = server_->connect();
    if (connection == nullptr) return;
    stage_->count(fault::client_gone);
    connection->peer.on_close = [] {};
    connection->on_message = [](const std::string&, std::uint64_t) {};
    server_->send(*connection, as_sent(std::move(request)));
}

void Users::on_submitted(const SubmitRequest& asked, const Submitted& submitted) {
    stage_->trace("user: {} is job {} {}", asked.jobs.front().spec.name, submitted.first,
                  submitted.refusal);
    judge_->on_acknowledged(asked, submitted);
    stage_->tally->jobs += submitted.count;
    if (submitted.count > 0) ++stage_->tally->requests["submit"];
    if (submitted.count > 0 &&
        asked.jobs.front().spec.begin_at > stage_->wall_now() + (far_off_ms / 2)) {
        std::vector<Target>& group = far_off_.emplace_back();
        while (group.size() < submitted.count) group.push_back({submitted.first + group.size()});
        return send_and_go(ControlRequest{.key = std::to_string(++key_count_), .targets = group});
    }
    for (std::size_t position = 0; position < submitted.count; ++position) {
        known_jobs_.emplace_back(submitted.first + position, asked.jobs[position].spec.array);
    }
    // While its tasks are on their way, or leased.
    if (submitted.count > 0 && !stage_->is_calm && stage_->chance.one_in(2)) {
        stage_->after(stage_->chance.between(0, 80), [this] { control(); });
    }
}

void Users::on_answer(const UserRequest& request, const std::string& message, std::uint64_t round) {
    --unanswered_;
    if (const auto* part = std::get_if<SubmitPartRequest>(&request)) {
        std::deque<UserRequest>& steps = next_steps_.at(part->submission_key);
        UserRequest next = std::move(steps.front());
        steps.pop_front();
        if (!steps.empty() || stage_->is_calm || !stage_->chance.one_in(4))
            return ask(std::move(next), "submit");
        if (std::ranges::any_of(std::get<SubmitRequest>(next).jobs,
                                [](const NewJob& job) { return job.spec.hold; }))
            return ask(std::move(next), "submit");
        return send_and_go(std::move(next));
    }
    if (std::holds_alternative<AlterRequest>(request)) {
        const auto altered = decode<std::variant<Altered, Failure>>(message);
        if (altered.index() == 0 && std::get<Altered>(altered).changed)
            ++stage_->tally->requests["alter"];
        return;
    }
    const auto answer = decode<std::variant<Submitted, ControlResults, Done, Failure>>(message);
    if (const auto* submitted = std::get_if<Submitted>(&answer)) {
        on_submitted(std::get<SubmitRequest>(request), *submitted);
    } else if (const auto* controlled = std::get_if<ControlResults>(&answer)) {
        const Control action = std::get<ControlRequest>(request).action;
        for (const ControlResult& result : controlled->results) {
            if (!result.changed) {
                if (action == Control::retry) judge_->on_retry_refused(result.target.job);
                continue;
            }
            ++stage_->tally->requests[name_of(action)];
            if (action == Control::cancel || action == Control::abandon) {
                judge_->on_cancel_acknowledged(result.target, round);
            } else if (action == Control::hold || action == Control::suspend) {
                judge_->on_pause_acknowledged(action, result.target, round);
            }
        }
    } else if (std::holds_alternative<Done>(answer)) {
        ++stage_->tally->requests["engine"];
    }
}

}  // namespace drover::simulation
