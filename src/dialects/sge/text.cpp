#include "dialects/sge/text.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace drover::sge {

std::string column(std::string_view text, std::size_t width) {
    const std::string safe = printable(text.empty() ? "-" : text);
    std::string cell;
    std::string_view rest = safe;
    for (std::size_t count = 0; count < width; ++count) {
        const std::string_view character =
            rest.substr(0, rest.empty() ? 0 : std::max<std::size_t>(utf8_length(rest), 1));
        rest.remove_prefix(character.size());
        if (character.empty()) {
            cell += ' ';
        } else {
            cell += character == " " ? "_" : character;
        }
    }
    return cell;
}

void XmlWriter::add_line(std::string_view line) {
    text_.append(2 * (depth_ + open_.size()), ' ').append(line).push_back('\n');
}

void XmlWriter::open(std::string_view name, std::string_view attributes) {
    add_line(format("<{}{}>", name, attributes));
    open_.push_back(name);
}

void XmlWriter::close() {
    const std::string_view name = open_.back();
    open_.pop_back();
    add_line(format("</{}>", name));
}

std::string XmlWriter::finish() && {
    while (!open_.empty()) close();
    return std::move(text_);
}

}  // namespace drover::sge
