#include "drmaa/times.hpp"

#include <array>
#include <ctime>
#include <optional>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/limits.hpp"

namespace drover::drmaa {
namespace {

constexpr int tm_first_year = 1900;
constexpr int max_years_between_leap_days = 8;

// The parts of a date, from the right. The first that is left out is the one that may move on.
enum DatePart : std::uint8_t { day_part, month_part, year_part, century_part, no_part };

struct PartialTime {
    std::vector<int> date;  // by DatePart
    std::vector<int> clock;
    std::optional<int> utc_offset_s;
};

// Each is at most its limit. None if the text is anything else.
std::vector<int> numbers_within(std::string_view text, char separator,
                                std::initializer_list<unsigned> limits) {
    std::vector<int> numbers;
    for (const std::string_view piece : split(text, separator)) {
        const auto number = parse_number<unsigned>(piece);
        if (numbers.size() == limits.size() || !number || *number > limits.begin()[numbers.size()])
            return {};
        numbers.push_back(static_cast<int>(*number));
    }
    return numbers;
}

std::optional<PartialTime> read_partial_time(std::string_view text) {
    PartialTime time;
    if (const std::size_t sign = text.find_first_of("+-"); sign != std::string_view::npos) {
        const auto offset = numbers_within(trim(text.substr(sign + 1)), ':', {14, 59});
        if (offset.size() != 2) return std::nullopt;
        time.utc_offset_s = (text[sign] == '-' ? -60 : 60) * (offset[0] * 60 + offset[1]);
        text = text.substr(0, sign);
    }
    const auto words = split_on_spaces(text);
    if (words.empty() || words.size() > 2) return std::nullopt;
    time.clock = numbers_within(words.back(), ':', {23, 59, 61});
    if (time.clock.size() < 2) return std::nullopt;
    time.clock.resize(3);
    if (words.size() == 1) return time;

    const auto date = numbers_within(words.front(), '/', {9999, 31, 31});
    if (date.empty()) return std::nullopt;
    time.date.assign(date.rbegin(), date.rend());
    if (date.size() == 3 && date.front() >= 100) {
        time.date.back() = date.front() % 100;
        time.date.push_back(date.front() / 100);
    }
    return time;
}

// With the first part that was left out `steps` later than today's. None if there is no such day.
std::optional<std::time_t> moment_of(const PartialTime& time, const std::tm& today, int steps) {
    const int this_year = today.tm_year + tm_first_year;
    std::array<int, no_part> date{today.tm_mday, today.tm_mon + 1, this_year % 100,
                                  this_year / 100};
    std::copy(time.date.begin(), time.date.end(), date.begin());
    if (time.date.size() < date.size()) date.at(time.date.size()) += steps;
    if (time.date.size() > month_part && (date[month_part] < 1 || date[month_part] > 12))
        return std::nullopt;

    std::tm calendar{.tm_min = time.clock[1],
                     .tm_hour = time.clock[0],
                     .tm_mday = date[day_part],
                     .tm_mon = date[month_part] - 1,
                     .tm_year = (date[century_part] * 100) + date[year_part] - tm_first_year,
                     .tm_isdst = -1};
    const std::time_t moment =
        time.utc_offset_s ? ::timegm(&calendar) - *time.utc_offset_s : std::mktime(&calendar);
    if (!time.date.empty() && calendar.tm_mday != date[day_part]) return std::nullopt;
    return moment + time.clock[2];
}

std::optional<std::time_t> next_moment(const PartialTime& time, std::time_t now_s) {
    std::tm today{};
    if (time.utc_offset_s) {
        const std::time_t shifted_s = now_s + *time.utc_offset_s;
        ::gmtime_r(&shifted_s, &today);
    } else {
        ::localtime_r(&now_s, &today);
    }
    for (int steps = 0; steps <= max_years_between_leap_days; ++steps) {
        const auto moment = moment_of(time, today, steps);
        if (time.date.size() == no_part || moment >= now_s) return moment;
    }
    return std::nullopt;
}

}  // namespace

std::int64_t parse_time_limit_s(std::string_view text) {
    const auto parts = split(trim(text), ':');
    std::int64_t total_s = 0;
    for (const std::string_view part : parts) {
        const auto number = parse_number<std::uint32_t>(part);
        if (!number || parts.size() > 3) {
            refuse("{} is not a length of time; write seconds, or [[h:]m:]s", in_quotes(text));
        }
        total_s = (total_s * 60) + *number;
    }
    if (total_s > max_duration_s) refuse("{} is over the longest time, 100 years", in_quotes(text));
    return total_s;
}

TimeMs parse_partial_time(std::string_view text, TimeMs now) {
    const auto time = read_partial_time(text);
    const auto moment = time ? next_moment(*time, now / ms_per_s) : std::nullopt;
    if (!moment) {
        refuse("{} is not a time; write [[[[CC]YY/]MM/]DD] hh:mm[:ss] [+UU:uu]", in_quotes(text));
    }
    return *moment * ms_per_s;
}

}  // namespace drover::drmaa
