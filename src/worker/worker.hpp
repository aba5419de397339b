// Joins the worker's decisions to the world: the server, the shepherds, the journal and the clock.
#pragma once

#include <deque>
#include <optional>
#include <string>

#include "base/event_loop.hpp"
#include "config/state_directory.hpp"
#include "worker/discovery.hpp"
#include "worker/file_service.hpp"
#include "worker/journal.hpp"
#include "worker/load_meter.hpp"
#include "worker/posting.hpp"
#include "worker/server_link.hpp"
#include "worker/shepherd_pool.hpp"
#include "worker/worker_state.hpp"

namespace drover::worker {

class Worker {
public:
    // `cgroup` is the delegated one, or empty. Without a posting it is the local worker.
    Worker(const StateDirectory& directory, std::string name, Discovery discovery,
           std::string cgroup, std::optional<Posting> posting = {});

    // Sweeps up after its predecessor, and then works until it has reason to leave. Throws Error if
    // it has a posting and never reaches its server.
    void run();

private:
    ShepherdPool::Handlers pool_handlers();
    [[nodiscard]] ServerLink::Route route(const StateDirectory& directory) const;
    ServerLink::Handlers link_handlers();

    void succeed_predecessor();
    [[nodiscard]] WorkerHello hello(WorkerReport report) const;
    void on_welcome(const Welcome& welcome);
    void on_orders(Orders orders);
    void on_attempt_over(AttemptEnded ended);
    void record_end(AttemptEnded ended);
    void release_held_ends();
    void on_signal(int signal);
    void lose_store(const std::string& reason);
    void review_stay();
    void check_first_contact();
    void leave(const Leave& how);
    bool has_left();

    void take_readings();
    void report_load(const Load& load);
    void carry_out_decisions();
    void wake_by(std::optional<DurationMs> deadline_ms);
    void write_journal();
    void rewrite_journal();

    std::string name_;
    Discovery discovery_;
    std::optional<Posting> posting_;
    Environment access_variables_;
    WorkerState state_;

    // Only the local worker has a successor to keep one for.
    std::string journal_path_;
    std::optional<Journal> journal_;
    JournalHeader header_;
    JournalEntry unwritten_;

    EventLoop loop_;
    SignalWatch signals_;
    ShepherdPool pool_;
    ServerLink link_;
    FileService files_;
    LoadMeter load_meter_{loop_, [this] { return pool_.pids(); },
                          [this](const Load& load) { report_load(load); }};
    Timer alarm_;
    DurationMs alarm_at_ms_ = 0;

    DurationMs next_memory_reading_at_ms_ = 0;
    DurationMs next_cpu_reading_at_ms_ = 0;
    bool has_been_welcomed_ = false;
    std::deque<std::pair<DurationMs, AttemptEnded>> held_ends_;  // each until a time
    std::optional<Leave> leaving_;
    std::optional<DurationMs> farewell_ends_at_ms_;
    bool was_signalled_ = false;
    bool store_is_gone_ = false;
};

}  // namespace drover::worker
