// What a job takes from the process that submits it.
#pragma once

#include "model/job_spec.hpp"

namespace drover {

// The environment, less what was set for an outer job; the umask; and the soft limits.
Context capture_context();

}  // namespace drover
