// The local worker's connection to its server. It reconnects, and restarts a server that crashed.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "base/event_loop.hpp"
#include "config/state_directory.hpp"
#include "wire/connection.hpp"
#include "wire/greeting.hpp"

namespace drover::worker {

class ServerLink {
public:
    struct Handlers {
        std::function<void(const Welcome&)> on_welcome;
        std::function<void(Orders)> on_orders;
        std::function<void()> on_lost;
        std::function<void()> on_store_gone;  // the link makes no further try
    };

    // The first try is made from the loop.
    ServerLink(EventLoop& loop, StateDirectory directory, Handlers handlers);

    // Dropped if there is no connection.
    void send(std::string_view payload);

    void stop_restarting() { may_restart_ = false; }
    void close();

    // It was stopped on purpose, is on another host, refuses this worker or will not start.
    [[nodiscard]] bool server_is_away() const { return server_is_away_; }

private:
    void try_to_connect();
    bool connect();
    void revive_server();
    void retry_later();
    void on_frame(std::string_view frame);
    void on_close(const std::string& reason);

    EventLoop* loop_;
    StateDirectory directory_;
    Handlers handlers_;
    std::optional<Connection> connection_;
    bool welcomed_ = false;
    Timer retry_;
    DurationMs retry_delay_ms_;
    bool server_is_away_ = false;
    bool may_restart_ = true;
    int failed_restarts_ = 0;
    DurationMs next_restart_at_ms_ = 0;
};

}  // namespace drover::worker
