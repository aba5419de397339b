#include "core/jobs/skipping.hpp"
#include "core/jobs/time_limits.hpp"
#include "scenario.hpp"

namespace drover::core {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Study : public Scenario {
protected:
    void finish_with_peak(JobId job, TaskIndex index, std::uint64_t peak_bytes,
                          const Outcome& outcome = {}) {
        const Attempt attempt = attempt_of(job, index);
        worker_reported(
            world, attempt.worker,
            {.ended = {{attempt.id,
                        {outcome,
                         world.now,
                         {.wall_us = long_task_us, .peak_memory_bytes = peak_bytes}}}}});
    }

    std::uint64_t limit_mib(JobId job, TaskIndex index = 0) {
        return attempt_of(job, index).request.memory_bytes.value_or(0) / mebibyte;
    }
};

TEST_F(Study, AutoMemoryGuessesAShareThenLearnsAndGrowsWithoutARetry) {
    add_worker(1, 8 * gibibyte);
    const JobId job = submit({.name = "align", .array = {{{1, 3}}}, .learns_memory = true});
    step();
    EXPECT_EQ(limit_mib(job, 1), 6144U);
    finish_with_peak(job, 1, 100 * mebibyte);
    step();
    EXPECT_EQ(limit_mib(job, 2), 160U);
    finish_with_peak(job, 2, 160 * mebibyte, failure(Cause::out_of_memory));
    EXPECT_THAT(step(), ElementsAre("1.2"));
    EXPECT_EQ(limit_mib(job, 2), 320U);
    EXPECT_EQ(attempt_of(job, 2).history.retries_used, 0U);
}

TEST_F(Study, JobsOfOneNameLearnFromEachOtherAndPackByIt) {
    add_worker(4, 8 * gibibyte);
    const JobId first = submit({.name = "align", .request = {.cpus = 4}});
    for (int count = 0; count < 4; ++count) submit({.name = "align", .learns_memory = true});
    step();
    finish_with_peak(first, 0, 2 * gibibyte);
    EXPECT_THAT(step(), ElementsAre("2.0", "3.0"));
    EXPECT_EQ(limit_mib(2), 3072U);
}

TEST_F(Study, AutoMemoryIsNeverMoreThanAWorkerHas) {
    add_worker(1, gibibyte);
    const JobId job = submit({.array = {{{1, 2}}}, .learns_memory = true});
    step();
    finish_with_peak(job, 1, 760 * mebibyte);
    step();
    EXPECT_EQ(limit_mib(job, 2), 1024U);
    finish_with_peak(job, 2, gibibyte, failure(Cause::out_of_memory));
    EXPECT_EQ(state(job), State::failed);
}

TEST_F(Study, ASmallTaskPassesALargeOneOfItsArrayAndKeepsItsRequestThroughARetry) {
    add_worker(4, 8 * gibibyte);
    const JobId job =
        submit({.array = {{{1, 3}}},
                .task_requests = {{.tasks = {{{1, 2}}}, .memory_bytes = 5 * gibibyte},
                                  {.tasks = IndexSet::of(3), .memory_bytes = gibibyte}}});
    EXPECT_THAT(step(), ElementsAre("1.1", "1.3"));
    control(Control::cancel, {job, 2});
    finish(job, 1);
    retry({job});
    EXPECT_THAT(step(), ElementsAre("1.2"));
    EXPECT_EQ(limit_mib(job, 2), 5120U);
}

TEST_F(Study, MaxFailuresCancelsWhatHasNotStartedAndARetryCountsAnew) {
    add_worker(2);
    const JobId job = submit({.array = {{{1, 10}}}, .max_failures = 2});
    step();
    finish(job, 1, failure());
    EXPECT_THAT(step(), ElementsAre("1.3"));
    finish(job, 2, failure());
    EXPECT_THAT(step(), IsEmpty());
    finish(job, 3);
    EXPECT_EQ(state(job), State::failed);
    EXPECT_EQ(progress(job).cancelled, 7U);
    retry({job});
    EXPECT_THAT(step(), ElementsAre("1.1", "1.2"));
    finish(job, 1, failure());
    EXPECT_THAT(step(), ElementsAre("1.4"));
}

TEST_F(Study, MaxFailuresRecallsEachTaskOnce) {
    add_worker(5);
    const JobId job = submit({.array = {{{1, 10}}}, .max_failures = 1});
    schedule(world);
    finish(job, 1, failure());
    EXPECT_EQ(take_commands(AttemptAction::recall).size(), 4U);
    finish(job, 2, failure());
    worker_reported(world, 1, {.returned = {attempt_of(job, 3).id}});
    EXPECT_THAT(take_commands(AttemptAction::recall), IsEmpty());
    EXPECT_EQ(progress(job).cancelled, 6U);
}

TEST_F(Study, ARetryWaitsOutItsDelayWhileOtherTasksRun) {
    add_worker(1);
    const JobId job = submit({.array = {{{1, 2}}}, .retries = 1, .retry_delay_s = 80});
    step();
    finish(job, 1, failure());
    EXPECT_THAT(step(), ElementsAre("1.2"));
    finish(job, 2);
    world.now = 79'999;
    EXPECT_THAT(step(), IsEmpty());
    EXPECT_EQ(why(job), WaitKind::retry_delay);
    world.now = next_start_time(world).value();
    EXPECT_THAT(step(), ElementsAre("1.1"));
}

TEST_F(Study, AForcedRetryHoldsBackAFollowerThatHasNotStarted) {
    add_worker(2);
    const JobId first = submit({.array = {{{1, 1}}}});
    const JobId follower = submit({.array = {{{1, 1}}},
                                   .hold = true,
                                   .dependencies = {{DependencyKind::each_success, first}}});
    step();
    finish(first, 1);
    step();
    retry_tasks(world, records, {first}, 0, RetryScope::all);
    control(Control::release, {follower});
    EXPECT_THAT(step(), ElementsAre("1.1"));
    finish(first, 1);
    EXPECT_THAT(step(), ElementsAre("2.1"));
}

TEST_F(Study, NoTaskStartsBeforeItsSkipCheckAndASkippedOneLetsItsFollowerGo) {
    add_worker(4);
    const JobId first = submit({.array = {{{1, 2}}}, .skips_done = true});
    submit({.array = {{{1, 2}}}, .dependencies = {{DependencyKind::each_success, first}}});
    EXPECT_THAT(step(), IsEmpty());
    EXPECT_THAT(tasks_to_check(world.jobs.at(first), 0, 10), ElementsAre(1U, 2U));
    conclude_skip_checks(world, world.jobs.at(first),
                         {{1, std::nullopt}, {2, EarlierRun{{9, 5}, 7}}});
    EXPECT_THAT(step(), ElementsAre("1.1", "2.2"));
    EXPECT_EQ(progress(first).skipped, 1U);
}

TEST_F(Study, AnExtensionMustEndBeforeItsWorkerDoes) {
    world.workers.at(add_worker(1)).record.machine.ends_at = 100'000;
    const JobId job = submit(needing(1, 10));
    step();
    EXPECT_FALSE(extension_obstacle(world, attempt_of(job), 100));
    EXPECT_THAT(extension_obstacle(world, attempt_of(job), 101).value(),
                HasSubstr("at most 1m40s"));
    EXPECT_TRUE(extension_obstacle(world, attempt_of(job), std::nullopt));
}

}  // namespace
}  // namespace drover::core
