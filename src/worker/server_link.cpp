#include "worker/server_link.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "base/codec.hpp"
#include "base/daemon.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "config/launch.hpp"
#include "config/ownership.hpp"
#include "config/settings.hpp"
#include "model/limits.hpp"
#include "wire/unix_socket.hpp"

namespace drover::worker {
namespace {

constexpr DurationMs first_reconnect_delay_ms = 5;
constexpr DurationMs max_reconnect_delay_ms = 400;

// The wait doubles with each restart that no orders follow. Past the limit it stays as it is, and
// the server counts as away, so that a worker with nothing to do leaves.
constexpr DurationMs first_restart_delay_ms = 200;
constexpr int max_failed_restarts = 8;

// Where it is off, a service manager restarts the server, and must not find another in its place.
bool allows_self_starting(const StateDirectory& directory) {
    return load_settings(directory).auto_start;
}

}  // namespace

ServerLink::ServerLink(EventLoop& loop, StateDirectory directory, Handlers handlers)
    : loop_(&loop),
      directory_(std::move(directory)),
      handlers_(std::move(handlers)),
      retry_(loop, [this] { try_to_connect(); }),
      retry_delay_ms_(first_reconnect_delay_ms) {
    retry_.start(0);
}

void ServerLink::send(std::string_view payload) {
    if (connection_ && welcomed_) connection_->send(payload);
}

void ServerLink::close() {
    connection_.reset();
    retry_.stop();
}

void ServerLink::try_to_connect() {
    try {
        if (connect()) return;
        // Only a clear "no": a file server's hiccup must not cost the running tasks.
        if (!path_exists(directory_.file(StateDirectory::store_name)) && errno == ENOENT) {
            return handlers_.on_store_gone();
        }
        revive_server();
    } catch (const Error& error) {
        if (!std::exchange(server_is_away_, true)) log_line("{}", error.what());
    }
    retry_later();
}

bool ServerLink::connect() {
    Fd socket = connect_in(directory_.path(), StateDirectory::socket_name);
    if (!socket) return false;
    welcomed_ = server_is_away_ = false;
    connection_.emplace(
        *loop_, std::move(socket), max_frame_bytes,
        Connection::Handlers{[this](std::string_view frame) { on_frame(frame); },
                             [this](const std::string& reason) { on_close(reason); }});
    connection_->send(encode(Greeting{protocol_version, PeerKind::worker}));
    return true;
}

void ServerLink::revive_server() {
    const RoleStatus status = read_role(directory_, server_role).status;
    server_is_away_ = status == RoleStatus::vacant || status == RoleStatus::held_elsewhere ||
                      failed_restarts_ == max_failed_restarts;
    const DurationMs now_ms = steady_clock_ms();
    if (status != RoleStatus::abandoned || !may_restart_ || now_ms < next_restart_at_ms_) return;
    next_restart_at_ms_ = now_ms + (first_restart_delay_ms << failed_restarts_);
    failed_restarts_ = std::min(failed_restarts_ + 1, max_failed_restarts);
    retry_delay_ms_ = first_reconnect_delay_ms;
    if (!allows_self_starting(directory_)) return;
    log_line("the server died; starting another");
    start_daemon_without_waiting(executable_path(), server_command_line(directory_));
}

void ServerLink::retry_later() {
    retry_.start(retry_delay_ms_);
    retry_delay_ms_ = std::min(2 * retry_delay_ms_, max_reconnect_delay_ms);
}

void ServerLink::on_frame(std::string_view frame) {
    if (welcomed_) {
        handlers_.on_orders(std::get<Orders>(decode<MessageToWorker>(frame)));
        // Only now has the server shown that it can get through this worker's hello.
        retry_delay_ms_ = first_reconnect_delay_ms;
        failed_restarts_ = 0;
        next_restart_at_ms_ = 0;
        return;
    }
    const auto reply = decode<GreetingReply>(frame);
    if (const auto* const failure = std::get_if<Failure>(&reply)) {
        server_is_away_ = failure->kind != ErrorKind::unavailable;
        return on_close(failure->message);
    }
    welcomed_ = true;
    handlers_.on_welcome(std::get<Welcome>(reply));
}

void ServerLink::on_close(const std::string& reason) {
    log_line("the connection to the server closed{}{}", reason.empty() ? "" : ": ", reason);
    connection_.reset();
    handlers_.on_lost();
    retry_later();
}

}  // namespace drover::worker
