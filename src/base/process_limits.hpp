// What this process's limits on descriptors and processes leave room for.
#pragma once

#include <cstddef>

namespace drover {

// For connections, with enough kept back to open files and start programs.
std::size_t spare_descriptor_count();

// The user's, over all processes and threads.
std::size_t max_process_count();

}  // namespace drover
