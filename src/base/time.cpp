#include "base/time.hpp"

#include <array>
#include <ctime>

#include "base/format.hpp"

namespace drover {
namespace {

std::string format_calendar(const std::tm& calendar, const char* pattern) {
    constexpr std::size_t max_text_bytes = 128;
    std::array<char, max_text_bytes> text{};
    return {text.data(), std::strftime(text.data(), text.size(), pattern, &calendar)};
}

}  // namespace

std::string format_time(TimeMs time, const char* pattern) {
    const std::time_t seconds = time / ms_per_s;
    std::tm calendar{};
    ::localtime_r(&seconds, &calendar);
    return format_calendar(calendar, pattern);
}

std::string format_utc_time(TimeMs time) {
    const std::time_t seconds = time / ms_per_s;
    std::tm calendar{};
    ::gmtime_r(&seconds, &calendar);
    return format("{}.{:03}Z", format_calendar(calendar, "%Y-%m-%dT%H:%M:%S"), time % ms_per_s);
}

std::optional<std::tm> parse_calendar(const std::string& text, const char* pattern, std::tm start) {
    const char* const end = ::strptime(text.c_str(), pattern, &start);
    if (end != text.c_str() + text.size()) return std::nullopt;
    return start;
}

}  // namespace drover
