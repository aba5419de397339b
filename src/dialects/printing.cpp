#include "dialects/printing.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"

namespace drover {
namespace {

std::string_view xml_entity(char byte) {
    constexpr std::string_view special = "<>&\"\t\n\r";
    constexpr std::string_view entities = "&lt; &gt; &amp; &quot; &#9; &#10; &#13;";
    const std::size_t position = special.find(byte);
    return position == std::string_view::npos ? "" : split(entities, ' ')[position];
}

}  // namespace

std::string escape_xml(std::string_view text) {
    std::string escaped;
    escaped.reserve(text.size());
    while (!text.empty()) {
        const std::size_t length = utf8_length(text);
        const std::string_view character = text.substr(0, std::max<std::size_t>(length, 1));
        if (const std::string_view entity = xml_entity(text.front()); !entity.empty()) {
            escaped += entity;
        } else if (length == 0 || is_control_byte(text.front()) || character == "\xef\xbf\xbe" ||
                   character == "\xef\xbf\xbf") {
            for (const char byte : character)
                escaped += format("\\x{:02x}", static_cast<unsigned char>(byte));
        } else {
            escaped += character;
        }
        text.remove_prefix(character.size());
    }
    return escaped;
}

std::string format_clock(std::int64_t seconds) {
    return format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

}  // namespace drover
