#include "views/table.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace drover::views {
namespace {

constexpr std::size_t column_gap = 2;

bool starts_character(char byte) {
    return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80;
}

std::size_t character_count(std::string_view text) {
    return static_cast<std::size_t>(std::count_if(text.begin(), text.end(), starts_character));
}

}  // namespace

void Table::add(Row row) {
    widths_.resize(std::max(widths_.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
        row[column] = printable(row[column]);
        widths_[column] = std::max(widths_[column], character_count(row[column]));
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
            line.append(widths_[column] - character_count(row[column]) + column_gap, ' ');
        }
        line.erase(line.find_last_not_of(' ') + 1);
        text.append(line).push_back('\n');
    }
    return text;
}

std::string shorten(std::string_view text, std::size_t max_characters) {
    constexpr std::string_view ellipsis = "...";
    std::string safe = printable(text);
    if (character_count(safe) <= max_characters) return safe;
    std::size_t end = 0;
    for (std::size_t kept = 0; kept + ellipsis.size() < max_characters; ++kept) {
        end += utf8_length(std::string_view(safe).substr(end));
    }
    return safe.substr(0, end).append(ellipsis);
}

}  // namespace drover::views
