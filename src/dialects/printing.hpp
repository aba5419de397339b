// Forms of text that several schedulers share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace drover {

// For elements and attributes. What XML cannot hold is spelled out, as \x1b.
std::string escape_xml(std::string_view text);

// "01:30:00"; the hours do not wrap.
std::string format_clock(std::int64_t seconds);

}  // namespace drover
