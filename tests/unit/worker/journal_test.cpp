#include "worker/journal.hpp"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>

#include "base/files.hpp"
#include "sample_tree.hpp"

namespace drover::worker {
namespace {

class JournalFile : public testing::Test {
protected:
    JournalFile() { journal.rewrite(header, {}, 0); }

    SampleTree tree;
    std::string path = tree.path("journal");
    JournalHeader header{"store", "boot", "incarnation"};
    Journal journal{path};
};

TEST_F(JournalFile, AddsUpToWhatIsStillOpen) {
    journal.append({.footprints = {{"a"}, {"b"}}, .started = {{1}, {2}, {3}}});
    journal.append({.cleared = {"a"}, .ended = {{1}, {2, {.outcome = {.exit_code = 7}}}}});
    journal.append({.acknowledged = {1, 3}});
    const JournalContent content = read_journal(path);
    EXPECT_TRUE(content.is_complete);
    EXPECT_EQ(content.header.incarnation, "incarnation");
    ASSERT_EQ(content.footprints.size(), 1);
    EXPECT_EQ(content.footprints[0].prefix, "b");
    EXPECT_EQ(content.attempts.started.size(), 2);
    ASSERT_EQ(content.attempts.ended.size(), 1);
    EXPECT_EQ(content.attempts.ended[0].result.outcome.exit_code, 7);
}

TEST_F(JournalFile, ATornLastEntryIsAsIfNeverWritten) {
    journal.append({.started = {{1}}});
    const std::size_t whole_bytes = read_file(path).size();
    journal.append({.started = {{2}}});
    const std::string bytes = read_file(path);
    for (std::size_t length = whole_bytes; length < bytes.size(); ++length) {
        tree.write("torn", bytes.substr(0, length));
        const JournalContent content = read_journal(tree.path("torn"));
        EXPECT_TRUE(content.is_complete);
        EXPECT_EQ(content.attempts.started.size(), 1);
    }
}

TEST_F(JournalFile, DamageKeepsWhatCameBeforeButIsNotComplete) {
    journal.append({.footprints = {{"a"}}});
    tree.write("damaged", read_file(path) + std::string(4096, '\0'));
    const JournalContent content = read_journal(tree.path("damaged"));
    EXPECT_FALSE(content.is_complete);
    EXPECT_EQ(content.footprints.size(), 1);
    EXPECT_FALSE(read_journal(tree.path("absent")).is_complete);
}

TEST_F(JournalFile, AFailedWriteLeavesItIncompleteUntilItIsRewritten) {
    journal.append({.footprints = {{"a"}}});
    rlimit usual{};
    ::getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit full{read_file(path).size(), usual.rlim_max};
    const auto handler = ::signal(SIGXFSZ, SIG_IGN);
    ::setrlimit(RLIMIT_FSIZE, &full);
    journal.append({.started = {{1}}});
    ::setrlimit(RLIMIT_FSIZE, &usual);
    ::signal(SIGXFSZ, handler);

    journal.append({.started = {{2}}});
    EXPECT_FALSE(read_journal(path).is_complete);
    EXPECT_EQ(read_journal(path).footprints.size(), 1);
    EXPECT_FALSE(journal.wants_rewrite(0));
    ASSERT_TRUE(journal.wants_rewrite(1000));
    journal.rewrite(header, {.started = {{1}, {2}}}, 1000);
    EXPECT_TRUE(read_journal(path).is_complete);
}

TEST_F(JournalFile, AsksToBeRewrittenBeforeItGrowsLarge) {
    const JournalEntry entry{.cleared = {std::string(10'000, 'x')}};
    for (int count = 0; count < 1000 && !journal.wants_rewrite(0); ++count) journal.append(entry);
    EXPECT_LT(read_file(path).size(), 2'000'000);
}

}  // namespace
}  // namespace drover::worker
