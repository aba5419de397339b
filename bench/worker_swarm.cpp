// Workers that speak the real protocol to a running server, and end each task as soon as they get
// it. Prints a line once all have joined, and runs until the server goes.
//
// Usage: worker_swarm STATE_DIRECTORY WORKERS SLOTS
#include <cstdio>
#include <deque>
#include <string>

#include "base/clock.hpp"
#include "base/codec.hpp"
#include "config/state_directory.hpp"
#include "model/limits.hpp"
#include "wire/connection.hpp"
#include "wire/greeting.hpp"
#include "wire/unix_socket.hpp"

namespace {

using namespace drover;

// What a real worker reports of an empty task, so that records have their usual size.
constexpr Usage usual_usage{.wall_us = 600,
                            .user_us = 300,
                            .system_us = 200,
                            .peak_memory_bytes = 300 * kibibyte,
                            .minor_faults = 70,
                            .voluntary_switches = 1};

struct Counts {
    std::size_t joined = 0;
    std::size_t gone = 0;
};

class PretendWorker {
public:
    PretendWorker(EventLoop& loop, const std::string& directory, const std::string& name,
                  std::uint32_t slots, Counts& counts)
        : hello_{.name = name,
                 .incarnation = name,
                 .machine = {.host = name, .hardware = {slots, slots * gibibyte}}},
          counts_(&counts),
          connection_(loop, connect_in(directory, StateDirectory::socket_name), max_frame_bytes,
                      {[this](std::string_view frame) { on_frame(frame); },
                       [this](const std::string&) { ++counts_->gone; }}) {
        connection_.send(encode(Greeting{protocol_version, PeerKind::worker}));
    }

private:
    void on_frame(std::string_view frame) {
        if (!std::exchange(is_welcome_, true)) return connection_.send(encode_message(hello_));
        const auto orders = std::get<Orders>(decode<MessageToWorker>(frame));
        if (orders.settings && !std::exchange(has_joined_, true)) ++counts_->joined;
        WorkerReport report;
        const TimeMs now = wall_clock_ms();
        for (const Assignment& given : orders.assignments) {
            report.started.push_back({given.id, now, {.cpus = given.request.cpus}});
            report.ended.push_back({given.id, {{.exit_code = 0}, now, usual_usage}});
        }
        if (!report.ended.empty()) connection_.send(encode_message(report));
    }

    WorkerHello hello_;
    Counts* counts_;
    bool is_welcome_ = false;
    bool has_joined_ = false;
    Connection connection_;
};

}  // namespace

int main(int argc, char** argv) {
    if (argc != 4) return 2;
    const std::size_t count = std::stoul(argv[2]);
    EventLoop loop;
    Counts counts;
    std::deque<PretendWorker> workers;
    while (workers.size() < count && counts.gone == 0) {
        workers.emplace_back(loop, argv[1], "node" + std::to_string(workers.size()),
                             std::stoul(argv[3]), counts);
        while (counts.joined + counts.gone < workers.size()) loop.run_once();
    }
    std::printf("%zu joined\n", counts.joined);
    std::fflush(stdout);
    while (counts.gone == 0) loop.run_once();
}
