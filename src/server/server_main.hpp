#pragma once

#include "config/state_directory.hpp"

namespace drover {

struct ServerOptions {
    // Started by a client that merely needed one, whose CPU affinity is then not meant for it.
    bool automatic = false;
    bool take_over = false;
};

// Detaches, as base/daemon.hpp describes. If a server is running already, it reports ready and
// exits.
int run_server_daemon(const StateDirectory& directory, const ServerOptions& options);

// Logs to standard error, and never leaves for being idle.
void run_server_in_foreground(const StateDirectory& directory, const ServerOptions& options);

}  // namespace drover
