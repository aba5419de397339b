// The simulation's only source of chance. It is SplitMix64, written out because the standard
// distributions differ between libraries, and a seed must mean the same everywhere.
#pragma once

#include <cstdint>
#include <initializer_list>

namespace drover::simulation {

class Chance {
public:
    explicit Chance(std::uint64_t seed) : state_(seed) {}

    std::uint64_t below(std::uint64_t bound) {
        std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
        mixed = (mixed ^ (mixed >> 30U)) * 0xbf58476d1ce4e5b9;
        mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111eb;
        return (mixed ^ (mixed >> 31U)) % bound;
    }

    bool one_in(std::uint64_t count) { return below(count) == 0; }

    std::int64_t between(std::int64_t least, std::int64_t most) {
        return least +
               static_cast<std::int64_t>(below(static_cast<std::uint64_t>(most - least) + 1));
    }

    // From 1 up, with each order of magnitude about as likely as the next.
    std::int64_t up_to(std::int64_t most) {
        while (most > 4 && !one_in(3)) most /= 4;
        return between(1, most);
    }

    template <class Value>
    Value pick(std::initializer_list<Value> values) {
        return values.begin()[below(values.size())];
    }

private:
    std::uint64_t state_;
};

}  // namespace drover::simulation
