#pragma once

#include <span>
#include <string>

#include "cli/command.hpp"

namespace drover::cli {

// The `drover` command. `arguments` follow the program's name.
int run(std::span<const std::string> arguments, const Roles& roles);

}  // namespace drover::cli
