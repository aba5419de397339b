// What was granted on this machine to the job, of Slurm, Grid Engine, PBS or Drover, that the
// worker runs inside.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/environment.hpp"
#include "base/time.hpp"

namespace drover::worker {

struct EnclosingJob {
    std::string scheduler;
    std::optional<std::uint32_t> cpus;
    std::optional<std::uint64_t> memory_bytes;
    std::optional<TimeMs> ends_at;
};

// One for each scheduler whose variables are set.
std::vector<EnclosingJob> enclosing_jobs(const Environment& environment, const std::string& host);

}  // namespace drover::worker
