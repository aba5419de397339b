#include "server/ledger.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.hpp"
#include "base/codec.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "core/allocations.hpp"
#include "core/attempts.hpp"
#include "core/lifecycle.hpp"
#include "core/workers.hpp"
#include "model/limits.hpp"
#include "server/dispatch.hpp"

namespace drover::server {
namespace {

constexpr off_t reserve_bytes = 4 * mebibyte;
// In the names of allocations, of which PBS may keep only 15 characters.
constexpr std::size_t store_mark_digits = 6;
constexpr DurationMs room_check_interval_ms = 1000;

std::string describe_write_problem(const std::string& path, std::string_view reason) {
    return format(
        "cannot write to {}: {}; accepted jobs are kept, and work resumes when there is room",
        directory_name(path), reason);
}

}  // namespace

Ledger::Ledger(EventLoop& loop, const StateDirectory& directory, Deliver deliver,
               CallSite call_site)
    : reserve_path_(directory.file(StateDirectory::reserve_name)),
      deliver_(std::move(deliver)),
      call_site_(std::move(call_site)),
      store_(directory.file(StateDirectory::store_name)),
      room_timer_(loop, [this] { check_for_room(); }),
      syncer_(loop, store_.log_path(), [this] { this->deliver(syncing_); }) {
    load_world();
    // The last server may have died between a commit and its sync, or of a sync that failed.
    try_checkpoint();
    syncer_.start();
    syncer_.finish();
    sync_directory(directory.path());
    check_for_room();
}

void Ledger::load_world() {
    world_ = {};
    world_.now = wall_clock_ms();
    world_.saved_counters = world_.counters = store_.counters();
    ++generation_;
    world_.allocation_prefix = format("dv{}-", store_.uuid().substr(0, store_mark_digits));
    for (EngineRecord& engine : store_.engines()) core::restore_engine(world_, std::move(engine));
    for (Allocation& allocation : store_.allocations()) {
        if (!world_.engines.contains(allocation.engine)) {
            throw StoreFailure(format("allocation {} has no engine", allocation.id), true);
        }
        core::restore_allocation(world_, std::move(allocation));
    }
    for (const WorkerRecord& worker : store_.workers()) core::restore_worker(world_, worker);
    std::vector<JobId> dependent;
    store_.for_each_unfinished_job([&](StoredJob job) {
        if (job.progress.awaits_dependencies) dependent.push_back(job.id);
        core::admit(world_, job.id, job.spec, std::move(job.progress));
    });
    for (Attempt& attempt : store_.live_attempts()) {
        if (!world_.jobs.contains(attempt.job) || !world_.workers.contains(attempt.worker)) {
            throw StoreFailure(format("attempt {} has no job or no worker", attempt.id), true);
        }
        core::restore_attempt(world_, std::move(attempt));
    }
    world_.changed_jobs.clear();
    for (const JobId id : dependent) core::link(world_, id, store_.parents(id));
    core::settle(world_, std::move(dependent));
}

Store& Ledger::store() {
    core::Effects effects = world_.take_effects();
    store_.apply(effects.changes);
    activity_.count(effects.changes.ended_attempts);
    for (auto& [worker, orders] : effects.orders) {
        const auto peer = peer_of(worker);
        if (!peer) continue;
        for (const Orders& part : complete_orders(store_, world_, worker, std::move(orders))) {
            say(*peer, encode_message(part));
        }
    }
    for (core::SiteCall& call : effects.site_calls) open_.site_calls.push_back(std::move(call));
    return store_;
}

std::optional<PeerId> Ledger::peer_of(WorkerId worker) const {
    const auto found = worker_peers_.find(worker);
    return found == worker_peers_.end() ? std::nullopt : std::optional(found->second);
}

void Ledger::say(PeerId peer, std::string message) {
    open_.messages.emplace_back(peer, std::move(message));
}

void Ledger::deliver(Outbox& outbox) {
    const Outbox due = std::exchange(outbox, {});
    for (const auto& [peer, message] : due.messages) deliver_(peer, message);
    for (const core::SiteCall& call : due.site_calls) call_site_(call);
}

void Ledger::commit() {
    store();
    activity_.observe(world_);
    if (syncer_.busy()) return;
    if (!write_problem_) activity_.save_if_due(store_);
    if (!store_.has_uncommitted_writes()) return deliver(open_);
    store_.commit();
    syncing_ = std::exchange(open_, {});
    syncer_.start();
}

void Ledger::commit_and_wait() {
    syncer_.finish();
    if (!write_problem_) activity_.save(store_);
    commit();
    syncer_.finish();
}

void Ledger::try_checkpoint() {
    try {
        store_.checkpoint();
        fold_problem_.reset();
    } catch (const StoreFailure& failure) {
        if (failure.is_damage()) throw;
        if (!fold_problem_) log_line("cannot fold the log into the store yet: {}", failure.what());
        fold_problem_ = failure.what();
    }
}

void Ledger::recover(const StoreFailure& failure) {
    syncer_.finish();
    open_ = {};
    store_.roll_back();
    write_problem_ = describe_write_problem(reserve_path_, failure.what());
    log_line("{}", *write_problem_);
    ::unlink(reserve_path_.c_str());
    try_checkpoint();
    load_world();
    room_timer_.start(room_check_interval_ms);
}

void Ledger::check_for_room() {
    // What a failed sync left out is never synced later, and a power cut would end the log there.
    if (fold_problem_ && !store_.has_uncommitted_writes()) try_checkpoint();
    if (fold_problem_) {
        ::unlink(reserve_path_.c_str());
        write_problem_ = describe_write_problem(reserve_path_, *fold_problem_);
        return room_timer_.start(room_check_interval_ms);
    }
    const Fd reserve(::open(reserve_path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
                            private_file_mode));
    // Half as much again, so that taking the reserve back does not itself fill the disk.
    const off_t wanted_bytes = write_problem_ ? reserve_bytes * 3 / 2 : reserve_bytes;
    const int error_number = reserve ? ::posix_fallocate(reserve.get(), 0, wanted_bytes) : errno;
    if (error_number == 0 && ::ftruncate(reserve.get(), reserve_bytes) == 0) {
        if (write_problem_) log_line("there is room again");
        write_problem_.reset();
        room_timer_.stop();
        return;
    }
    ::unlink(reserve_path_.c_str());
    write_problem_ = describe_write_problem(reserve_path_, system_reason(error_number));
    room_timer_.start(room_check_interval_ms);
}

}  // namespace drover::server
