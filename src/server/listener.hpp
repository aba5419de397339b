// The server's Unix socket. Only its own user gets through.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/event_loop.hpp"
#include "config/state_directory.hpp"

namespace drover::server {

class Listener {
public:
    Listener(EventLoop& loop, StateDirectory directory, std::function<void(Fd)> on_connection);

    // For when somebody has deleted the socket.
    void listen_again_if_gone();

private:
    void listen();
    void accept();

    EventLoop* loop_;
    StateDirectory directory_;
    std::function<void(Fd)> on_connection_;
    Fd socket_;
    std::optional<Watch> watch_;
    Timer pause_;
};

}  // namespace drover::server
