// Reads a sample sheet: CSV or TSV with a header, as Excel, LibreOffice or R saves it. This
// file finds the separator and the header, and refuses what is ambiguous.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace drover::native {

struct Sheet {
    std::vector<std::string> columns;  // those without a name are left out
    std::string lines;                 // one encoded row on each
    std::size_t title_end_line = 0;    // the header's line, if text above it was passed over
};

// `wanted` holds the names that the job uses, which help to find the header. `name` is for
// messages.
Sheet read_sheet(std::string_view content, std::string_view name,
                 const std::vector<std::string>& wanted);

}  // namespace drover::native
