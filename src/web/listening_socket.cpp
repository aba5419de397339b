#include "web/listening_socket.hpp"

#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <memory>

#include "base/error.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

namespace drover::web {
namespace {

void describe_bound_address(ListeningSocket& listening) {
    sockaddr_storage storage{};
    auto* const address = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof storage;
    std::array<char, NI_MAXHOST> host{};
    std::array<char, NI_MAXSERV> port{};
    if (::getsockname(listening.socket.get(), address, &size) != 0 ||
        ::getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                      NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
        fail_system("cannot tell the address of a socket");
    }
    const std::string_view numeric = host.data();
    listening.port = parse_number<std::uint16_t>(port.data()).value_or(0);
    listening.is_loopback = numeric.starts_with("127.") || numeric == "::1";
    if (numeric == "0.0.0.0" || numeric == "::") listening.host = host_name();
}

ListeningSocket listen_at(const std::string& host, std::uint16_t port) {
    const bool has_brackets = host.starts_with('[') && host.ends_with(']');
    const std::string name = has_brackets ? host.substr(1, host.size() - 2) : host;
    const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    const int error = ::getaddrinfo(name.c_str(), std::to_string(port).c_str(), &hints, &found);
    if (error != 0) {
        refuse("cannot find the host {}: {}", in_quotes(host), ::gai_strerror(error));
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
    ListeningSocket listening{
        Fd(::socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)), host};
    const int socket = listening.socket.get();
    const int on = 1;
    if (socket < 0 || ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        ::bind(socket, found->ai_addr, found->ai_addrlen) != 0 ||
        ::listen(socket, SOMAXCONN) != 0) {
        fail_system("cannot listen on {}:{}", host, port);
    }
    describe_bound_address(listening);
    return listening;
}

}  // namespace

ListeningSocket listen_for_http(const std::optional<std::string>& address) {
    if (!address) return listen_at("127.0.0.1", 0);
    const std::size_t colon = address->rfind(':');
    const auto port = parse_number<std::uint16_t>(std::string_view(*address).substr(colon + 1));
    if (colon == 0 || colon == std::string::npos || !port) {
        refuse("--listen takes HOST:PORT, such as 127.0.0.1:9000, not {}", in_quotes(*address));
    }
    return listen_at(address->substr(0, colon), *port);
}

}  // namespace drover::web
