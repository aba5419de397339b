// --dependency.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/submitter.hpp"

namespace drover::slurm {

inline constexpr std::string_view dependency_problem = "Job dependency problem";

// "afterok:1:2,afterany:3". `singleton` waits for the unfinished jobs that are called `job_name`.
std::vector<Dependency> parse_dependencies(std::string_view text, std::string_view job_name,
                                           const Submitter& submitter);

std::string format_dependency(const Dependency& dependency);

}  // namespace drover::slurm
