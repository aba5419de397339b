#pragma once

#include <string_view>

#include "views/json.hpp"

namespace drover::cli {

// To standard output. A failed write is an Error, so that a full disk does not pass for success.
void print(std::string_view text);
void print_json(const views::Json& value);

// One line on standard error, after "drover: ".
void tell(std::string_view message);

}  // namespace drover::cli
