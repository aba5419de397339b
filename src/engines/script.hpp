// The script that an allocation runs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engines/site.hpp"

namespace drover::engines {

std::string shell_line(const std::vector<std::string>& words);

// What differs between kinds of site. Both are lines of sh.
struct ScriptParts {
    std::string preamble;
    // Runs `"$@" --node-index I` on each node but the first, waits for all, and fails if one does.
    std::string_view launcher;
};

std::string allocation_script(const AllocationOrder& order, const ScriptParts& parts);

}  // namespace drover::engines
