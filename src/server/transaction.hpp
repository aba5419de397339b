// A Transaction keeps the scheduler's world and the store in step. Its rule is "commit, then
// speak": a message leaves only when everything that happened before it is on disk. Whatever
// happens during one sync shares the next.
//
// It also bounds each turn. A large request, and the agenda of dependencies, each get one slice of
// time in a turn, and go on in the next.
//
// It has no clock and no file of its own: DiskTransaction adds those, and tests/simulation its own.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/jobs/records.hpp"
#include "core/world.hpp"
#include "server/net/peer_id.hpp"
#include "server/sliced.hpp"
#include "store/store.hpp"

namespace drover::server {

class Transaction : public core::Records {
public:
    using Deliver = std::function<void(PeerId, const std::string&)>;

    using CallSite = std::function<void(const core::SiteCall&)>;

    Transaction(const Transaction&) = delete;
    Transaction& operator=(const Transaction&) = delete;

    core::World& world() { return world_; }

    // This number changes whenever the world is read back from the store.
    [[nodiscard]] std::uint64_t generation() const { return generation_; }

    // Returns the store, after writing to it all that has changed in the world so far.
    Store& store();

    std::optional<StoredJob> find_job(JobId id) override { return store().find_job(id); }
    std::optional<JobProgress> find_progress(JobId id) override {
        return store().find_progress(id);
    }
    std::vector<Attempt> last_attempts(JobId job, const TaskSpan& tasks, bool only_failed,
                                       std::size_t limit) override {
        return store().last_attempts(job, tasks, only_failed, limit);
    }
    std::vector<std::uint64_t> recent_peaks_bytes(JobId job, std::size_t limit) override {
        return store().recent_peaks_bytes(job, limit);
    }
    std::vector<Edge> edges_of(JobId child, std::uint32_t first, std::size_t limit) override {
        return store_->edges_of(child, first, limit);
    }
    std::vector<Edge> edges_by_index_of(JobId child) override {
        return store_->edges_by_index_of(child);
    }
    std::vector<Edge> edges_to(JobId parent, const EdgePosition& first, EdgeScope last_scope,
                               std::size_t limit) override {
        return store_->edges_to(parent, first, last_scope, limit);
    }

    void say(PeerId peer, std::string message);

    // Says what `act` returns, unless that is empty, or the Error that it throws. A request that
    // comes again with its key gets the first answer again, and does not act.
    void answer(std::optional<PeerId> peer, const std::string& key,
                const std::function<Sliced<std::string>()>& act);

    // Await these in a Sliced. The first ends the slice if its time is up, and the second in any
    // case.
    Pause pause();
    Pause next_turn() { return {true, &running_->paused_at}; }

    // From now on, the request that is running has this called whenever one of its slices ends.
    void before_each_pause(std::function<void()> note) { running_->note = std::move(note); }

    // Until its request is answered or awaits this, what a request means for the jobs that depend
    // on those it changes is put off. So a cancel of a parent and its child does not first start
    // the child.
    Sliced<> follow_dependencies();

    // A request that is taken up after a restart calls this, to put off again what it had put off.
    // That is among all the rest by now.
    void put_off_agenda() { std::swap(world_.agenda, running_->agenda); }

    // Call it once in each turn, before scheduling. It gives the agenda and one request a slice
    // each.
    void work();
    [[nodiscard]] bool has_work() const;
    [[nodiscard]] bool is_in_the_middle_of_a_change() const;

    // Returns whether jobs are yet to appear, by a submission or a retry that is under way.
    [[nodiscard]] bool is_changing_jobs() const {
        return world_.counters.has_arriving_jobs() || !world_.untold_retries.empty();
    }

    // Returns the clients whose requests have paused, each with its key.
    [[nodiscard]] std::vector<std::pair<PeerId, std::string>> keys_under_way() const;

    // An earlier connection of the same worker is handed to `drop` first. A hello that comes after
    // that of a later connection is malformed: it would deny the attempts that have started since.
    WorkerId connect_worker(PeerId peer, const WorkerHello& hello,
                            const std::function<void(PeerId)>& drop);
    void disconnect_worker(WorkerId worker);
    [[nodiscard]] std::optional<PeerId> peer_of(WorkerId worker) const;

    // Call it once in each turn of the loop.
    void commit();

    // Puts all changes on disk at once, and shortens the store's files to what they hold.
    virtual void shrink_files() {}

    // This is set from a failed write until there is room again. No work is accepted or started
    // meanwhile.
    [[nodiscard]] const std::optional<std::string>& write_problem() const { return write_problem_; }

protected:
    // The store is not used before load_world().
    Transaction(Store* store, Deliver deliver, CallSite call_site);

    void load_world(TimeMs now);

    // Drops the uncommitted changes and the messages that waited for them. Call load_world() next.
    void forget_uncommitted();

    // Commits the store, and starts the sync that on_synced() ends.
    virtual void save() = 0;
    void on_synced();

    virtual void note(const Changes& changes) = 0;
    virtual void start_slice() = 0;
    virtual bool has_time_left() = 0;

    std::optional<std::string> write_problem_;

    [[nodiscard]] bool is_syncing() const { return syncing_.has_value(); }

private:
    struct Outbox {
        std::vector<std::pair<PeerId, std::string>> messages;
        std::vector<core::SiteCall> site_calls;
    };

    struct Request {
        // All who have sent it, since the copy that came last may be one that was given up.
        std::vector<PeerId> peers;
        std::string key;
        bool is_resumed = false;  // from the store, so it waits while nothing can be written
        core::Agenda agenda;
        std::optional<Sliced<std::string>> work;
        std::coroutine_handle<> paused_at;
        std::function<void()> note;
    };

    void send_outbox(const Outbox& outbox);
    void run_slice(std::list<Request>::iterator request, const std::function<void()>& run);
    [[nodiscard]] bool can_go_on(const Request& request) const {
        return !request.is_resumed || !write_problem_;
    }

    Store* store_;
    Deliver deliver_;
    CallSite call_site_;
    core::World world_;
    std::uint64_t generation_ = 0;
    std::map<WorkerId, PeerId> worker_peers_;
    std::map<WorkerId, PeerId> latest_peers_;  // includes disconnected workers
    Outbox open_;
    std::optional<Outbox> syncing_;
    std::list<Request> requests_;  // in the order of their next slices
    Request* running_ = nullptr;
};

}  // namespace drover::server
