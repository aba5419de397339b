// A connection as TCP gives it: messages come late but in order, and are lost only when it is
// closed or cut. Each end notices a cut in its own time. A message is what its arrival does.
#pragma once

#include <deque>
#include <optional>
#include <utility>

#include "simulation/stage.hpp"

namespace drover::simulation {

class Connection {
public:
    struct End {
        std::function<void()> on_close;
        bool is_closed = false;
        DurationMs last_arrival_ms = 0;
    };

    Connection(Stage& stage, std::uint64_t number) : id(number), stage_(&stage) {}

    void send_to(End& receiver, std::function<void()> arrival) {
        if (other_than(receiver).is_closed) return;
        stage_->after(next_delay_ms(receiver), [this, &receiver, arrival = std::move(arrival)] {
            cut_at_ms || receiver.is_closed ? stage_->count(fault::lost_message) : arrival();
        });
    }

    // What was sent from there still arrives.
    void close(End& end) {
        if (std::exchange(end.is_closed, true)) return;
        End& other = other_than(end);
        stage_->after(next_delay_ms(other), [this, &other] {
            if (!cut_at_ms) notice_close(other);
        });
    }

    void cut(DurationMs max_unnoticed_ms) {
        if (cut_at_ms) return;
        cut_at_ms = stage_->now_ms();
        for (End* end : {&server, &peer}) {
            stage_->after(stage_->chance.up_to(max_unnoticed_ms), [end] { notice_close(*end); });
        }
    }

    // What the peer sends from now on arrives only after it has given the connection up.
    void stall() {
        const DurationMs patience_ms = stage_->chance.up_to(max_patience_ms);
        server.last_arrival_ms = std::max(server.last_arrival_ms, stage_->now_ms()) + patience_ms +
                                 stage_->chance.up_to(max_stall_ms);
        stage_->after(patience_ms, [this] {
            if (peer.is_closed) return;
            close(peer);
            peer.on_close();
        });
    }

    std::uint64_t id;
    End server;
    End peer;
    std::optional<DurationMs> cut_at_ms;
    // At the peer. All that the server says at one moment has the same, ever larger, `round`.
    std::function<void(const std::string& message, std::uint64_t round)> on_message;
    std::deque<std::uint64_t> rounds_under_way;

private:
    static constexpr DurationMs max_latency_ms = 30;
    static constexpr DurationMs max_patience_ms = 500;
    static constexpr DurationMs max_stall_ms = 20'000;

    static void notice_close(End& end) {
        if (!std::exchange(end.is_closed, true)) end.on_close();
    }

    End& other_than(const End& end) { return &end == &server ? peer : server; }

    DurationMs next_delay_ms(End& receiver) {
        receiver.last_arrival_ms = std::max(
            receiver.last_arrival_ms, stage_->now_ms() + stage_->chance.up_to(max_latency_ms));
        return receiver.last_arrival_ms - stage_->now_ms();
    }

    Stage* stage_;
};

}  // namespace drover::simulation
