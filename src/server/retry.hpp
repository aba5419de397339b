#pragma once

#include "server/ledger.hpp"

namespace drover::server {

// Makes the target's failed tasks wait to run again, and brings back the jobs that failed for want
// of it, and theirs in turn. Throws Error (wrong_state) if that would run nothing.
void retry_failed(Ledger& ledger, const Target& target);

}  // namespace drover::server
