#include "drmaa/times.hpp"

#include <gtest/gtest.h>

#include "base/error.hpp"
#include "model/units.hpp"

namespace drover::drmaa {
namespace {

std::string next_in_utc(std::string_view text) {
    const TimeMs now = parse_start_time("2029-01-31T12:00:00Z", 0);
    return format_utc_time(parse_partial_time(text, now)).substr(0, 19);
}

TEST(PartialTime, TheFirstPartLeftOutMovesOnIfTheMomentHasPassed) {
    EXPECT_EQ(next_in_utc("13:30 +00:00"), "2029-01-31T13:30:00");
    EXPECT_EQ(next_in_utc("11:30:15 +00:00"), "2029-02-01T11:30:15");
    EXPECT_EQ(next_in_utc("05 08:00 +00:00"), "2029-02-05T08:00:00");
    EXPECT_EQ(next_in_utc("01/05 08:00 +00:00"), "2030-01-05T08:00:00");
    EXPECT_EQ(next_in_utc("31/01/05 08:00 +00:00"), "2031-01-05T08:00:00");
    EXPECT_EQ(next_in_utc("28/01/05 08:00 +00:00"), "2128-01-05T08:00:00");
}

TEST(PartialTime, MonthsAndYearsWithoutThatDayArePassedOver) {
    EXPECT_EQ(next_in_utc("30 08:00 +00:00"), "2029-03-30T08:00:00");
    EXPECT_EQ(next_in_utc("02/29 08:00 +00:00"), "2032-02-29T08:00:00");
}

TEST(PartialTime, AnOffsetAlsoDecidesWhichDayItIs) {
    EXPECT_EQ(next_in_utc("2002/09/03 16:47:27 -07:00"), "2002-09-03T23:47:27");
    EXPECT_EQ(next_in_utc("02:00+13:00"), "2029-01-31T13:00:00");
}

TEST(PartialTime, WithoutAnOffsetItIsLocal) {
    EXPECT_EQ(parse_partial_time("2030/07/01 09:15", 0), parse_start_time("2030-07-01T09:15", 0));
}

TEST(PartialTime, AnythingElseIsRefused) {
    for (const char* text :
         {"", "junk", "10", "24:00", "10:60", "1:2:3:4", "13/01 10:00", "02/30 10:00", "00 10:00",
          "1/2/3/4 10:00", "10:00 +1", "1 2 10:00", "2030-01-01 10:00", "9999 10:00"}) {
        EXPECT_THROW(next_in_utc(text), Error) << text;
    }
}

TEST(TimeLimit, HasUpToThreePartsOfAnySize) {
    EXPECT_EQ(parse_time_limit_s("90"), 90);
    EXPECT_EQ(parse_time_limit_s("90:30"), 5430);
    EXPECT_EQ(parse_time_limit_s("48:00:01"), 172801);
    for (const char* text : {"", "1h", "-1", "1:2:3:4", "1::2", "4000000000:0:0"})
        EXPECT_THROW(parse_time_limit_s(text), Error) << text;
}

}  // namespace
}  // namespace drover::drmaa
