// The scheduler's world and the store, kept in step. Its rule is "commit, then speak": a message
// leaves only when everything that happened before it is on disk. Whatever happens during one sync
// shares the next.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/state_directory.hpp"
#include "core/world.hpp"
#include "server/activity_log.hpp"
#include "server/syncer.hpp"
#include "store/store.hpp"

namespace drover::server {

// Never reused, so that a message cannot reach a later connection than the one it was meant for.
using PeerId = std::uint64_t;

class Ledger {
public:
    using Deliver = std::function<void(PeerId, const std::string&)>;

    using CallSite = std::function<void(const core::SiteCall&)>;

    Ledger(EventLoop& loop, const StateDirectory& directory, Deliver deliver, CallSite call_site);

    core::World& world() { return world_; }
    ActivityLog& activity() { return activity_; }

    // Changes whenever the world is read back from the store.
    [[nodiscard]] std::uint64_t generation() const { return generation_; }

    // With all that has changed in the world so far.
    Store& store();

    void say(PeerId peer, std::string message);

    void connect_worker(WorkerId worker, PeerId peer) { worker_peers_[worker] = peer; }
    void disconnect_worker(WorkerId worker) { worker_peers_.erase(worker); }
    [[nodiscard]] std::optional<PeerId> peer_of(WorkerId worker) const;

    // Once for each turn of the loop.
    void commit();
    void commit_and_wait();

    // After a failed write: forgets what was not committed, reads the world back from the store,
    // and frees the reserve, so that results and cancels can still be recorded.
    void recover(const StoreFailure& failure);

    // Set from a failed write until there is room again. No work is accepted or started meanwhile.
    [[nodiscard]] const std::optional<std::string>& write_problem() const { return write_problem_; }
    void check_for_room();

private:
    struct Outbox {
        std::vector<std::pair<PeerId, std::string>> messages;
        std::vector<core::SiteCall> site_calls;
    };

    void load_world();
    void deliver(Outbox& outbox);
    void try_checkpoint();

    std::string reserve_path_;
    Deliver deliver_;
    CallSite call_site_;
    Store store_;
    ActivityLog activity_{store_};
    core::World world_;
    std::uint64_t generation_ = 0;
    std::map<WorkerId, PeerId> worker_peers_;
    Outbox open_;
    Outbox syncing_;
    std::optional<std::string> write_problem_;
    std::optional<std::string> fold_problem_;  // why the log is not yet folded into the store
    Timer room_timer_;
    Syncer syncer_;
};

}  // namespace drover::server
