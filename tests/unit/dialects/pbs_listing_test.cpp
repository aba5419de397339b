// The expected layouts are those of Torque 6.1.3 and OpenPBS 23.06.06.
#include <gmock/gmock.h>

#include "dialects/pbs/job_table.hpp"
#include "dialects/pbs/queues.hpp"
#include "model/limits.hpp"

namespace drover::pbs {
namespace {

class PbsTables : public testing::Test {
protected:
    std::string row(Dialect dialect, const TableStyle& style = {}) {
        const JobView view{.job = &job_, .target = {20}, .state = State::running, .latest = &run_};
        return table_row({dialect, "alice", "node1", 4000}, style, view);
    }

    JobInfo job_{.id = 20, .spec = {.name = "a_rather_long_job_name_here"}};
    Attempt run_{.request = {.cpus = 2, .memory_bytes = 200 * mebibyte, .time_limit_s = 600},
                 .started_at = 0,
                 .placements = {{.host = "node1", .cpus = 2}}};
};

TEST_F(PbsTables, Torque) {
    EXPECT_EQ(
        row(Dialect::torque),
        "20.drover                  ...job_name_here alice           00:00:00 R batch          \n");
    const TableStyle style{.alternative = true, .shows_hosts = true, .hosts_on_same_line = true};
    EXPECT_EQ(table_header(Dialect::torque, style) + row(Dialect::torque, style), R"(
drover: 
                                                                                  Req'd       Req'd       Elap
Job ID                  Username    Queue    Jobname          SessID  NDS   TSK   Memory      Time    S   Time
----------------------- ----------- -------- ---------------- ------ ----- ------ --------- --------- - ---------
20.drover               alice       batch    a_rather_long_jo    --      1      2     200mb  00:10:00 R  00:00:04   node1/0-1
)");
}

TEST_F(PbsTables, OpenPbs) {
    EXPECT_EQ(row(Dialect::pbs),
              "20.drover         a_rather_long_j* alice             00:00:00 R workq           \n");
    const TableStyle style{.alternative = true};
    EXPECT_EQ(table_header(Dialect::pbs, style) + row(Dialect::pbs, style), R"(
drover: 
                                                            Req'd  Req'd   Elap
Job ID          Username Queue    Jobname    SessID NDS TSK Memory Time  S Time
--------------- -------- -------- ---------- ------ --- --- ------ ----- - -----
20.drover       alice    workq    a_rather_*    --    1   2  200mb 00:10 R 00:00
)");
}

TEST(PbsCells, AreOneWordOfWholeCharacters) {
    EXPECT_EQ(table_cell("a b\nc", 16), "a_b\\nc");
    EXPECT_EQ(table_cell("ééééé", 5, "*"), "ééééé");
    EXPECT_EQ(table_cell("éééééé", 5, "*"), "éééé*");
}

TEST(PbsQueues, Rows) {
    EXPECT_THAT(
        queue_status_table(Dialect::torque, {{"batch", {.running = 2, .held = 4, .complete = 18}}}),
        testing::EndsWith("batch                0     24   yes   yes     0     2     4     0"
                          "     0     0 E    18\n"));
    EXPECT_THAT(
        queue_status_table(Dialect::pbs, {{"workq", {}}}),
        testing::EndsWith("workq                0     0 yes yes     0     0     0     0     0"
                          "     0 Exe*\n"));
}

std::string wrapped_text(Dialect dialect, std::string_view name, std::string_view value) {
    Record record{"1"};
    record.add(name, value);
    const std::string text =
        RecordWriter(dialect, RecordKind::job, RecordFormat::wrapped).add(record);
    return text.substr(text.find(" = ") + 3);
}

TEST(PbsRecords, WrapWhereTheRealProgramsDo) {
    const std::string counts = "Transit:0 Queued:0 Held:0 Waiting:0 Running:0 Exiting:0 ";
    EXPECT_EQ(wrapped_text(Dialect::pbs, "state_count", counts + "Begun:0 "),
              counts + "Begun\n\t:0 \n\n");
    EXPECT_EQ(wrapped_text(Dialect::torque, "state_count", counts + "Complete:18 "),
              counts + "Comp\n\tlete:18 \n\n");
    EXPECT_EQ(
        wrapped_text(Dialect::torque, "Variable_List",
                     "PBS_O_QUEUE=batch,PBS_O_HOME=/home/alice,PBS_O_LOGNAME=alice,PBS_O_PATH="
                     "/usr/local/bin:/usr/bin:/bin,PBS_O_SHELL=/bin/bash"),
        "PBS_O_QUEUE=batch,PBS_O_HOME=/home/alice,\n\tPBS_O_LOGNAME=alice,PBS_O_PATH="
        "/usr/local/bin:/usr/bin:/bin,\n\tPBS_O_SHELL=/bin/bash\n\n");
}

TEST(PbsExitStatus, IsZeroOnlyForSuccess) {
    const JobInfo job;
    const auto status = [&](Dialect dialect, State state, std::optional<Cause> cause) {
        return exit_status(dialect, {.job = &job, .state = state, .cause = cause, .exit_code = 0});
    };
    EXPECT_EQ(status(Dialect::pbs, State::running, {}), std::nullopt);
    EXPECT_EQ(status(Dialect::pbs, State::cancelled, {}), 271);
    EXPECT_EQ(status(Dialect::pbs, State::failed, Cause::time_limit), -29);
    EXPECT_EQ(status(Dialect::torque, State::failed, Cause::time_limit), -11);
    EXPECT_EQ(status(Dialect::torque, State::failed, Cause::worker_lost), -4);
}

}  // namespace
}  // namespace drover::pbs
