#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/clock.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/spawn.hpp"
#include "sample_tree.hpp"
#include "shepherd/processes.hpp"
#include "shepherd/remove_tree.hpp"
#include "shepherd/sweep.hpp"
#include "shepherd/workspace.hpp"

namespace drover::shepherd {
namespace {

Footprint footprint_in(const SampleTree& tree) {
    Footprint footprint = new_footprint({.scratch = tree.root()}, "");
    footprint.memory_scratch = tree.root();
    return footprint;
}

TEST(RemoveTree, RemovesLinksButNotWhatTheyName) {
    const SampleTree tree;
    tree.write("home/thesis");
    tree.write("job/folder/file");
    std::filesystem::create_symlink(tree.path("home"), tree.path("job/folder/link"));
    std::filesystem::create_symlink(tree.path("home"), tree.path("link"));
    EXPECT_TRUE(remove_tree(tree.path("job")));
    EXPECT_TRUE(remove_tree(tree.path("link")));
    EXPECT_EQ(list_directory(tree.root()), std::vector<std::string>{"home"});
    EXPECT_TRUE(path_exists(tree.path("home/thesis")));
}

TEST(RemoveTree, RemovesATreeDeeperThanAnyPath) {
    const SampleTree tree;
    Fd level(::open(tree.root().c_str(), O_PATH));
    for (int depth = 0; depth < 1000; ++depth) {
        ASSERT_EQ(::mkdirat(level.get(), "level", 0700), 0);
        level = Fd(::openat(level.get(), "level", O_PATH));
    }
    EXPECT_TRUE(remove_tree(tree.path("level")));
}

TEST(Workspace, HandsOnOnlyAnUntouchedDirectory) {
    const SampleTree tree;
    Workspace workspace(footprint_in(tree), Isolation::plain);
    const std::string first = workspace.temporary_directory();
    workspace.clean(true);
    EXPECT_EQ(workspace.temporary_directory(), first);

    // Many times, since a change within the clock tick of the directory's making must show too.
    for (int task = 0; task < 50; ++task) {
        const std::string used = workspace.temporary_directory();
        replace_file(used + "/file", "");
        EXPECT_TRUE(workspace.clean(true).empty());
        EXPECT_FALSE(path_exists(used));
    }
}

TEST(Workspace, RecoversFromATaskThatRemovedItsDirectory) {
    const SampleTree tree;
    Workspace workspace(footprint_in(tree), Isolation::plain);
    ::rmdir(workspace.temporary_directory().c_str());
    workspace.clean(true);
    EXPECT_TRUE(is_directory(workspace.temporary_directory()));
}

TEST(Marker, AnOuterMarkCoversNestedOnesButNotTheReverse) {
    const std::uint64_t hard = (std::uint64_t{1} << 61U) + 5;
    const Marker outer{{hard, hard}};
    const Marker nested{{hard - 100, hard}};
    EXPECT_TRUE(outer.is_on(nested.limits));
    EXPECT_TRUE(nested.is_on(nested.limits));
    EXPECT_FALSE(nested.is_on(outer.limits));
    EXPECT_FALSE(nested.is_on({hard - 101, hard}));
    EXPECT_FALSE(outer.is_on({hard + 1, hard + 1}));
}

TEST(Marker, OrdinaryLimitsFromADamagedRecordMatchNothing) {
    for (const std::uint64_t limit : {std::uint64_t{0}, std::uint64_t{1024}, ~std::uint64_t{0}}) {
        EXPECT_FALSE((Marker{{limit, limit}}.is_on({limit, limit})));
    }
}

TEST(Sweep, EndsOnlyWhatIsMarkedAndRemovesOnlyWhatHasThePrefix) {
    const SampleTree tree;
    const Footprint footprint = footprint_in(tree);
    const Footprint neighbour = footprint_in(tree);
    if (!footprint.marker) GTEST_SKIP() << "the hard limit on file locks is too low";
    tree.write(footprint.prefix + "abcdef/file");
    tree.write(neighbour.prefix + "abcdef/file");
    const SpawnOptions sleeper{.program = "sleep", .arguments = {"sleep", "100"}};
    Child marked(sleeper);
    const Child marked_otherwise(sleeper);
    const Child unmarked(sleeper);
    apply_marker(*footprint.marker, marked.pid());
    apply_marker(*neighbour.marker, marked_otherwise.pid());

    for (Sweep sweep({footprint}); !sweep.step();) sleep_ms(1);

    EXPECT_EQ(marked.wait(), SIGTERM);
    EXPECT_FALSE(process_status(marked_otherwise.pid())->has_ended);
    EXPECT_FALSE(process_status(unmarked.pid())->has_ended);
    EXPECT_EQ(list_directory(tree.root()), std::vector{neighbour.prefix + "abcdef"});
}

TEST(Sweep, ABlankPrefixRemovesNothing) {
    const SampleTree tree;
    tree.write("folder/file");
    remove_directories_of({.scratch = tree.root()});
    EXPECT_TRUE(path_exists(tree.path("folder/file")));
}

}  // namespace
}  // namespace drover::shepherd
