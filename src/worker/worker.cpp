#include "worker/worker.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/clock.hpp"
#include "base/codec.hpp"
#include "base/log.hpp"
#include "base/process.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "config/launch.hpp"
#include "shepherd/sweep.hpp"
#include "shepherd/verdict.hpp"

namespace drover::worker {
namespace {

// Readings are taken only when a task is about to start, and then no more often than this.
constexpr DurationMs memory_reading_interval_ms = 250;
constexpr DurationMs cpu_reading_interval_ms = 5000;

// Three of the ticks in which /proc/stat counts.
constexpr DurationMs cpu_reading_span_ms = 30;

}  // namespace

Worker::Worker(const StateDirectory& directory, std::string name, Discovery discovery,
               std::string cgroup, std::optional<Posting> posting)
    : name_(std::move(name)),
      discovery_(std::move(discovery)),
      posting_(std::move(posting)),
      access_variables_(posting_ ? access_variables(*posting_) : Environment{}),
      state_(discovery_.cpus, discovery_.machine.hardware),
      journal_path_(directory.file(name_ + ".journal")),
      signals_(loop_, {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU},
               [this](int signal) { on_signal(signal); }),
      pool_(loop_, {directory.path(), std::move(cgroup), server_command_line(directory)},
            pool_handlers()),
      link_(loop_, route(directory), link_handlers()),
      files_(loop_,
             posting_ && !posting_->shares_state_directory ? directory.output_directory() : "",
             [this](const FileAnswer& answer) { link_.send(encode_message(answer)); }),
      alarm_(loop_, [] {}) {}

ShepherdPool::Handlers Worker::pool_handlers() {
    return {.before_start =
                [this](const shepherd::Footprint& footprint) {
                    unwritten_.footprints.push_back(footprint);
                    write_journal();
                },
            .on_cleared =
                [this](const shepherd::Footprint& footprint) {
                    unwritten_.cleared.push_back(footprint.prefix);
                },
            .on_ended = [this](AttemptEnded ended) { on_attempt_over(std::move(ended)); },
            .on_memory_in_use =
                [this](AttemptId id, std::uint64_t bytes) { state_.on_memory_in_use(id, bytes); }};
}

ServerLink::Route Worker::route(const StateDirectory& directory) const {
    if (!posting_) {
        return {.home = directory,
                .access_path = directory.file(StateDirectory::access_name),
                .max_silence_ms = RemoteWorkerOptions{}.max_silence_ms};
    }
    return {.access_path = posting_->options.access_path,
            .last_access = posting_->access,
            .max_silence_ms = posting_->options.max_silence_ms};
}

ServerLink::Handlers Worker::link_handlers() {
    return {.on_welcome = [this](const Welcome& welcome) { on_welcome(welcome); },
            .on_orders = [this](Orders orders) { on_orders(std::move(orders)); },
            .on_file_question = [this](FileQuestion asked) { files_.answer(std::move(asked)); },
            .on_lost = [this] { state_.on_disconnected(); },
            .on_store_gone = [this] { lose_store("The store was deleted."); }};
}

void Worker::run() {
    if (!posting_) succeed_predecessor();
    while (!has_left()) {
        loop_.run_once();
        review_stay();
        release_held_ends();
        take_readings();
        carry_out_decisions();
        load_meter_.follow(!pool_.empty());
    }
    // Whatever the server has not heard by now, the next worker tells it, or the last words do.
    if (journal_) {
        if (store_is_gone_) return journal_->remove();
        rewrite_journal();
        journal_->sync();
    } else if (!posting_->options.allocation.empty() && has_been_welcomed_ && !store_is_gone_ &&
               (state_.has_results() || !link_.is_joined())) {
        leave_last_words(*posting_, hello(state_.unacknowledged()));
    }
}

void Worker::succeed_predecessor() {
    journal_.emplace(journal_path_);
    JournalContent past = read_journal(journal_path_);
    const std::string this_boot = boot_id();
    if (!past.footprints.empty()) {
        log_line("sweeping up after {} of an earlier worker",
                 count_of(past.footprints.size(), "shepherd"));
        if (past.header.boot_id != this_boot) {
            for (shepherd::Footprint& footprint : past.footprints) footprint.marker.reset();
        }
        shepherd::Sweep sweep(std::move(past.footprints));
        while (!sweep.step()) sleep_ms(shepherd::sweep_step_ms);
    }
    const bool knows_every_start = past.is_complete && past.header.boot_id == this_boot;
    header_ = {past.header.store_uuid, this_boot,
               knows_every_start ? past.header.incarnation : random_token()};
    state_.inherit(past.attempts, wall_clock_ms());
    rewrite_journal();
}

WorkerHello Worker::hello(WorkerReport report) const {
    return {name_,
            header_.incarnation,
            !posting_,
            ::getpid(),
            posting_ ? posting_->machine : discovery_.machine,
            std::move(report)};
}

void Worker::on_welcome(const Welcome& welcome) {
    if (welcome.store_uuid != header_.store_uuid) {
        if (has_been_welcomed_) return lose_store("The store was replaced.");
        // What was inherited has ids that mean other attempts in this store.
        state_ = WorkerState(discovery_.cpus, discovery_.machine.hardware);
        if (leaving_) posting_ ? state_.depart(leaving_->departure) : state_.stop_starting();
        header_.store_uuid = welcome.store_uuid;
        header_.incarnation = random_token();
        rewrite_journal();
    }
    has_been_welcomed_ = true;
    log_line("connected to server {}", welcome.pid);
    link_.send(encode_message(hello(state_.on_connected())));
}

void Worker::on_orders(Orders orders) {
    unwritten_.acknowledged.insert(unwritten_.acknowledged.end(), orders.acknowledged.begin(),
                                   orders.acknowledged.end());
    if (orders.settings) next_memory_reading_at_ms_ = 0;
    if (posting_ && posting_->on_first_join) std::exchange(posting_->on_first_join, {})();
    for (JobTemplate& job : orders.jobs) files_.redirect_output(job.spec);
    const bool told_to_leave = orders.leave;
    state_.on_orders(std::move(orders), steady_clock_ms());
    if (told_to_leave) {
        // A cancel that came with the order goes first, so that it decides the verdict.
        carry_out_decisions();
        leave(posting_ ? posting_->tenure.on_dismissal()
                       : Leave{{.reason = "The task's worker was told to stop."}});
    }
}

void Worker::on_attempt_over(AttemptEnded ended) {
    if (!posting_ || !may_be_sites_doing(ended.result.outcome)) return record_end(std::move(ended));
    held_ends_.emplace_back(steady_clock_ms() + site_signal_lag_ms, std::move(ended));
}

void Worker::record_end(AttemptEnded ended) {
    unwritten_.ended.push_back(ended);
    state_.on_ended(std::move(ended));
}

void Worker::release_held_ends() {
    for (; !held_ends_.empty(); held_ends_.pop_front()) {
        auto& [due_at_ms, ended] = held_ends_.front();
        if (!leaving_ && steady_clock_ms() < due_at_ms) return wake_by(due_at_ms);
        if (was_signalled_) {
            ended.result.outcome =
                shepherd::failure_outcome(Cause::worker_lost, leaving_->departure.reason);
        }
        record_end(std::move(ended));
        wake_by(0);  // the worker may now be idle
    }
}

// Grid Engine sends SIGUSR1, SIGUSR2 or SIGXCPU before it stops or kills a job's process group. The
// tasks are not in that group, and must not go on without their worker.
void Worker::on_signal(int signal) {
    if (signal == SIGCHLD) return pool_.reap();
    const std::string name = signal_name(signal);
    was_signalled_ = true;
    leave(posting_ ? posting_->tenure.on_signal(name)
                   : Leave{{.reason = format("The task's worker got {}.", name)}});
}

void Worker::lose_store(const std::string& reason) {
    store_is_gone_ = true;
    link_.close();
    state_.on_disconnected();
    leave({{.reason = reason}});
}

void Worker::review_stay() {
    if (!posting_) {
        if (state_.has_running() || leaving_) return;
        if (link_.server_is_away()) leave({{.reason = "The server has stopped."}});
        if (link_.is_joined() && link_.is_over_network() && !state_.has_results()) {
            leave({{.reason = "The server has moved to another host."}});
        }
        return;
    }
    if (!leaving_) check_first_contact();
    const Standing standing{link_.is_joined() ? std::nullopt : link_.last_heard_at_ms(),
                            state_.has_running(), state_.has_results()};
    if (const auto due = posting_->tenure.review(steady_clock_ms(), standing)) return leave(*due);
    wake_by(posting_->tenure.next_review_ms(standing));
}

// It waits for the try that is under way, so as to have something to tell.
void Worker::check_first_contact() {
    if (link_.last_heard_at_ms()) return;
    const std::string& failure = link_.failure();
    const DurationMs due_ms = posting_->must_join_by_ms + (failure.empty() ? dial_patience_ms : 0);
    if (steady_clock_ms() < due_ms) return wake_by(due_ms);
    fail(ErrorKind::unavailable, "cannot reach the server on {} from {} ({})",
         posting_->access.host, posting_->machine.host, failure.empty() ? "no answer" : failure);
}

// The first reason is the one that counts. A later one can only hurry it.
void Worker::leave(const Leave& how) {
    const bool is_first = !leaving_;
    if (is_first) {
        leaving_ = how;
        log_line("leaving: {}", how.departure.reason);
        posting_ ? state_.depart(how.departure) : state_.stop_starting();
        link_.stop_restarting();
    }
    leaving_->farewell_ms = std::min(leaving_->farewell_ms, how.farewell_ms);
    const bool is_shorter = how.max_grace_ms && (!leaving_->max_grace_ms ||
                                                 *how.max_grace_ms < *leaving_->max_grace_ms);
    if (is_shorter) leaving_->max_grace_ms = how.max_grace_ms;
    if (is_first || is_shorter) pool_.shut_down(leaving_->departure.reason, leaving_->max_grace_ms);
}

bool Worker::has_left() {
    if (!leaving_ || !pool_.empty() || !held_ends_.empty()) return false;
    if (!state_.has_results()) return true;
    const DurationMs now_ms = steady_clock_ms();
    const DurationMs latest_ms = now_ms + leaving_->farewell_ms;
    farewell_ends_at_ms_ = std::min(farewell_ends_at_ms_.value_or(latest_ms), latest_ms);
    wake_by(farewell_ends_at_ms_);
    return now_ms >= *farewell_ends_at_ms_;
}

void Worker::take_readings() {
    const DurationMs now_ms = steady_clock_ms();
    if ((state_.has_waiting() || state_.is_short_of_memory()) &&
        now_ms >= next_memory_reading_at_ms_) {
        next_memory_reading_at_ms_ = now_ms + memory_reading_interval_ms;
        if (const auto bytes = available_memory_bytes("", discovery_.cgroup_limits)) {
            state_.on_memory_available(*bytes);
        }
    }
    if (now_ms >= next_cpu_reading_at_ms_ && state_.is_about_to_choose_cpus()) {
        next_cpu_reading_at_ms_ = now_ms + cpu_reading_interval_ms;
        const CpuTimes before = read_cpu_times("");
        sleep_ms(cpu_reading_span_ms);
        state_.on_busy_cpus(busy_cpus(before, read_cpu_times("")));
    }
    if (state_.is_short_of_memory()) wake_by(next_memory_reading_at_ms_);
}

void Worker::report_load(const Load& load) {
    link_.send(encode_message(WorkerReport{.load = load}));
}

void Worker::carry_out_decisions() {
    state_.set_capacity(pool_.capacity());
    WorkerEffects effects = state_.decide(steady_clock_ms(), wall_clock_ms());
    for (const TaskLaunch& launch : effects.launches) unwritten_.started.push_back(launch.started);
    write_journal();
    for (TaskLaunch& launch : effects.launches) {
        Environment gpus =
            gpu_variables(discovery_.gpus, state_.settings().offer, launch.started.placement);
        Environment& variables = launch.assignment.variables;
        variables.insert(variables.end(), access_variables_.begin(), access_variables_.end());
        pool_.run(std::move(launch), state_.settings(), std::move(gpus));
    }
    for (const AttemptCommand& command : effects.commands) pool_.command(command);
    if (effects.report) link_.send(encode_message(*effects.report));
    // A launch that failed at once is news for the next turn.
    wake_by(unwritten_.empty() ? state_.next_deadline_ms() : steady_clock_ms());
}

// An alarm that rings early does no harm, so it is moved only to bring it forward.
void Worker::wake_by(std::optional<DurationMs> deadline_ms) {
    if (!deadline_ms || (alarm_.running() && alarm_at_ms_ <= *deadline_ms)) return;
    alarm_at_ms_ = *deadline_ms;
    alarm_.start(*deadline_ms - steady_clock_ms());
}

void Worker::write_journal() {
    if (unwritten_.empty()) return;
    if (!journal_ || journal_->wants_rewrite(steady_clock_ms())) return rewrite_journal();
    journal_->append(unwritten_);
    unwritten_ = {};
}

void Worker::rewrite_journal() {
    unwritten_ = {};
    if (!journal_ || store_is_gone_) return;
    WorkerReport attempts = state_.unacknowledged();
    journal_->rewrite(header_,
                      {.footprints = pool_.footprints(),
                       .started = std::move(attempts.started),
                       .ended = std::move(attempts.ended)},
                      steady_clock_ms());
}

}  // namespace drover::worker
