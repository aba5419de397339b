// Joins the worker's decisions to the world: the server, the shepherds, the journal and the clock.
#pragma once

#include <string>

#include "base/event_loop.hpp"
#include "config/state_directory.hpp"
#include "worker/discovery.hpp"
#include "worker/journal.hpp"
#include "worker/load_meter.hpp"
#include "worker/server_link.hpp"
#include "worker/shepherd_pool.hpp"
#include "worker/worker_state.hpp"

namespace drover::worker {

class Worker {
public:
    // `cgroup` is the delegated one, or empty.
    Worker(const StateDirectory& directory, std::string name, Discovery discovery,
           std::string cgroup);

    // Sweeps up after its predecessor, and then works until it has reason to leave.
    void run();

private:
    ShepherdPool::Handlers pool_handlers();
    ServerLink::Handlers link_handlers();

    void succeed_predecessor();
    void on_welcome(const Welcome& welcome);
    void on_orders(Orders orders);
    void on_signal(int signal);
    void lose_store(const std::string& reason);
    void leave(const std::string& reason);

    void take_readings();
    void report_load(const Load& load);
    void carry_out_decisions();
    void wake_by(std::optional<DurationMs> deadline_ms);
    void write_journal();
    void rewrite_journal();

    std::string name_;
    Discovery discovery_;
    WorkerState state_;

    std::string journal_path_;
    Journal journal_;
    JournalHeader header_;
    JournalEntry unwritten_;

    EventLoop loop_;
    SignalWatch signals_;
    ShepherdPool pool_;
    ServerLink link_;
    LoadMeter load_meter_{loop_, [this] { return pool_.pids(); },
                          [this](const Load& load) { report_load(load); }};
    Timer alarm_;
    DurationMs alarm_at_ms_ = 0;

    DurationMs next_memory_reading_at_ms_ = 0;
    DurationMs next_cpu_reading_at_ms_ = 0;
    bool has_been_welcomed_ = false;
    bool leaving_ = false;
    bool store_is_gone_ = false;
};

}  // namespace drover::worker
