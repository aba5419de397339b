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

namespace drover::worker {
namespace {

// Readings are taken only when a task is about to start, and then no more often than this.
constexpr DurationMs memory_reading_interval_ms = 250;
constexpr DurationMs cpu_reading_interval_ms = 5000;

// Three of the ticks in which /proc/stat counts.
constexpr DurationMs cpu_reading_span_ms = 30;

}  // namespace

Worker::Worker(const StateDirectory& directory, std::string name, Discovery discovery,
               std::string cgroup)
    : name_(std::move(name)),
      discovery_(std::move(discovery)),
      state_(discovery_.cpus, discovery_.machine.hardware),
      journal_path_(directory.file(name_ + ".journal")),
      journal_(journal_path_),
      signals_(loop_, {SIGCHLD, SIGTERM, SIGINT, SIGHUP},
               [this](int signal) { on_signal(signal); }),
      pool_(loop_, {directory.path(), std::move(cgroup), server_command_line(directory)},
            pool_handlers()),
      link_(loop_, directory, link_handlers()),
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
            .on_ended =
                [this](AttemptEnded ended) {
                    unwritten_.ended.push_back(ended);
                    state_.on_ended(std::move(ended));
                },
            .on_memory_in_use =
                [this](AttemptId id, std::uint64_t bytes) { state_.on_memory_in_use(id, bytes); }};
}

ServerLink::Handlers Worker::link_handlers() {
    return {.on_welcome = [this](const Welcome& welcome) { on_welcome(welcome); },
            .on_orders = [this](Orders orders) { on_orders(std::move(orders)); },
            .on_lost = [this] { state_.on_disconnected(); },
            .on_store_gone = [this] { lose_store("The store was deleted."); }};
}

void Worker::run() {
    succeed_predecessor();
    while (!leaving_ || !pool_.empty()) {
        loop_.run_once();
        take_readings();
        carry_out_decisions();
        load_meter_.follow(!pool_.empty());
        if (link_.server_is_away() && !state_.has_running()) leave("The server has stopped.");
    }
    // Whatever the server has not heard by now, the next worker tells it.
    if (store_is_gone_) return journal_.remove();
    rewrite_journal();
    journal_.sync();
}

void Worker::succeed_predecessor() {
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

void Worker::on_welcome(const Welcome& welcome) {
    if (welcome.store_uuid != header_.store_uuid) {
        if (has_been_welcomed_) return lose_store("The store was replaced.");
        // What was inherited has ids that mean other attempts in this store.
        state_ = WorkerState(discovery_.cpus, discovery_.machine.hardware);
        if (leaving_) state_.stop_starting();
        header_.store_uuid = welcome.store_uuid;
        header_.incarnation = random_token();
        rewrite_journal();
    }
    has_been_welcomed_ = true;
    log_line("connected to server {}", welcome.pid);
    link_.send(encode_message(WorkerHello{name_, header_.incarnation, true, ::getpid(),
                                          discovery_.machine, state_.on_connected()}));
}

void Worker::on_orders(Orders orders) {
    unwritten_.acknowledged.insert(unwritten_.acknowledged.end(), orders.acknowledged.begin(),
                                   orders.acknowledged.end());
    if (orders.settings) next_memory_reading_at_ms_ = 0;
    const bool told_to_leave = orders.leave;
    state_.on_orders(std::move(orders), steady_clock_ms());
    if (told_to_leave) {
        // A cancel that came with the order goes first, so that it decides the verdict.
        carry_out_decisions();
        leave("The task's worker was told to stop.");
    }
}

void Worker::on_signal(int signal) {
    if (signal == SIGCHLD) return pool_.reap();
    leave(format("The task's worker got {}.", signal_name(signal)));
}

void Worker::lose_store(const std::string& reason) {
    store_is_gone_ = true;
    link_.close();
    state_.on_disconnected();
    leave(reason);
}

void Worker::leave(const std::string& reason) {
    if (std::exchange(leaving_, true)) return;
    log_line("leaving: {}", reason);
    state_.stop_starting();
    link_.stop_restarting();
    pool_.shut_down(reason);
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
    WorkerEffects effects = state_.decide(steady_clock_ms(), wall_clock_ms());
    for (const TaskLaunch& launch : effects.launches) unwritten_.started.push_back(launch.started);
    write_journal();
    for (TaskLaunch& launch : effects.launches) {
        Environment gpus =
            gpu_variables(discovery_.gpus, state_.settings().offer, launch.started.placement);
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
    if (journal_.wants_rewrite(steady_clock_ms())) return rewrite_journal();
    journal_.append(unwritten_);
    unwritten_ = {};
}

void Worker::rewrite_journal() {
    unwritten_ = {};
    if (store_is_gone_) return;
    WorkerReport attempts = state_.unacknowledged();
    journal_.rewrite(header_,
                     {.footprints = pool_.footprints(),
                      .started = std::move(attempts.started),
                      .ended = std::move(attempts.ended)},
                     steady_clock_ms());
}

}  // namespace drover::worker
