#include "base/host_port.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover {

HostPort parse_host_port(std::string_view text) {
    const std::size_t colon = text.rfind(':');
    std::string_view host = text.substr(0, colon);
    const bool is_bracketed = host.size() > 2 && host.starts_with('[') && host.ends_with(']');
    if (is_bracketed) host = host.substr(1, host.size() - 2);
    const bool is_host = std::all_of(host.begin(), host.end(), [&](char letter) {
        return letter > ' ' && letter <= '~' && letter != '/' && letter != '[' && letter != ']' &&
               (is_bracketed || letter != ':');
    });
    const auto port = colon == std::string_view::npos
                          ? std::nullopt
                          : parse_number<std::uint16_t>(text.substr(colon + 1));
    if (!is_host || !port) {
        refuse("{} is not HOST:PORT, as in 127.0.0.1:4000, login1:0 for any port, or [::1]:4000",
               in_quotes(text));
    }
    return {std::string(host), *port};
}

HostPort parse_host_and_any_port(std::string_view text) {
    const bool has_port = text.find(':') != std::string_view::npos && !text.ends_with(']');
    return has_port ? parse_host_port(text) : parse_host_port(format("{}:0", text));
}

std::string format_host_port(const HostPort& address) {
    if (address.host.find(':') == std::string::npos) {
        return format("{}:{}", address.host, address.port);
    }
    return format("[{}]:{}", address.host, address.port);
}

}  // namespace drover
