#include "drmaa/job_template.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <map>

#include "drmaa/boundary.hpp"

namespace drover::drmaa {
namespace {

TEST(Template, EveryFieldKeepsTheLastValuesThatItWasGiven) {
    using Values = std::vector<std::string>;
    EXPECT_TRUE(rc::check([](const std::vector<std::pair<std::uint8_t, Values>>& changes) {
        Template packed;
        std::map<Field, Values> plain;
        for (const auto& [number, values] : changes) {
            const auto field = static_cast<Field>(number % names_of(Field{}).size());
            plain[field] = values;
            packed.set(field, std::vector<std::string_view>(values.begin(), values.end()));
        }
        for (const auto& [field, values] : plain) RC_ASSERT(packed.vector(field) == values);
    }));
}

TEST(Template, AnEmptyValueIsNotTheSameAsNone) {
    Template job;
    EXPECT_FALSE(job.is_set(Field::hard_wall_limit));
    EXPECT_EQ(job.scalar(Field::submission_state), "drmaa_active");
    job.set(Field::hard_wall_limit, std::array{std::string_view()});
    EXPECT_TRUE(job.is_set(Field::hard_wall_limit));
    EXPECT_EQ(job.scalar(Field::hard_wall_limit), "");
}

TEST(CopyOut, CutsBetweenCharacters) {
    const auto copied = [](std::string_view text, std::size_t size) {
        std::string buffer(size, 'x');
        copy_out(text, buffer.data(), size);
        return buffer.substr(0, buffer.find('\0'));
    };
    EXPECT_EQ(copied("abcdef", 4), "abc");
    EXPECT_EQ(copied("abc", 1), "");
    EXPECT_EQ(copied("a€b", 4), "a");
    EXPECT_EQ(copied("a€b", 5), "a€");
    EXPECT_EQ(copied("\xff\xfe\xfd", 3), "\xff\xfe");
}

}  // namespace
}  // namespace drover::drmaa
