// What an allocation's script tells its worker.
#pragma once

#include <string_view>

namespace drover {

// The bytes that the site counts against the allocation, where nothing else in it shows them.
inline constexpr std::string_view counted_memory_variable = "DROVER_COUNTED_MEMORY_BYTES";

}  // namespace drover
