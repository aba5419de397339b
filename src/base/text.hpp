#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace drover {

std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);

// Keeps empty pieces: "a,,b" has three, and "" has one.
std::vector<std::string_view> split(std::string_view text, char separator);
std::vector<std::string_view> split_on_spaces(std::string_view text);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);

// "a=b=c" is "a" and "b=c". Without the separator, the second part is empty.
std::pair<std::string_view, std::string_view> split_once(std::string_view text, char separator);

// The whole of `text` as a decimal number that fits in T.
template <class T>
std::optional<T> parse_number(std::string_view text) {
    T value{};
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(end - text.size(), end, value);
    if (error != std::errc{} || stop != end) return std::nullopt;
    return value;
}

// "1 task", "2 tasks".
std::string count_of(std::uint64_t count, std::string_view noun);

// The candidate that `word` is most likely a misspelling of.
std::optional<std::string> nearest_word(std::string_view word,
                                        const std::vector<std::string>& candidates);

// "; did you mean 'x'?", or nothing if no candidate is close.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates);

// The length of the valid UTF-8 character that `text` starts with, or 0.
std::size_t utf8_length(std::string_view text);

// For one valid UTF-8 character.
char32_t code_point(std::string_view character);

constexpr bool is_control_byte(char byte) {
    return static_cast<unsigned char>(byte) < ' ' || byte == '\x7f';
}

// What a terminal obeys, or what reorders or breaks the line around it.
bool is_control_character(char32_t code);

// Safe for one line of a terminal: control characters and stray bytes become \n, \x1b and so on.
std::string printable(std::string_view text);

// For users' text in a message: printable, in quotes, and cut short if it is long.
std::string in_quotes(std::string_view text);

// A word that a POSIX shell reads back as `text`.
std::string shell_quote(std::string_view text);

// One or more, and nothing else.
bool is_digits(std::string_view text);

}  // namespace drover
