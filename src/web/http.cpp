#include "web/http.hpp"

#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::web {
namespace {

std::optional<std::string_view> value_in(const HttpRequest::Values& values, std::string_view name) {
    const auto found = values.find(name);
    if (found == values.end()) return std::nullopt;
    return found->second;
}

std::string decode_query_text(std::string_view text) {
    constexpr int hexadecimal = 16;
    std::string decoded;
    for (; !text.empty(); text.remove_prefix(1)) {
        if (text.front() != '%') {
            decoded += text.front() == '+' ? ' ' : text.front();
            continue;
        }
        unsigned char byte = 0;
        if (text.size() < 3 ||
            std::from_chars(&text[1], &text[2] + 1, byte, hexadecimal).ptr != &text[2] + 1) {
            refuse("the query has a % without two hexadecimal digits after it");
        }
        decoded += static_cast<char>(byte);
        text.remove_prefix(2);
    }
    return decoded;
}

}  // namespace

std::optional<std::string_view> HttpRequest::header(std::string_view name) const {
    return value_in(headers, name);
}

std::optional<std::string_view> HttpRequest::parameter(std::string_view name) const {
    return value_in(query, name);
}

std::optional<std::uint64_t> HttpRequest::number(std::string_view name, std::uint64_t least,
                                                 std::uint64_t most) const {
    const auto text = parameter(name);
    if (!text) return std::nullopt;
    const auto value = parse_number<std::uint64_t>(*text);
    if (!value || *value < least || *value > most) {
        refuse("{} takes a whole number from {} to {}, not {}", name, least, most,
               in_quotes(*text));
    }
    return value;
}

bool HttpRequest::flag(std::string_view name) const {
    const std::string_view text = parameter(name).value_or("false");
    if (text != "true" && text != "false") {
        refuse("{} takes true or false, not {}", name, in_quotes(text));
    }
    return text == "true";
}

void HttpRequest::set_target(std::string_view target) {
    const std::size_t mark = target.find('?');
    path = target.substr(0, mark);
    if (mark == std::string_view::npos) return;
    for (const std::string_view pair : split(target.substr(mark + 1), '&')) {
        if (pair.empty()) continue;
        const std::size_t equals = std::min(pair.find('='), pair.size());
        const std::string name = decode_query_text(pair.substr(0, equals));
        if (!query.emplace(name, decode_query_text(pair.substr(std::min(equals + 1, pair.size()))))
                 .second) {
            refuse("the parameter {} is there twice", in_quotes(name));
        }
    }
}

}  // namespace drover::web
