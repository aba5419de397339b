#include "cli/logout.hpp"

#include <gmock/gmock.h>

#include "sample_tree.hpp"

namespace drover::cli {
namespace {

TEST(Logout, ASessionFollowsLogindsSettings) {
    SampleTree tree;
    const auto ends_jobs = [&](const std::string& user) {
        return assess_logout(tree.root(), user, "0::/user.slice/user-1.slice/session-3.scope\n")
            .ends_jobs;
    };
    tree.write("etc/systemd/logind.conf", "[Login]\n#KillUserProcesses=no\n");
    EXPECT_FALSE(ends_jobs("ada"));
    tree.write("usr/lib/systemd/logind.conf.d/10.conf", "KillUserProcesses = yes\n");
    EXPECT_TRUE(ends_jobs("ada"));
    EXPECT_FALSE(ends_jobs("root"));
    tree.write("etc/systemd/logind.conf.d/20.conf", "KillExcludeUsers=bo ada\n");
    EXPECT_FALSE(ends_jobs("ada"));
}

TEST(Logout, AServiceNeedsLingering) {
    SampleTree tree;
    const char* service = "0::/user.slice/user-1.slice/user@1.service/app.slice/drover.service\n";
    EXPECT_TRUE(assess_logout(tree.root(), "ada", service).ends_jobs);
    tree.write("var/lib/systemd/linger/ada", "");
    EXPECT_FALSE(assess_logout(tree.root(), "ada", service).ends_jobs);
}

}  // namespace
}  // namespace drover::cli
