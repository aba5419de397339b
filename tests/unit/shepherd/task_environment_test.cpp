#include "shepherd/task_environment.hpp"

#include <gmock/gmock.h>

#include "base/files.hpp"
#include "model/job_variables.hpp"
#include "sample_tree.hpp"

namespace drover::shepherd {
namespace {

using testing::Contains;
using testing::IsSupersetOf;
using testing::StartsWith;

class TaskEnvironment : public testing::Test {
protected:
    Environment of_task() {
        const Environment submitted = submitted_environment(context, job.spec);
        const Environment own = task_variables(run, {job, submitted, "/state", "/work"}, workspace);
        const std::vector<char*> pointers = layered_environment(submitted, own);
        return {pointers.begin(), pointers.end() - 1};
    }

    SampleTree tree;
    Workspace workspace{{.prefix = "task", .scratch = tree.root(), .memory_scratch = tree.root()},
                        Isolation::plain};
    Context context;
    JobTemplate job;
    RunAttempt run{.assignment = {.job = 42, .index = 7, .number = 2}};
};

TEST_F(TaskEnvironment, DescribesTheTask) {
    job.spec.array = IndexSet::of(7);
    run.assignment.request = {.cpus = 3, .cpus_stated = true, .memory_bytes = 1024};
    run.placement.resources = {{"my-licence", 2}, {"port", 2, {"a", "b"}}};
    EXPECT_THAT(of_task(),
                IsSupersetOf({"DROVER_JOB_ID=42", "DROVER_TASK_INDEX=7", "DROVER_ATTEMPT=2",
                              "DROVER_CPUS=3", "OMP_NUM_THREADS=3", "DROVER_MEMORY_BYTES=1024",
                              "DROVER_SERVER=/state", "PWD=/work", "DROVER_RESOURCE_MY_LICENCE=2",
                              "DROVER_RESOURCE_PORT=a,b"}));
}

TEST_F(TaskEnvironment, SaysNothingOfWhatWasNotAskedFor) {
    const Environment environment = of_task();
    for (const char* const name : {"DROVER_TASK_INDEX", "DROVER_MEMORY_BYTES", "OMP_NUM_THREADS"}) {
        EXPECT_EQ(find_variable(environment, name), std::nullopt) << name;
    }
}

TEST_F(TaskEnvironment, TheSubmittersThreadCountHoldsButNotItsTemporaryDirectory) {
    context.environment = {"OMP_NUM_THREADS=9", "TMPDIR=/shared"};
    run.assignment.request = {.cpus = 3, .cpus_stated = true};
    EXPECT_THAT(of_task(), Contains(StartsWith("OMP_NUM_THREADS=")).Times(1));
    workspace.clean(false);
    run.assignment.request.cpus = 1;
    EXPECT_EQ(find_variable(of_task(), "OMP_NUM_THREADS"), "9");
    EXPECT_EQ(find_variable(of_task(), "TMPDIR"), workspace.temporary_directory());
    job.spec.variables = {"TMPDIR=/chosen"};
    EXPECT_EQ(find_variable(of_task(), "TMPDIR"), "/chosen");
}

TEST_F(TaskEnvironment, TheDialectHasTheLastWord) {
    job.spec.variables = {"NSLOTS=9"};
    run.assignment.variables = {"NSLOTS=2", "DROVER_CPUS=5"};
    run.assignment.files = {{"PE_HOSTFILE", "here 2\n"}};
    const Environment environment = of_task();
    EXPECT_EQ(find_variable(environment, "NSLOTS"), "2");
    EXPECT_EQ(find_variable(environment, "DROVER_CPUS"), "5");
    EXPECT_EQ(read_file(std::string(*find_variable(environment, "PE_HOSTFILE"))), "here 2\n");
}

TEST_F(TaskEnvironment, ASubmissionFromTheTaskHasTheOriginalEnvironmentAgain) {
    context.environment = {"A=x,y=\n\xff", "BASH_FUNC_module%%=() {\n}", "no equals sign"};
    run.assignment.request = {.cpus = 2, .cpus_stated = true, .memory_bytes = 1};
    run.gpu_variables = {"CUDA_VISIBLE_DEVICES=1"};
    run.assignment.variables = {"JOB_ID=42"};
    Environment environment = of_task();
    drop_outer_job_variables(environment);
    context.environment.emplace_back("PWD=/work");
    EXPECT_EQ(environment, context.environment);
}

}  // namespace
}  // namespace drover::shepherd
