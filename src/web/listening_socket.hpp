#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/fd.hpp"

namespace drover::web {

struct ListeningSocket {
    Fd socket;         // does not block
    std::string host;  // as a URL would have it
    std::uint16_t port = 0;
    bool is_loopback = true;
};

// On HOST:PORT. Without one, on any free port of loopback: at a usual one, another user could wait
// for the browser first, and leave a service worker in it.
ListeningSocket listen_for_http(const std::optional<std::string>& address);

}  // namespace drover::web
