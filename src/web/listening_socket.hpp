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

// On HOST:PORT. Without one, on loopback: at the usual port or, if that is taken, at any.
ListeningSocket listen_for_http(const std::optional<std::string>& address);

}  // namespace drover::web
