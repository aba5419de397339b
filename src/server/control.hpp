#pragma once

#include "server/ledger.hpp"
#include "wire/requests.hpp"

namespace drover::server {

// Each target succeeds or fails by itself.
ControlResults control_jobs(Ledger& ledger, ControlRequest request);

}  // namespace drover::server
