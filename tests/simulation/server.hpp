// The server: the real ledger, core and request handlers, in a process that can crash.
#pragma once

#include <deque>
#include <memory>
#include <variant>

#include "core/silence.hpp"
#include "server/ledger.hpp"
#include "simulation/connection.hpp"
#include "simulation/judge.hpp"

namespace drover::simulation {

using UserRequest = std::variant<SubmitRequest, ControlRequest, EngineRequest>;

class Server {
public:
    Server(Stage& stage, Store& store, Judge& judge, bool runs_tasks_locally);

    void start();
    void crash();

    // Null while it is down.
    [[nodiscard]] const core::World* world() const { return ledger_ ? &ledger_->world() : nullptr; }
    Connection* connect();
    [[nodiscard]] bool is_at_rest() const {
        return is_turn_over_ && !store_->has_uncommitted_writes();
    }
    [[nodiscard]] const std::string& store_uuid() const { return store_->uuid(); }

    void send(Connection& connection, UserRequest request);
    void send(Connection& connection, WorkerHello hello);
    void send(Connection& connection, WorkerReport report);

    // The answer is dropped unless the world that made the call is still there.
    using SiteAnswer = std::function<void(core::World&)>;
    std::function<void(const core::SiteCall&, std::function<void(SiteAnswer)> answer)> call_site;

    // For a user who watches.
    std::function<void(JobId, TaskIndex)> on_failure;

private:
    class Books final : public server::Ledger {
    public:
        explicit Books(Server& owner);
        using Ledger::forget_uncommitted;
        using Ledger::load_world;
        using Ledger::on_synced;

    private:
        void save() override { owner_->save(); }
        void note(const Changes& changes) override;
        Server* owner_;
    };

    struct Peer {
        Connection* connection = nullptr;
        std::optional<WorkerId> worker;
    };

    template <class Event>
    void handle(const Event& event);
    void turn();
    void save();
    void after_in_this_life(DurationMs delay_ms, std::function<void()> event);
    void recover();
    void load();
    void welcome(server::PeerId id, const WorkerHello& hello);
    void drop_peer(server::PeerId id);
    void deliver(server::PeerId id, const std::string& message);
    void configure(WorkerId worker, bool always);
    std::string act(const SubmitRequest& request);
    std::string act(const ControlRequest& request);
    std::string act(const EngineRequest& request);

    Stage* stage_;
    Store* store_;
    Judge* judge_;
    bool runs_tasks_locally_;
    std::deque<Connection> connections_;
    std::uint64_t life_ = 0;  // changes whenever the world is lost
    std::uint64_t round_ = 0;
    Alarm alarm_;
    bool is_turn_over_ = false;

    std::unique_ptr<Books> ledger_;
    core::SilenceCount silence_;
    std::map<server::PeerId, Peer> peers_;
};

}  // namespace drover::simulation
