#pragma once

#include <string>

namespace drover::shepherd {

// Removes a directory of this user's and all in it, however deep and whatever its modes. It follows
// no link and enters no mount. Returns false if something is left.
bool remove_tree(const std::string& path);

}  // namespace drover::shepherd
