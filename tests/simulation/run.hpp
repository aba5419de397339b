// One run: a storm of requests and faults, and then calm, in which every job must end.
#pragma once

#include "simulation/stage.hpp"
#include "store/store.hpp"

namespace drover::simulation {

// Throws Violation at the first broken promise. The store must be empty.
void run_seed(std::uint64_t seed, Store& store, Tally& tally, bool is_traced);

}  // namespace drover::simulation
