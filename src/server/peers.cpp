// Connections: their greeting, their end, and what workers say on them.
#include "base/codec.hpp"
#include "base/log.hpp"
#include "base/process_limits.hpp"
#include "core/workers.hpp"
#include "model/limits.hpp"
#include "server/server.hpp"
#include "wire/tcp.hpp"
#include "wire/unix_socket.hpp"

#include <unistd.h>

#include <algorithm>

namespace drover::server {
namespace {

constexpr DurationMs greeting_patience_ms = 30'000;

}  // namespace

void Server::add_local_peer(Fd socket) {
    std::string name = format("process {}", peer_credentials(socket.get()).pid);
    add_peer(std::move(socket), std::move(name), false);
}

void Server::add_peer(Transport transport, std::string name, bool is_remote) {
    make_room_for_peer();
    const PeerId id = next_peer_id_++;
    Peer& peer = peers_[id];
    peer.name = std::move(name);
    peer.is_remote = is_remote;
    peer.connection = std::make_unique<Connection>(
        loop_, std::move(transport), max_greeting_bytes,
        Connection::Handlers{[this, id](std::string_view frame) { on_frame(id, frame); },
                             [this, id](const std::string& reason) { drop_peer(id, reason); }});
    peer.greeting_deadline.emplace(loop_, [this, id] { drop_peer(id, "it said nothing"); });
    peer.greeting_deadline->start(greeting_patience_ms);
}

// Clients that wait could otherwise take every descriptor, and shut out the worker that they wait
// for. One that is dropped connects again by itself, so they take turns.
void Server::make_room_for_peer() {
    static const std::size_t max_peers = spare_descriptor_count();
    if (peers_.size() < max_peers) return;
    if (!std::exchange(has_been_crowded_, true)) {
        log_line("ulimit -n allows only {} connections, so clients take turns", max_peers);
    }
    auto oldest = std::ranges::find_if(peers_, [](const auto& entry) {
        return entry.second.awaits_answer && !entry.second.request_writes;
    });
    if (oldest == peers_.end()) {
        oldest =
            std::ranges::find_if(peers_, [](const auto& entry) { return !entry.second.worker; });
    }
    if (oldest != peers_.end()) drop_peer(oldest->first, "");
}

void Server::drop_peer(PeerId id, const std::string& reason) {
    const auto entry = peers_.extract(id);
    const Peer& peer = entry.mapped();
    if (!reason.empty()) log_line("dropped {}: {}", peer.name, reason);
    waits_.remove(id);
    if (peer.stream) leave_stream(*peer.stream);
    session_waits_.remove(id);
    event_waits_.remove(id);
    if (peer.kind == PeerKind::client) --client_count_;
    if (!peer.worker) return;
    log_line("worker {} has left", *peer.worker);
    ledger_.disconnect_worker(*peer.worker);
    give_up_file_questions(id);
    peer.is_remote ? silence_timer_.start(0) : launcher_.on_left();
}

void Server::deliver(PeerId id, const std::string& message) {
    const auto found = peers_.find(id);
    if (found == peers_.end()) return;
    found->second.awaits_answer = false;
    found->second.connection->send(message);
}

void Server::on_frame(PeerId id, std::string_view frame) {
    const auto kind = peers_.at(id).kind;
    if (!kind) return on_greeting(id, decode<Greeting>(frame));
    if (const auto& stream = peers_.at(id).stream) return relay_stream_frame(*stream, frame);
    if (kind == PeerKind::client) return on_request(id, frame);
    std::visit([&](const auto& message) { on_worker_message(id, message); },
               decode<WorkerMessage>(frame));
}

void Server::on_greeting(PeerId id, const Greeting& greeting) {
    if (greeting.protocol == 0) fail(ErrorKind::malformed, "no greeting");
    if (greeting.protocol > protocol_version) {
        deliver(id,
                encode_message(Failure{ErrorKind::unavailable,
                                       "the server is from an older Drover; end it with SIGTERM, "
                                       "which leaves its jobs running, and try again"}));
        return drop_peer(id, "it speaks a newer protocol");
    }
    Peer& peer = peers_.at(id);
    peer.kind = greeting.peer;
    peer.answers_file_questions = greeting.answers_file_questions;
    peer.greeting_deadline.reset();
    peer.connection->set_max_frame_bytes(max_frame_bytes);
    if (peer.kind == PeerKind::client) ++client_count_;
    deliver(id, encode_message(Welcome{protocol_version, ledger_.store().uuid(), ::getpid()}));
}

void Server::on_worker_message(PeerId id, const WorkerHello& hello) {
    if (peers_.at(id).worker) fail(ErrorKind::malformed, "a second hello");
    core::World& world = ledger_.world();
    const WorkerId worker = ledger_.connect_worker(id, hello, [this](PeerId earlier) {
        drop_peer(earlier, "a new connection has taken its place");
    });
    Peer& peer = peers_.at(id);
    peer.worker = worker;
    silence_.on_joined(worker);
    log_line("worker {} (process {} on {}) has joined", worker, hello.pid, hello.machine.host);
    if (is_own_worker(world.workers.at(worker))) {
        core::configure_worker(world, worker, own_worker_settings(hello.machine), true);
        launcher_.on_joined();
        first_worker_deadline_.stop();
        return;
    }
    // The local worker of the server's last host only finishes what it has.
    core::configure_worker(
        world, worker,
        hello.is_local ? WorkerSettings{} : remote_worker_settings(settings_.get(), hello.machine),
        true);
    if (const auto silence_ms = hello.machine.max_silence_ms) {
        tune_connection(peer.connection->descriptor(), std::min(*silence_ms, cut_patience_ms));
    }
}

void Server::on_worker_message(PeerId id, Heartbeat heartbeat) {
    deliver(id, encode_message(heartbeat));
}

void Server::on_worker_message(PeerId id, const WorkerReport& report) {
    const auto worker = peers_.at(id).worker;
    if (!worker) fail(ErrorKind::malformed, "a report before its hello");
    core::worker_reported(ledger_.world(), *worker, report);
}

}  // namespace drover::server
