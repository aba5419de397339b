// Finds a site's own commands.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/engine.hpp"

namespace drover::engines {

// "Grid Engine".
std::string_view site_title(SiteKind kind);

// In the site's directory, or else on its PATH. Never one of Drover's look-alikes.
std::optional<std::string> find_command(const SiteAccess& access, std::string_view name);

}  // namespace drover::engines
