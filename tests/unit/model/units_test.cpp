#include "model/units.hpp"

#include <gmock/gmock.h>

#include "model/limits.hpp"
#include "refusal.hpp"

namespace drover {
namespace {

TEST(Units, Sizes) {
    for (const char* text : {"8g", "8G", "8 GiB", "8Gi", "8192M"}) {
        EXPECT_EQ(parse_size_bytes(text), 8 * gibibyte) << text;
    }
    EXPECT_EQ(parse_size_bytes("1.5G"), 1536 * mebibyte);
    EXPECT_EQ(parse_size_bytes("8GB"), 8'000'000'000U);
    for (const char* text :
         {"", "8", "G", "-1G", "1,5G", "1e3M", "8 GiBs", "1.2.3G", "99999P", "inf"}) {
        EXPECT_THROW(parse_size_bytes(text), Error) << text;
    }
    EXPECT_EQ(format_size(1536 * mebibyte), "1.5 GiB");
    EXPECT_EQ(format_size_option((2 * gibibyte) - 1), "2G");
}

TEST(Units, Durations) {
    for (const char* text :
         {"5400s", "1h30m", "1h 30m", "01:30:00", "1.5h", "90 min", "0-01:30:00"}) {
        EXPECT_EQ(parse_duration_s(text), 5400) << text;
    }
    EXPECT_EQ(parse_duration_s("0.2s"), 1);
    EXPECT_EQ(parse_duration_s("1.1h"), 3960);
    for (const char* text : {"", "90", "1:30", "1h30", "-5s", "h", "5ms", "999999999d"}) {
        EXPECT_THROW(parse_duration_s(text), Error) << text;
    }
    EXPECT_EQ(format_duration(3'100), "3.1s");
    EXPECT_EQ(format_duration(5'400'000), "1h30m");
}

TEST(Units, StartTimes) {
    const TimeMs now = parse_start_time("2030-06-10 12:00", 0);
    EXPECT_EQ(parse_start_time("1970-01-02T00:00:01Z", now), 86'401'000);
    EXPECT_EQ(parse_start_time("+10m", now), now + 600'000);
    EXPECT_EQ(parse_start_time("18:30", now), parse_start_time("2030-06-10T18:30", 0));
    EXPECT_EQ(parse_start_time("06:00", now), parse_start_time("2030-06-11T06:00:00", 0));
    for (const char* text : {"", "10", "25:00", "2030-02-30", "soon"}) {
        EXPECT_THROW(parse_start_time(text, now), Error) << text;
    }
}

}  // namespace
}  // namespace drover
