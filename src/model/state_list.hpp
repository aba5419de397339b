#pragma once

#include <string_view>
#include <vector>

#include "model/states.hpp"

namespace drover {

// "failed,cancelled". Refuses any other name.
std::vector<State> parse_state_list(std::string_view list);

}  // namespace drover
