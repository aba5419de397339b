#include "server/local_worker.hpp"

#include <algorithm>

#include "base/daemon.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
#include "base/process.hpp"
#include "config/launch.hpp"

namespace drover::server {
namespace {

constexpr DurationMs first_launch_pause_ms = 50;
constexpr DurationMs launch_pause_step_ms = 1000;
constexpr DurationMs max_launch_pause_ms = 30'000;
constexpr int launches_before_complaint = 3;

}  // namespace

LocalWorkerLauncher::LocalWorkerLauncher(EventLoop& loop, StateDirectory directory)
    : directory_(std::move(directory)), timer_(loop, [this] { launch(); }) {
    timer_.start(0);
}

void LocalWorkerLauncher::on_joined() {
    launches_ = 0;
    timer_.stop();
}

void LocalWorkerLauncher::on_left() {
    if (!timer_.running()) timer_.start(first_launch_pause_ms);
}

void LocalWorkerLauncher::launch() {
    ++launches_;
    timer_.start(std::min(launch_pause_step_ms * launches_, max_launch_pause_ms));
    try {
        // If one is alive already, the newcomer leaves at once.
        start_daemon_without_waiting(executable_path(), worker_command_line(directory_));
    } catch (const Error& error) {
        log_line("cannot start the local worker: {}", error.what());
    }
}

std::optional<std::string> LocalWorkerLauncher::problem() const {
    if (launches_ < launches_before_complaint) return std::nullopt;
    return format("the local worker does not connect; see {}", directory_.file("worker.log"));
}

}  // namespace drover::server
