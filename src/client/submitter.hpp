// What a job takes from the process that submits it.
#pragma once

#include "client/client.hpp"
#include "model/submitter.hpp"

namespace drover {

// The environment, less what was set for an outer job; the umask; and the soft limits.
Context capture_context();

// All that a dialect needs. Its find_jobs asks `client`, which must outlive it.
Submitter gather_submitter(Client& client);

}  // namespace drover
