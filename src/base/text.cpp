#include "base/text.hpp"

#include <algorithm>
#include <numeric>

#include <utf8.h>

#include "base/format.hpp"

namespace drover {
namespace {

constexpr std::string_view white_space = " \t\r\n\v\f";

std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<std::size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : from) {
        std::size_t diagonal = row[0]++;
        for (std::size_t column = 1; column < row.size(); ++column) {
            const std::size_t replaced = diagonal + (letter == to[column - 1] ? 0 : 1);
            diagonal = row[column];
            row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
        }
    }
    return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
    const std::size_t first = text.find_first_not_of(white_space);
    if (first == std::string_view::npos) return {};
    return text.substr(first, text.find_last_not_of(white_space) - first + 1);
}

std::string lowercase(std::string_view text) {
    std::string lower(text);
    for (char& letter : lower) {
        if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    }
    return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> pieces;
    for (;;) {
        const std::size_t end = text.find(separator);
        pieces.push_back(text.substr(0, end));
        if (end == std::string_view::npos) return pieces;
        text.remove_prefix(end + 1);
    }
}

std::pair<std::string_view, std::string_view> split_once(std::string_view text, char separator) {
    const std::size_t at = text.find(separator);
    if (at == std::string_view::npos) return {text, ""};
    return {text.substr(0, at), text.substr(at + 1)};
}

std::vector<std::string_view> split_on_spaces(std::string_view text) {
    std::vector<std::string_view> words;
    for (text = trim(text); !text.empty(); text = trim(text.substr(words.back().size()))) {
        words.push_back(text.substr(0, text.find_first_of(white_space)));
    }
    return words;
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
    std::string joined;
    for (const std::string& piece : pieces) {
        if (&piece != pieces.data()) joined += separator;
        joined += piece;
    }
    return joined;
}

std::string count_of(std::uint64_t count, std::string_view noun) {
    return format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

bool is_slip_for(std::string_view typed, std::string_view word) {
    constexpr std::size_t min_word_bytes = 4;
    constexpr std::size_t long_word_bytes = 8;
    if (word.size() < min_word_bytes || typed.size() > 2 * word.size()) return false;
    return edit_distance(lowercase(typed), lowercase(word)) <=
           (word.size() < long_word_bytes ? 1U : 2U);
}

std::optional<std::string> nearest_word(std::string_view word,
                                        const std::vector<std::string>& candidates) {
    constexpr std::size_t max_word_bytes = 256;
    constexpr std::size_t min_prefix_bytes = 3;
    const std::string typed = lowercase(word.substr(0, max_word_bytes));
    std::optional<std::string> nearest;
    std::size_t best = std::max<std::size_t>(2, typed.size() / 3) + 1;
    for (const std::string& candidate : candidates) {
        const std::string known = lowercase(candidate);
        std::size_t distance = edit_distance(typed, known);
        if (std::min(typed.size(), known.size()) >= min_prefix_bytes &&
            (typed.starts_with(known) || known.starts_with(typed))) {
            distance = std::min<std::size_t>(distance, 2);
        }
        if (distance < best) {
            best = distance;
            nearest = candidate;
        }
    }
    return nearest;
}

std::string suggestion(std::string_view word, const std::vector<std::string>& candidates) {
    const auto nearest = nearest_word(word, candidates);
    return nearest ? format("; did you mean '{}'?", *nearest) : "";
}

std::size_t utf8_length(std::string_view text) {
    constexpr std::size_t max_character_bytes = 4;
    // Most text is ASCII, and printable() takes twice as long without this shortcut.
    if (!text.empty() && static_cast<unsigned char>(text.front()) < 0x80) return 1;
    const std::string_view start = text.substr(0, max_character_bytes);
    if (utf8::find_invalid(start.begin(), start.end()) == start.begin()) return 0;
    const auto* end = start.begin();
    utf8::unchecked::next(end);
    return static_cast<std::size_t>(end - start.begin());
}

char32_t code_point(std::string_view character) {
    return utf8::unchecked::peek_next(character.begin());
}

bool is_control_character(char32_t code) {
    const auto is_within = [code](char32_t first, char32_t last) {
        return code >= first && code <= last;
    };
    // After C0, DEL and C1 come Unicode's Bidi_Control, with the line and paragraph separators.
    return code < 0x20 || is_within(0x7f, 0x9f) || code == 0x061c || is_within(0x200e, 0x200f) ||
           is_within(0x2028, 0x202e) || is_within(0x2066, 0x2069);
}

std::string printable(std::string_view text) {
    std::string safe;
    while (!text.empty()) {
        const std::size_t length = utf8_length(text);
        const std::string_view character = text.substr(0, std::max<std::size_t>(length, 1));
        text.remove_prefix(character.size());
        if (length > 0 && !is_control_character(code_point(character))) {
            safe += character;
        } else if (character == "\n") {
            safe += "\\n";
        } else if (character == "\t") {
            safe += "\\t";
        } else if (character == "\r") {
            safe += "\\r";
        } else {
            for (const char byte : character) {
                safe += format("\\x{:02x}", static_cast<unsigned char>(byte));
            }
        }
    }
    return safe;
}

std::string in_quotes(std::string_view text) {
    constexpr std::size_t max_shown_bytes = 200;
    return format("'{}{}'", printable(text.substr(0, max_shown_bytes)),
                  text.size() > max_shown_bytes ? "..." : "");
}

std::string shell_quote(std::string_view text) {
    constexpr std::string_view plain =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
    if (!text.empty() && text.find_first_not_of(plain) == std::string_view::npos) {
        return std::string(text);
    }
    std::string word = "'";
    for (const char letter : text) {
        if (letter == '\'') {
            word += "'\\''";
        } else {
            word += letter;
        }
    }
    return word + "'";
}

bool is_among_words(std::string_view word, std::string_view words) {
    const auto all = split_on_spaces(words);
    return std::ranges::find(all, word) != all.end();
}

bool is_digits(std::string_view text) {
    return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace drover
