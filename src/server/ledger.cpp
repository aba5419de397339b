#include "server/ledger.hpp"

#include <utility>

#include "base/codec.hpp"
#include "core/allocations.hpp"
#include "core/attempts.hpp"
#include "core/lifecycle.hpp"
#include "core/workers.hpp"
#include "server/dispatch.hpp"

namespace drover::server {
namespace {

// In the names of allocations, of which PBS may keep only 15 characters.
constexpr std::size_t store_mark_digits = 6;
constexpr std::size_t max_request_key_bytes = 128;

}  // namespace

Ledger::Ledger(Store* store, Deliver deliver, CallSite call_site)
    : store_(store), deliver_(std::move(deliver)), call_site_(std::move(call_site)) {}

void Ledger::load_world(TimeMs now) {
    world_ = {};
    world_.now = now;
    world_.saved_counters = world_.counters = store_->counters();
    ++generation_;
    latest_peers_.clear();
    world_.allocation_prefix = format("dv{}-", store_->uuid().substr(0, store_mark_digits));
    for (EngineRecord& engine : store_->engines()) core::restore_engine(world_, std::move(engine));
    for (Allocation& allocation : store_->allocations()) {
        if (!world_.engines.contains(allocation.engine)) {
            throw StoreFailure(format("allocation {} has no engine", allocation.id), true);
        }
        core::restore_allocation(world_, std::move(allocation));
    }
    for (const WorkerRecord& worker : store_->workers()) core::restore_worker(world_, worker);
    std::vector<JobId> dependent;
    store_->for_each_unfinished_job(
        [&](JobId id, const JobSpec& spec, const JobProgress& progress) {
            if (progress.awaits_dependencies) dependent.push_back(id);
            core::admit(world_, id, spec, progress);
        });
    for (Attempt& attempt : store_->live_attempts()) {
        if (!world_.jobs.contains(attempt.job) || !world_.workers.contains(attempt.worker)) {
            throw StoreFailure(format("attempt {} has no job or no worker", attempt.id), true);
        }
        core::restore_attempt(world_, std::move(attempt));
    }
    core::forget_stray_workers(world_);
    world_.changed_jobs.clear();
    for (const JobId id : dependent) core::link(world_, id, store_->parents(id));
    core::settle(world_, std::move(dependent));
}

Store& Ledger::store() {
    core::Effects effects = world_.take_effects();
    store_->apply(effects.changes);
    note(effects.changes);
    for (const WorkerId worker : effects.changes.forgotten_workers) latest_peers_.erase(worker);
    for (auto& [worker, orders] : effects.orders) {
        const auto peer = peer_of(worker);
        if (!peer) continue;
        for (const Orders& part : complete_orders(*store_, world_, worker, std::move(orders))) {
            say(*peer, encode_message(part));
        }
    }
    for (core::SiteCall& call : effects.site_calls) open_.site_calls.push_back(std::move(call));
    return *store_;
}

std::optional<PeerId> Ledger::peer_of(WorkerId worker) const {
    const auto found = worker_peers_.find(worker);
    return found == worker_peers_.end() ? std::nullopt : std::optional(found->second);
}

void Ledger::say(PeerId peer, std::string message) {
    open_.messages.emplace_back(peer, std::move(message));
}

void Ledger::answer_once(PeerId peer, const std::string& key,
                         const std::function<std::string()>& act) {
    if (key.size() > max_request_key_bytes) refuse("the request's key is too long");
    if (key.empty()) return say(peer, act());
    auto answer = store().find_answer(key);
    if (!answer) {
        answer = act();
        store().save_answer(key, *answer, world_.now);
    }
    say(peer, std::move(*answer));
}

WorkerId Ledger::connect_worker(PeerId peer, const WorkerHello& hello,
                                const std::function<void(PeerId)>& drop) {
    for (const auto& [worker, latest] : latest_peers_) {
        const auto known = world_.workers.find(worker);
        if (known == world_.workers.end() || known->second.record.name != hello.name) continue;
        if (latest > peer) fail(ErrorKind::malformed, "a hello that a later one has overtaken");
        if (worker_peers_.contains(worker)) drop(latest);
        break;
    }
    const WorkerId worker = core::worker_joined(world_, hello);
    latest_peers_[worker] = worker_peers_[worker] = peer;
    return worker;
}

void Ledger::disconnect_worker(WorkerId worker) {
    worker_peers_.erase(worker);
    // After a failed write, the world may not know it.
    if (world_.workers.contains(worker)) core::worker_left(world_, worker);
}

void Ledger::speak(const Outbox& outbox) {
    for (const auto& [peer, message] : outbox.messages) deliver_(peer, message);
    for (const core::SiteCall& call : outbox.site_calls) call_site_(call);
}

void Ledger::commit() {
    store();
    if (syncing_) return;
    if (!store_->has_uncommitted_writes()) return speak(std::exchange(open_, {}));
    save();
    syncing_ = std::exchange(open_, {});
}

void Ledger::on_synced() {
    if (const auto due = std::exchange(syncing_, {})) speak(*due);
}

void Ledger::forget_uncommitted() {
    open_ = {};
    store_->roll_back();
}

}  // namespace drover::server
