#include "base/text.hpp"

#include <gmock/gmock.h>

#include "base/text_file.hpp"
#include "refusal.hpp"

namespace drover {
namespace {

TEST(Text, PrintableKeepsLettersAndDefusesTheRest) {
    EXPECT_EQ(printable("é漢\n\x1b[0m\xff\xc2\x9b\xed\xa0\x80"),
              R"(é漢\n\x1b[0m\xff\xc2\x9b\xed\xa0\x80)");
}

TEST(Text, ShellQuote) {
    EXPECT_EQ(shell_quote("a/b.c"), "a/b.c");
    EXPECT_EQ(shell_quote(""), "''");
    EXPECT_EQ(shell_quote("it's $x"), R"('it'\''s $x')");
}

TEST(Text, SuggestsOnlyWhatIsClose) {
    const std::vector<std::string> keys{"cpus", "mem", "priority"};
    EXPECT_EQ(nearest_word("prioirty", keys), "priority");
    EXPECT_EQ(nearest_word("memory", keys), "mem");
    EXPECT_EQ(nearest_word("elephant", keys), std::nullopt);
}

TEST(TextFile, NumbersLinesAsAnEditorDoes) {
    for (const char* content : {"\xef\xbb\xbfone\r\n \r\nthree", "one\r\rthree\r"}) {
        std::vector<std::string> seen;
        for_each_line(content, "f", [&](std::string_view line, std::size_t number) {
            seen.push_back(format("{}:{}", number, line));
        });
        EXPECT_THAT(seen, testing::ElementsAre("1:one", "3:three"));
    }
    EXPECT_EQ(refusal_of([] { for_each_line("\nx", "f", [](auto, auto) { refuse("no"); }); }),
              "f:2: no");
}

}  // namespace
}  // namespace drover
