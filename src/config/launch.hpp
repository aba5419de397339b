// The command lines that start Drover's own daemons. They follow the protocol of base/daemon.hpp.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/state_directory.hpp"

namespace drover {

// May follow the server's command line.
inline constexpr const char* automatic_start_flag = "--automatic";  // a client needed a server
inline constexpr const char* take_over_flag = "--take-over";

inline std::vector<std::string> server_command_line(const StateDirectory& directory) {
    return {"drover", "--role=server", directory.path()};
}

inline std::vector<std::string> worker_command_line(const StateDirectory& directory) {
    return {"drover", "--role=worker", directory.path()};
}

// It is the server's child, and no daemon.
inline std::vector<std::string> notifier_command_line(const StateDirectory& directory,
                                                      std::uint64_t notified_through) {
    return {"drover", "--role=notifier", directory.path(), std::to_string(notified_through)};
}

}  // namespace drover
