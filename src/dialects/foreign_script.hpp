// #SBATCH, #$ and #PBS lines in a script that is given to Drover's own commands.
#pragma once

#include <string_view>

#include "dialects/dialect.hpp"

namespace drover {

// A quick look, before a Submitter is gathered.
bool may_have_foreign_directives(std::string_view script);

// Applies the lines of one scheduler: DROVER_DIALECT's if it has any, else that of the first such
// line before the first command. Lines that are not applied get a note.
void apply_foreign_directives(Submission& submission, std::string_view name,
                              const Submitter& submitter);

}  // namespace drover
