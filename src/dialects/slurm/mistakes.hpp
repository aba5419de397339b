// Slurm's commands word, and exit from, three kinds of failure differently. All are refusals; an
// Error's number tells the two special ones apart.
#pragma once

#include <cerrno>
#include <string_view>

#include "dialects/option_table.hpp"

namespace drover::slurm {

inline constexpr int bad_option_mark = ENOPROTOOPT;
inline constexpr int bad_value_mark = EDOM;

// As getopt_long words its mistakes.
Grammar grammar(OperandRule operands);

// "Invalid --time specification".
[[noreturn]] void reject_value(std::string_view option);

}  // namespace drover::slurm
