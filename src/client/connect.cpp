// Finding the server, or starting it.
#include <algorithm>

#include "base/clock.hpp"
#include "base/codec.hpp"
#include "base/daemon.hpp"
#include "base/files.hpp"
#include "client/client.hpp"
#include "config/launch.hpp"
#include "config/ownership.hpp"
#include "config/settings.hpp"
#include "wire/unix_socket.hpp"

namespace drover {
namespace {

constexpr DurationMs connect_patience_ms = 60'000;
constexpr DurationMs first_connect_pause_ms = 2;
constexpr DurationMs max_connect_pause_ms = 500;

}  // namespace

std::optional<Channel> Client::try_to_connect() {
    Fd socket = connect_in(directory().path(), StateDirectory::socket_name);
    if (!socket) return std::nullopt;
    Channel channel(std::move(socket));
    if (!channel.send(encode(Greeting{protocol_version, PeerKind::client}))) return std::nullopt;
    const auto frame = channel.receive(options_.interrupt);
    if (!frame) return std::nullopt;
    const auto reply = decode<GreetingReply>(*frame);
    if (const auto* failure = std::get_if<Failure>(&reply))
        throw Error(failure->kind, failure->message);
    const std::string& uuid = std::get<Welcome>(reply).store_uuid;
    if (!store_uuid_.empty() && uuid != store_uuid_) {
        fail(ErrorKind::unavailable, "the store in {} has been replaced, and its jobs are gone",
             directory().path());
    }
    store_uuid_ = uuid;
    return channel;
}

// False if one may come by other means; throws if none will.
bool Client::may_start_server_now(bool endless_patience) {
    const bool has_connected = !store_uuid_.empty();
    if (has_connected && !path_exists(directory().file(StateDirectory::store_name))) {
        fail(ErrorKind::unavailable, "the store in {} has been deleted", directory().path());
    }
    const RoleStatus role = read_role(directory(), server_role).status;
    if (role == RoleStatus::held_here) return false;
    if (!options_.may_start_server) {
        fail(ErrorKind::unavailable, "no server is running for {}", directory().path());
    }
    const bool was_stopped = role == RoleStatus::vacant;
    if (was_stopped && has_connected && !options_.restarts_stopped_server) {
        if (endless_patience && options_.on_server_stopped)
            std::exchange(options_.on_server_stopped, {})();
        return false;
    }
    // Started from inside a job, it would end with that job.
    if (directory().runs_this_job()) return false;
    if (load_settings(directory()).auto_start) return true;
    if (was_stopped && !has_connected) {
        fail(ErrorKind::unavailable,
             "no server is running, and auto_start is off in config.toml; start one with `drover "
             "server start` or `systemctl --user start drover`");
    }
    return false;
}

Channel Client::open_channel(bool endless_patience) {
    const DurationMs deadline = steady_clock_ms() + connect_patience_ms;
    for (DurationMs pause = first_connect_pause_ms;;
         pause = std::min(2 * pause, max_connect_pause_ms)) {
        if (auto channel = try_to_connect()) return std::move(*channel);
        if (may_start_server_now(endless_patience)) {
            std::vector<std::string> command_line = server_command_line(directory());
            command_line.emplace_back(automatic_start_flag);
            start_daemon(options_.executable.empty() ? executable_path() : options_.executable,
                         command_line);
            if (auto channel = try_to_connect()) return std::move(*channel);
        }
        if (!endless_patience && steady_clock_ms() > deadline) {
            fail(ErrorKind::unavailable,
                 "no server has answered for a minute; see {}, or run `drover server start`",
                 directory().file("server.log"));
        }
        pause_ms(pause, options_.interrupt);
    }
}

}  // namespace drover
