#pragma once

#include "config/state_directory.hpp"
#include "model/repair_report.hpp"

namespace drover {

// Repairs the store in the server's place, so that no server starts meanwhile. Tasks run on.
RepairReport repair_state_directory(const StateDirectory& directory);

}  // namespace drover
