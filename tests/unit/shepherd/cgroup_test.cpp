// On a tree of ordinary files: these show what is read and written, not what the kernel then does.
#include "shepherd/cgroup.hpp"

#include <gtest/gtest.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/files.hpp"
#include "sample_tree.hpp"

namespace drover::shepherd {
namespace {

class Cgroup : public testing::Test {
protected:
    void SetUp() override {
        tree.write("unit/cgroup.controllers", "cpu memory pids\n");
        tree.write("unit/cgroup.subtree_control");
        tree.write("unit/cgroup.procs", "10\n11\n");
        tree.write("unit/drover-daemons/cgroup.procs");
        tree.write("proc/self/exe");
        for (const char* const process : {"proc/10", "proc/11"}) {
            std::filesystem::create_symlink("self", tree.path(process));
        }
        if (::setxattr(tree.path("unit").c_str(), "user.delegate", "1", 1, 0) != 0 &&
            ::geteuid() == 0) {
            GTEST_SKIP() << "root needs extended attributes to see a delegation";
        }
    }

    std::optional<std::string> claim(std::string_view directory = "unit") {
        return claim_delegated_cgroup(tree.path(directory), tree.path("proc"));
    }

    std::string content(std::string_view name) { return read_file(tree.path(name)); }

    SampleTree tree;
};

TEST_F(Cgroup, AServiceIsUsedOnlyFromTheLeafThatSystemdMadeForIt) {
    std::filesystem::rename(tree.path("unit"), tree.path("drover.service"));
    EXPECT_EQ(claim("drover.service"), std::nullopt);
    EXPECT_EQ(content("drover.service/cgroup.subtree_control"), "");
    EXPECT_EQ(claim("drover.service/drover-daemons"), tree.path("drover.service"));
    EXPECT_EQ(content("drover.service/cgroup.subtree_control"), "+memory");
}

TEST_F(Cgroup, TheDaemonsMoveToALeafAndMemoryIsHandedDown) {
    EXPECT_EQ(claim(), tree.path("unit"));
    EXPECT_EQ(content("unit/drover-daemons/cgroup.procs"), "11");
    EXPECT_EQ(content("unit/cgroup.subtree_control"), "+memory");
}

TEST_F(Cgroup, ALaterWorkerFindsTheParentFromTheLeaf) {
    tree.write("unit/cgroup.subtree_control", "memory\n");
    EXPECT_EQ(claim("unit/drover-daemons"), tree.path("unit"));
}

TEST_F(Cgroup, OneThatHoldsAnotherProgramIsLeftAlone) {
    tree.write("unit/cgroup.procs", "10\n12\n");
    tree.write("proc/12/exe");
    EXPECT_EQ(claim(), std::nullopt);
    EXPECT_EQ(content("unit/drover-daemons/cgroup.procs"), "");
    EXPECT_EQ(content("unit/cgroup.subtree_control"), "");
}

TEST_F(Cgroup, OneWithoutTheMemoryControllerIsLeftAlone) {
    tree.write("unit/cgroup.controllers", "cpu pids\n");
    EXPECT_EQ(claim(), std::nullopt);
}

TEST_F(Cgroup, OneThatWasNotDelegatedIsLeftAlone) {
    if (::geteuid() != 0) GTEST_SKIP() << "needs root";
    ::removexattr(tree.path("unit").c_str(), "user.delegate");
    EXPECT_EQ(claim(), std::nullopt);
}

TEST_F(Cgroup, ATaskGetsItsLimitAndOnlyThatCountsAsOutOfMemory) {
    for (const char* const name :
         {"cgroup.procs", "memory.max", "memory.swap.max", "memory.oom.group"}) {
        tree.write(format("unit/task/{}", name));
    }
    const TaskCgroup cgroup(tree.path("unit/task"), 1048576);
    EXPECT_EQ(content("unit/task/memory.max"), "1048576");
    EXPECT_EQ(content("unit/task/memory.swap.max"), "0");
    EXPECT_EQ(content("unit/task/memory.oom.group"), "1");
    tree.write("unit/task/memory.events", "max 0\noom 0\noom_kill 1\n");
    EXPECT_FALSE(cgroup.was_killed_for_memory());
    tree.write("unit/task/memory.events", "max 9\noom 1\noom_kill 1\n");
    EXPECT_TRUE(cgroup.was_killed_for_memory());
}

TEST_F(Cgroup, ATaskCgroupThatTakesNoLimitIsRemovedAgain) {
    EXPECT_THROW(TaskCgroup(tree.path("unit/task"), 1), Error);
    EXPECT_FALSE(path_exists(tree.path("unit/task")));
}

}  // namespace
}  // namespace drover::shepherd
