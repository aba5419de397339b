#pragma once

#include "config/state_directory.hpp"

namespace drover {

// Detaches and becomes this host's local worker, unless there is one. Returns the exit status.
int run_worker(const StateDirectory& directory);

}  // namespace drover
