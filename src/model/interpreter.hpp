#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace drover {

// A #! line as Linux reads it: the interpreter, and all the rest as one argument. Empty if none.
std::vector<std::string> interpreter_line(std::string_view script);

}  // namespace drover
