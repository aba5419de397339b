#include "views/table.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "views/width.hpp"

namespace drover::views {
namespace {

constexpr std::size_t column_gap = 2;

}  // namespace

void Table::add(Row row) {
    widths_.resize(std::max(widths_.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
        row[column] = printable(row[column]);
        widths_[column] = std::max(widths_[column], display_width(row[column]));
    }
    rows_.push_back(std::move(row));
}

std::string Table::take_text() {
    std::string text;
    for (const Row& row : std::exchange(rows_, {})) {
        std::string line = indent_;
        for (std::size_t column = 0; column < row.size(); ++column) {
            line += row[column];
            if (column + 1 == row.size()) break;
            line.append(widths_[column] - display_width(row[column]) + column_gap, ' ');
        }
        line.erase(line.find_last_not_of(' ') + 1);
        text.append(line).push_back('\n');
    }
    return text;
}

std::string shorten(std::string_view text, std::size_t max_columns) {
    constexpr std::string_view ellipsis = "...";
    std::string safe = printable(text);
    if (display_width(safe) <= max_columns) return safe;
    return std::string(clip(safe, max_columns - std::min(max_columns, ellipsis.size())))
        .append(ellipsis);
}

}  // namespace drover::views
