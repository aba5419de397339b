#include "server/listener.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "wire/unix_socket.hpp"

namespace drover::server {
namespace {

constexpr DurationMs accept_pause_ms = 250;
constexpr int max_accepts_per_turn = 64;

}  // namespace

Listener::Listener(EventLoop& loop, StateDirectory directory, std::function<void(Fd)> on_connection)
    : loop_(&loop),
      directory_(std::move(directory)),
      on_connection_(std::move(on_connection)),
      pause_(loop, [this] { watch_->set_interest(true, false); }) {
    listen();
}

void Listener::listen() {
    Fd socket = listen_in(directory_.path(), StateDirectory::socket_name);
    watch_.reset();
    socket_ = std::move(socket);
    watch_.emplace(*loop_, socket_.get(), [this] { accept(); });
}

void Listener::listen_again_if_gone() {
    if (path_exists(directory_.file(StateDirectory::socket_name))) return;
    log_line("the socket was deleted; making it again");
    listen();
}

void Listener::accept() {
    for (int count = 0; count < max_accepts_per_turn; ++count) {
        Fd peer(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
        if (!peer) {
            if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) return;
            // Out of descriptors, most likely. The peers wait in the socket's backlog.
            log_line("cannot accept a connection: {}", system_reason(errno));
            watch_->set_interest(false, false);
            pause_.start(accept_pause_ms);
            return;
        }
        const PeerCredentials credentials = peer_credentials(peer.get());
        if (credentials.uid == ::geteuid()) {
            on_connection_(std::move(peer));
        } else {
            log_line("refused process {} of another user (uid {})", credentials.pid,
                     credentials.uid);
        }
    }
}

}  // namespace drover::server
