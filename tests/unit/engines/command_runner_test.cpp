#include <unistd.h>

#include "base/clock.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "engines/scripted_site.hpp"
#include "sample_tree.hpp"

namespace drover::engines {
namespace {

class SiteCommands : public testing::Test {
public:
    SiteCommands() {
        for (const char* name : {"sbatch", "squeue", "scancel", "sinfo"}) {
            write_program(format("site/{}", name), "eval \"$1\"");
        }
    }

    void write_program(const std::string& name, const std::string& body) const {
        tree.write(name, "#!/bin/sh\n" + body + "\n");
        std::filesystem::permissions(tree.path(name), std::filesystem::perms::owner_all);
    }

    [[nodiscard]] SiteAccess access(Environment environment = {}) const {
        environment.push_back(format("PATH={}:/usr/bin:/bin", tree.path("site")));
        return find_site(SiteKind::slurm, environment);
    }

    [[nodiscard]] CommandResult run(const std::string& line, const std::string& input = "",
                                    DurationMs timeout_ms = 60'000) const {
        return make_command_runner(access(), timeout_ms)->run({"sbatch", line}, input);
    }

    SampleTree tree;
};

TEST_F(SiteCommands, AreNeverDroversLookAlikes) {
    write_program("bin/drover", "echo wrong");
    write_program("libexec/drover/slurm/sbatch", "echo wrong");
    tree.write("links/keep");
    std::filesystem::create_symlink(tree.path("bin/drover"), tree.path("links/sbatch"));
    const std::string fakes = format("PATH={0}/libexec/drover/slurm:{0}/links:.", tree.root());

    const SiteAccess found = find_site(SiteKind::slurm, {fakes + ":" + tree.path("site")});
    EXPECT_EQ(found.command_directory, tree.path("site"));
    EXPECT_THAT(refusal_of([&] { find_site(SiteKind::slurm, {fakes}); }),
                HasSubstr("Slurm's own sbatch is not on PATH"));
}

TEST_F(SiteCommands, GetOnlyTheVariablesThatTheyNeed) {
    const auto runner = make_command_runner(
        access({"SQUEUE_STATES=PD", "SBATCH_PARTITION=x", "SLURM_MEM_PER_NODE=1", "SLURM_JOB_ID=3",
                "TOKEN=secret", "SLURM_CONF=/c"}),
        60'000);
    const std::string seen = runner->run({"squeue", "env | cut -d= -f1 | sort | xargs"}, "").output;
    EXPECT_THAT(seen, testing::MatchesRegex("LC_ALL PATH PWD (SHLVL )?SLURM_CONF( _)?\n"));
}

TEST_F(SiteCommands, TakeInputAndGiveBothStreams) {
    const std::string input(mebibyte, 'x');
    const CommandResult result = run("cat; echo no >&2; exit 3", input);
    EXPECT_EQ(result.exit_code, 3);
    EXPECT_TRUE(result.output == input);
    EXPECT_EQ(result.error, "no\n");
    EXPECT_EQ(run("true", input).exit_code, 0);
}

TEST_F(SiteCommands, EndWithTheirWholeGroupWhenTheyHang) {
    const CommandResult result = run("sleep 100 & echo $!; wait", "", 1000);
    EXPECT_TRUE(result.timed_out);
    EXPECT_EQ(result.exit_code, std::nullopt);
    EXPECT_THAT(result.error, HasSubstr("sbatch did not answer within 1"));
    ASSERT_NE(result.output, "");
    const std::string command_line = format("/proc/{}/cmdline", trim(result.output));
    const auto is_alive = [&] { return !try_read_file(command_line).value_or("").empty(); };
    for (int tries = 0; tries < 1000 && is_alive(); ++tries) sleep_ms(10);
    EXPECT_FALSE(is_alive());
}

TEST_F(SiteCommands, AreNotWaitedForThroughAHelperThatHoldsTheirPipes) {
    const CommandResult result = run("(while echo >&2; do sleep 0.1; done) & echo 7");
    EXPECT_EQ(result.exit_code, 0);
    EXPECT_EQ(result.output, "7\n");
}

TEST_F(SiteCommands, CannotFloodTheServer) {
    const CommandResult result = run("yes");
    EXPECT_EQ(result.exit_code, std::nullopt);
    EXPECT_EQ(result.output, "");
    EXPECT_THAT(result.error, HasSubstr("wrote more than 64 MiB"));
}

TEST_F(SiteCommands, CanBeAborted) {
    const Pipe abort = make_pipe();
    ASSERT_TRUE(write_all(abort.writer.get(), "x"));
    const CommandResult result =
        make_command_runner(access(), 60'000, abort.reader.get())->run({"sbatch", "sleep 100"}, "");
    EXPECT_THAT(result.error, HasSubstr("sbatch was interrupted"));
}

}  // namespace
}  // namespace drover::engines
