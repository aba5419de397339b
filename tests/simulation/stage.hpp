// What all parts of one run share: time, chance, and the faults that are in season.
#pragma once

#include <cstdio>
#include <functional>
#include <map>
#include <string>

#include "base/format.hpp"
#include "base/time.hpp"
#include "simulation/chance.hpp"
#include "simulation/faults.hpp"

namespace drover::simulation {

struct Tally {
    std::map<const Fault*, std::uint64_t> faults;
    std::map<std::string_view, std::uint64_t> requests;  // those that had an effect
    std::uint64_t steps = 0;
    std::uint64_t jobs = 0;
    std::uint64_t runs = 0;
    std::uint64_t leased_runs = 0;
    std::uint64_t allocations = 0;
    DurationMs time_ms = 0;
    bool operator==(const Tally&) const = default;
};

class Stage {
public:
    // Each run leaves out about half of the faults, so that the others get further.
    Stage(std::uint64_t seed, Tally& totals, bool is_traced)
        : chance(seed), tally(&totals), is_traced_(is_traced) {
        for (const Fault* one : fault::all) {
            per_thousand_[one] = one->per_thousand * chance.pick<std::uint64_t>({0, 0, 1, 3});
        }
    }

    [[nodiscard]] DurationMs now_ms() const { return now_ms_; }
    [[nodiscard]] TimeMs wall_now() const { return wall_start_ + now_ms_; }
    void jump_clock(DurationMs by_ms) { wall_start_ += by_ms; }

    void after(DurationMs delay_ms, std::function<void()> event) {
        events_.emplace(now_ms_ + std::max<DurationMs>(delay_ms, 0), std::move(event));
    }

    // False if nothing will ever happen again.
    bool step() {
        if (events_.empty()) return false;
        const auto event = events_.extract(events_.begin());
        now_ms_ = event.key();
        ++tally->steps;
        event.mapped()();
        return true;
    }

    bool strikes(const Fault& which) {
        if (is_calm || chance.below(1000) >= per_thousand_[&which]) return false;
        count(which);
        return true;
    }

    void count(const Fault& which) {
        ++tally->faults[&which];
        trace("FAULT: {}", which.name);
    }

    template <class... Arguments>
    void trace(fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
        if (!is_traced_) return;
        std::puts(format("{:8} {}", now_ms_, drover::format(pattern, arguments...)).c_str());
        std::fflush(stdout);
    }

    Chance chance;
    Tally* tally;
    bool is_calm = false;

private:
    bool is_traced_;
    DurationMs now_ms_ = 0;
    TimeMs wall_start_ = 1'700'000'000'000;
    std::multimap<DurationMs, std::function<void()>> events_;
    std::map<const Fault*, std::uint64_t> per_thousand_;
};

// Rings by the earliest time that it was set for, like the alarm of a real event loop.
class Alarm {
public:
    Alarm(Stage& stage, std::function<void()> on_ring)
        : stage_(&stage), on_ring_(std::move(on_ring)) {}

    void ring_by(DurationMs at_ms) {
        at_ms = std::max(at_ms, stage_->now_ms());
        if (is_set_ && at_ms_ <= at_ms) return;
        is_set_ = true;
        at_ms_ = at_ms;
        stage_->after(at_ms - stage_->now_ms(), [this, setting = ++settings_] {
            if (setting != settings_) return;
            is_set_ = false;
            on_ring_();
        });
    }

private:
    Stage* stage_;
    std::function<void()> on_ring_;
    bool is_set_ = false;
    DurationMs at_ms_ = 0;
    std::uint64_t settings_ = 0;
};

}  // namespace drover::simulation
