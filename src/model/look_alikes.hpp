// Drover's own qsub, sbatch and so on, which lie in a folder for each dialect.
#pragma once

#include <string_view>

#include "base/files.hpp"
#include "model/states.hpp"

namespace drover {

// Of any installation of Drover.
inline bool is_dialect_folder(std::string_view folder) {
    return enum_named<Dialect>(base_name(folder)) &&
           directory_name(folder).ends_with("/libexec/drover");
}

}  // namespace drover
