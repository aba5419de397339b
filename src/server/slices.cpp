// This is the part of the Transaction that runs requests, a slice of time in each turn.
#include <algorithm>
#include <iterator>

#include "base/codec.hpp"
#include "core/jobs/dependencies.hpp"
#include "model/limits.hpp"
#include "server/transaction.hpp"
#include "wire/greeting.hpp"

namespace drover::server {
namespace {

// Changes are written within their slice, or its time would not count them.
constexpr std::size_t max_unwritten_jobs = 32;

}  // namespace

void Transaction::answer(std::optional<PeerId> peer, const std::string& key,
                         const std::function<Sliced<std::string>()>& act) {
    if (key.size() > max_request_key_bytes) refuse("the request's key is too long");
    if (!key.empty()) {
        if (auto known = store().find_answer(key))
            return peer ? say(*peer, std::move(*known)) : void();
        if (const auto same = std::ranges::find(requests_, key, &Request::key);
            same != requests_.end()) {
            if (peer) same->peers.push_back(*peer);
            return;
        }
    }
    const auto request = requests_.insert(requests_.end(), Request{{}, key, !peer});
    if (peer) request->peers.push_back(*peer);
    run_slice(request, [&] { request->work.emplace(act()); });
}

void Transaction::run_slice(std::list<Request>::iterator request,
                            const std::function<void()>& run) {
    start_slice();
    running_ = &*request;
    std::swap(world_.agenda, request->agenda);
    run();
    std::swap(world_.agenda, request->agenda);
    if (!request->work->is_done()) {
        if (request->note) request->note();
        return requests_.splice(requests_.end(), requests_, request);
    }
    Request done = std::move(*request);
    requests_.erase(request);
    std::ranges::move(done.agenda, std::back_inserter(world_.agenda));
    std::string answer;
    try {
        answer = done.work->take_result();
        if (!done.key.empty()) store().save_answer(done.key, answer, world_.now);
    } catch (const Error& error) {
        answer = encode_message(Failure{error.kind(), error.what()});
    }
    if (answer.empty()) return;
    for (const PeerId peer : done.peers) say(peer, answer);
}

Pause Transaction::pause() {
    store();  // writing what has changed takes a good part of the time
    return {!has_time_left(), &running_->paused_at};
}

Sliced<> Transaction::follow_dependencies() {
    while (!world_.agenda.empty()) {
        co_await pause();
        core::follow_dependencies(world_, *this, [] { return false; });
    }
    co_return {};
}

void Transaction::work() {
    const auto next = std::ranges::find_if(
        requests_, [this](const Request& request) { return can_go_on(request); });
    if (next != requests_.end()) run_slice(next, [&] { next->paused_at.resume(); });
    if (world_.agenda.empty() || write_problem_) return;
    start_slice();
    core::follow_dependencies(world_, *this, [this] {
        if (world_.effects.changes.jobs.size() + world_.changed_jobs.size() > max_unwritten_jobs)
            store();
        return has_time_left();
    });
}

bool Transaction::is_in_the_middle_of_a_change() const {
    return std::ranges::any_of(requests_,
                               [](const Request& request) { return !request.key.empty(); });
}

bool Transaction::has_work() const {
    return (!world_.agenda.empty() && !write_problem_) ||
           std::ranges::any_of(requests_,
                               [this](const Request& request) { return can_go_on(request); });
}

std::vector<std::pair<PeerId, std::string>> Transaction::keys_under_way() const {
    std::vector<std::pair<PeerId, std::string>> keys;
    for (const Request& request : requests_) {
        for (const PeerId peer : request.peers) keys.emplace_back(peer, request.key);
    }
    return keys;
}

}  // namespace drover::server
