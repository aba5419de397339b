#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"

namespace drover::cli {

std::string overview_help(const std::vector<Command>& commands);
std::string command_help(const Command& command);

}  // namespace drover::cli
