#include "web/http_server.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace drover::web {
namespace {

constexpr DurationMs pause_after_failed_accept_ms = 250;
constexpr DurationMs reap_interval_ms = 1000;

// Well under max_unproven_connections, so that a flood cannot push out one that is ready to be
// read.
constexpr int accepts_per_turn = 16;

void send_without_delay(int socket) {
    const int on = 1;
    ::setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

HttpError too_slow(std::string_view part, DurationMs patience_ms) {
    return {Status::request_timeout,
            format("the {} did not arrive within {} seconds", part, patience_ms / ms_per_s)};
}

void await_body(RequestReader& reader, int socket) {
    if (reader.request().header("expect") == "100-continue") {
        write_all(socket, "HTTP/1.1 100 Continue\r\n\r\n");
    }
    const DurationMs deadline_ms = steady_clock_ms() + body_patience_ms;
    while (!reader.read_body(socket)) {
        const DurationMs left_ms = deadline_ms - steady_clock_ms();
        if (left_ms <= 0) throw too_slow("body", body_patience_ms);
        pollfd readable{socket, POLLIN, 0};
        ::poll(&readable, 1, static_cast<int>(left_ms));
    }
}

// False at the end.
bool discard_input(int socket) {
    std::array<char, 64 * kibibyte> unwanted;
    const ssize_t count = ::recv(socket, unwanted.data(), unwanted.size(), MSG_DONTWAIT);
    return count > 0 || (count < 0 && errno == EAGAIN);
}

}  // namespace

HttpServer::HttpServer(EventLoop& loop, Fd listener, Handlers handlers)
    : loop_(&loop),
      handlers_(std::move(handlers)),
      listener_(std::move(listener)),
      listener_watch_(loop, listener_.get(), [this] { accept(); }),
      accept_pause_(loop, [this] { listener_watch_.set_interest(true, false); }),
      reaper_(loop, [this] { reap(); }) {}

HttpServer::~HttpServer() {
    for (const Exchange& exchange : exchanges_) ::shutdown(exchange.socket.get(), SHUT_RDWR);
}

void HttpServer::accept() {
    for (int count = 0; count < accepts_per_turn; ++count) {
        Fd socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
        if (!socket) {
            if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) return;
            // Out of descriptors, most likely.
            if (!arrivals_.empty()) {
                arrivals_.erase(arrivals_.begin());
                continue;
            }
            listener_watch_.set_interest(false, false);
            return accept_pause_.start(pause_after_failed_accept_ms);
        }
        if (arrivals_.size() == max_unproven_connections) arrivals_.erase(arrivals_.begin());
        const std::uint64_t id = next_arrival_++;
        Arrival& arrival = arrivals_[id];
        arrival.socket = std::move(socket);
        arrival.reader = std::make_unique<RequestReader>();
        arrival.watch.emplace(*loop_, arrival.socket.get(), [this, id] { on_readable(id); });
        arrival.deadline.emplace(*loop_, [this, id] { on_deadline(id); }).start(head_patience_ms);
    }
}

void HttpServer::on_readable(std::uint64_t id) {
    Arrival& arrival = arrivals_.at(id);
    const int socket = arrival.socket.get();
    if (!arrival.reader) {
        if (!discard_input(socket)) arrivals_.erase(id);
        return;
    }
    Responder responder(socket);
    try {
        if (!arrival.reader->read_head(socket)) return;
        if (handlers_.admit(arrival.reader->request(), responder)) {
            hand_over(arrival);
            arrivals_.erase(id);
            return;
        }
    } catch (const std::exception& failure) {
        responder.send_failure(failure);
    }
    // Closing with input unread would reset the connection, and the client might lose the answer.
    arrival.reader.reset();
    ::shutdown(socket, SHUT_WR);
}

void HttpServer::on_deadline(std::uint64_t id) {
    const Arrival& arrival = arrivals_.at(id);
    if (arrival.reader) {
        Responder(arrival.socket.get()).send_failure(too_slow("request", head_patience_ms));
    }
    arrivals_.erase(id);
}

void HttpServer::hand_over(Arrival& arrival) {
    reap();
    if (exchanges_.size() == max_requests_at_once) {
        fail(ErrorKind::unavailable, "{} requests are under way already", max_requests_at_once);
    }
    arrival.watch.reset();
    Exchange& exchange = exchanges_.emplace_back();
    exchange.socket = std::move(arrival.socket);
    exchange.reader = std::move(arrival.reader);
    if (!reaper_.running()) reaper_.start(reap_interval_ms);
    try {
        exchange.thread = std::jthread([this, &exchange] { serve(exchange); });
    } catch (const std::system_error& failure) {  // at the limit of processes
        Responder(exchange.socket.get()).send_failure(failure);
        exchange.is_over = true;
    }
}

void HttpServer::serve(Exchange& exchange) const {
    const int socket = exchange.socket.get();
    send_without_delay(socket);
    Responder responder(socket);
    try {
        await_body(*exchange.reader, socket);
        handlers_.serve(exchange.reader->request(), responder);
    } catch (const std::exception& failure) {
        responder.send_failure(failure);
    }
    ::shutdown(socket, SHUT_WR);
    exchange.is_over = true;
}

void HttpServer::reap() {
    exchanges_.remove_if([](const Exchange& exchange) { return exchange.is_over.load(); });
    if (!exchanges_.empty() && !reaper_.running()) reaper_.start(reap_interval_ms);
}

}  // namespace drover::web
