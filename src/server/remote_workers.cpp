// What workers on other machines need of the server: an end to waiting for them, and a go-between
// for clients that read their files.
#include <algorithm>

#include "base/clock.hpp"
#include "base/codec.hpp"
#include "base/log.hpp"
#include "core/workers.hpp"
#include "model/limits.hpp"
#include "model/units.hpp"
#include "server/server.hpp"

namespace drover::server {
namespace {

constexpr DurationMs file_answer_patience_ms = 15'000;

}  // namespace

void Server::listen_on_network() {
    network_.listen_for_engines();
}

void Server::handle(PeerId id, const ListenRequest& request) {
    network_.listen_as_asked(request.address);
    ledger_.say(id, encode_message(Done{}));
}

void Server::handle(PeerId id, const StopWorkersRequest& request) {
    core::World& world = ledger_.world();
    for (const WorkerId worker : request.workers) {
        const auto found = world.workers.find(worker);
        if (found == world.workers.end()) {
            fail(ErrorKind::not_found, "there is no worker {}", worker);
        }
        if (!found->second.record.machine.allocation.empty() || is_own_worker(found->second)) {
            refuse("worker {} was not started by hand, so another would take its place", worker);
        }
        if (request.are_gone && found->second.connected) {
            refuse("worker {} is connected, so it is not gone", worker);
        }
    }
    for (const WorkerId worker : request.workers) {
        if (!request.are_gone) {
            core::dismiss_worker(world, worker);
        } else if (world.workers.contains(worker)) {
            write_off(worker, "was declared gone with `drover worker stop --gone`");
        }
    }
    ledger_.say(id, encode_message(Done{}));
}

bool Server::is_own_worker(const core::Worker& worker) const {
    if (!worker.record.is_local) return false;
    const auto peer = ledger_.peer_of(worker.record.id);
    return peer ? !peers_.at(*peer).is_remote : worker.record.name == local_worker_role();
}

bool Server::has_remote_workers() {
    return std::ranges::any_of(ledger_.world().workers, [](const auto& entry) {
        return entry.second.connected && !entry.second.record.is_local;
    });
}

void Server::configure_remote_workers() {
    core::World& world = ledger_.world();
    for (const auto& [id, worker] : world.workers) {
        if (worker.record.is_local) continue;
        core::configure_worker(
            world, id, remote_worker_settings(settings_.get(), worker.record.machine), false);
    }
    silence_timer_.start(0);
}

void Server::write_off_silent_workers() {
    const auto [overdue, next_in_ms] = silence_.review(ledger_.world(), steady_clock_ms());
    if (next_in_ms) silence_timer_.start(*next_in_ms);
    for (const auto& [id, silence_ms] : overdue) {
        write_off(id, format("was out of reach for {}", format_duration(silence_ms)));
    }
}

void Server::write_off(WorkerId worker, std::string_view what_it_did) {
    const std::string host = ledger_.world().workers.at(worker).record.machine.host;
    log_line("worker {} on {} {}", worker, host, what_it_did);
    core::write_off_worker(ledger_.world(), worker,
                           format("The task's worker on {} {}.", host, what_it_did));
}

void Server::handle(PeerId id, ReadFileRequest request) {
    if (request.query.path.size() + request.query.last_bytes.size() > 2 * max_path_bytes) {
        refuse("the path is too long");
    }
    const auto worker = ledger_.peer_of(request.worker);
    if (!worker || !peers_.at(*worker).answers_file_questions) {
        return deliver(id, encode_message(FilePiece{}));
    }
    const std::uint64_t ticket = next_file_ticket_++;
    OpenQuestion& question = file_questions_[ticket];
    question.client = id;
    question.worker = *worker;
    question.deadline.emplace(loop_, [this, ticket] { answer_file_question(ticket, {}); });
    question.deadline->start(file_answer_patience_ms);
    deliver(*worker, encode_message(FileQuestion{ticket, std::move(request.query)}));
}

void Server::on_worker_message(PeerId /*id*/, const FileAnswer& answer) {
    answer_file_question(answer.ticket, answer.piece);
}

void Server::answer_file_question(std::uint64_t ticket, const FilePiece& piece) {
    if (const auto question = file_questions_.extract(ticket)) {
        deliver(question.mapped().client, encode_message(piece));
    }
}

void Server::give_up_file_questions(PeerId worker) {
    for (auto& [ticket, question] : file_questions_) {
        if (question.worker == worker) question.deadline->start(0);
    }
}

}  // namespace drover::server
