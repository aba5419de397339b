#include "core/placement/fit.hpp"
#include "scenario.hpp"

namespace drover::core {
namespace {

using Scheduling = Scenario;

TEST_F(Scheduling, GoesByPriorityThenArrivalAcrossLanes) {
    submit(needing(1));
    submit({.request = {.memory_bytes = gibibyte}, .priority = 3});
    submit(needing(1, 60));
    submit({.priority = 3});
    add_worker(3);
    EXPECT_EQ(step(), (Names{"2.0", "4.0", "1.0"}));
    finish(2);
    EXPECT_EQ(step(), Names{"3.0"});
}

TEST_F(Scheduling, CountsEveryResource) {
    add_worker(8, 4 * gibibyte, {{"gpus", 1}, {"licence", 3}});
    const IndexSet three{{{1, 3, 1}}};
    submit({.request = {.resources = {{"gpus", 1}}}, .array = three});
    submit({.request = {.resources = {{"licence", 2}}}, .array = three});
    submit({.request = {.memory_bytes = 2 * gibibyte}, .array = three});
    EXPECT_EQ(step(), (Names{"1.1", "2.1", "3.1", "3.2"}));
}

TEST_F(Scheduling, ATaskWithNoCpuRunsOnAFullWorkerButNotOnOneThatOffersNothing) {
    add_worker(0);
    submit(needing(1));
    submit(needing(0));
    EXPECT_EQ(step(), Names{});
    EXPECT_EQ(why(2), WaitKind::no_worker);
    add_worker(1);
    EXPECT_EQ(step(), (Names{"1.0", "2.0"}));
}

TEST_F(Scheduling, BackfillsWhatEndsBeforeTheReservation) {
    add_worker(4);
    submit(needing(2, 100));
    step();
    world.now += 40 * ms_per_s;
    submit(needing(4));
    submit(needing(1, 61));
    submit(needing(1));
    submit(needing(1, 60));
    EXPECT_EQ(step(), Names{"5.0"});
    EXPECT_EQ(why(3), WaitKind::reserved);
    finish(1);
    finish(5);
    EXPECT_EQ(step(), Names{"2.0"});
}

TEST_F(Scheduling, BackfillsWhatTheReservationLeavesOverAndNoMore) {
    add_worker(6);
    submit(needing(3, 100));
    step();
    submit(needing(5));
    submit({.array = {{{1, 9, 1}}}});
    EXPECT_EQ(step(), Names{"3.1"});
    submit(needing(1, 500));
    EXPECT_EQ(step(), Names{});
}

TEST_F(Scheduling, AReservationLapsesWhenItsWorkerHasTooLittleTimeLeftForTheJob) {
    const TimeMs ends_at = world.now + (1000 * ms_per_s);
    world.workers.at(add_worker(2)).record.machine.ends_at = ends_at;
    submit(needing(1));
    submit(needing(2, 600));
    submit(needing(1));
    EXPECT_EQ(step(), Names{"1.0"});
    world.now = next_start_time(world).value();
    EXPECT_LE(world.now, ends_at - (600 * ms_per_s));
    EXPECT_EQ(step(), Names{"3.0"});
    EXPECT_EQ(next_start_time(world), std::nullopt);
}

TEST_F(Scheduling, SmallTasksCannotStarveAWideOne) {
    add_worker(2);
    submit({.array = {{{1, 2, 1}}}});
    step();
    submit(needing(2));
    submit({.array = {{{1, 99, 1}}}});
    finish(1, 1);
    EXPECT_EQ(step(), Names{});
    finish(1, 2);
    EXPECT_EQ(step(), Names{"2.0"});
}

TEST_F(Scheduling, ReservesOnlyTheWorkerThatIsFreeSoonest) {
    add_worker(2);
    submit(needing(1, 500));
    step();
    add_worker(2);
    submit(needing(2, 100));
    step();
    submit(needing(2));
    submit(needing(1));
    EXPECT_EQ(step(), Names{"4.0"});
    EXPECT_EQ(attempt_of(4).worker, 1U);
}

TEST_F(Scheduling, AJobThatFitsNoWorkerBlocksNothing) {
    add_worker(2);
    submit(needing(3));
    submit(needing(2));
    EXPECT_EQ(step(), Names{"2.0"});
    EXPECT_EQ(why(1), WaitKind::too_large);
}

TEST_F(Scheduling, CountsMeasuredMemoryAndStartsNothingWhenShort) {
    const WorkerId worker = add_worker(4, 4 * gibibyte);
    worker_reported(world, worker, {.memory = MemoryStatus{3 * gibibyte}});
    submit({.request = {.memory_bytes = 2 * gibibyte}});
    EXPECT_EQ(step(), Names{});
    EXPECT_EQ(why(1), WaitKind::resources);
    worker_reported(world, worker, {.memory = MemoryStatus{0, mebibyte}});
    EXPECT_EQ(step(), Names{});
    EXPECT_EQ(why(1), WaitKind::memory_short);
    worker_reported(world, worker, {.memory = MemoryStatus{}});
    EXPECT_EQ(step(), Names{"1.0"});
}

TEST_F(Scheduling, BackfillsBesideAJobThatWaitsForUnreservedMemory) {
    add_worker(4, 4 * gibibyte);
    submit({});
    step();
    worker_reported(world, 1, {.memory = MemoryStatus{2 * gibibyte}});
    submit({.request = {.memory_bytes = 3 * gibibyte}});
    submit({});
    submit({.request = {.memory_bytes = gibibyte}});
    submit(needing(0));
    EXPECT_EQ(step(), (Names{"4.0", "5.0"}));
}

TEST_F(Scheduling, KeepsToTheArrayCapAndTheStartTime) {
    add_worker(8);
    submit({.array = {{{0, 999'999'998, 2}}}, .max_running = 2, .begin_at = 5000});
    EXPECT_EQ(step(), Names{});
    EXPECT_EQ(next_start_time(world), 5000);
    world.now = 5000;
    EXPECT_EQ(step(), (Names{"1.0", "1.2"}));
    EXPECT_EQ(why(1), WaitKind::array_cap);
    finish(1, 2);
    EXPECT_EQ(step(), Names{"1.4"});
}

TEST_F(Scheduling, AJobThatWaitsForAGpuDoesNotLetTheNextBeStarved) {
    add_worker(4, gibibyte, {{"gpus", 1}});
    const JobSpec on_gpu{.request = {.resources = {{"gpus", 1}}}};
    submit(on_gpu);
    submit(on_gpu);
    submit({.array = {{{1, 2, 1}}}});
    step();
    submit(needing(3));
    submit({.array = {{{1, 99, 1}}}});
    EXPECT_EQ(step(), Names{});
    EXPECT_EQ(why(5), WaitKind::reserved);
    finish(3, 1);
    EXPECT_EQ(step(), Names{});
    finish(3, 2);
    EXPECT_EQ(step(), Names{"4.0"});
}

TEST_F(Scheduling, NorIsOneStarvedThatWouldFitButForAnEarlierReservation) {
    add_worker(3, gibibyte, {{"gpus", 1}});
    submit({.request = {.cpus = 0, .resources = {{"gpus", 1}}}});
    submit({});
    step();
    submit({.request = {.resources = {{"gpus", 1}}}});
    submit(needing(2));
    submit({.array = {{{1, 99, 1}}}});
    EXPECT_EQ(step(), Names{});
    finish(2);
    EXPECT_EQ(step(), Names{"4.0"});
}

TEST_F(Scheduling, AReservationDoesNotCountOnAnOldTaskThatMayNeverEnd) {
    add_worker(6);
    submit(needing(3));
    submit({.array = {{{1, 3, 1}}}});
    step();
    submit(needing(3));
    submit({.array = {{{1, 99, 1}}}});
    for (const TaskIndex index : {1U, 2U}) {
        finish(2, index);
        EXPECT_EQ(step(), Names{});
    }
    finish(2, 3);
    EXPECT_EQ(step(), Names{"3.0"});
}

TEST_F(Scheduling, FindsWhatFitsBehindAnyNumberOfKindsThatDoNot) {
    add_worker(4, 64 * gibibyte, {{"gpus", 1}});
    for (std::uint64_t kind = 0; kind < 5000; ++kind)
        submit({.request = {.memory_bytes = gibibyte + kind, .resources = {{"gpus", 1}}}});
    for (std::uint64_t kind = 0; kind < 2000; ++kind)
        submit({.request = {.memory_bytes = (63 * gibibyte) + 1 + kind}, .priority = -1});
    const JobId small =
        submit({.request = {.memory_bytes = 33 * gibibyte, .time_limit_s = 9}, .priority = -1});
    EXPECT_EQ(step(), (Names{"1.0", format("{}.0", small)}));
}

TEST_F(Scheduling, WhatARunningJobWaitsForPassesAReservationThatWaitsForThatJob) {
    add_worker(2);
    submit({});
    step();
    submit(needing(2));
    submit({});
    const JobId own = submit({.submitter = 1});
    EXPECT_EQ(step(), Names{});
    note_wait(world, 1, std::array{Target{own}}, false);
    EXPECT_EQ(step(), Names{"4.0"});
    finish(own);
    EXPECT_EQ(step(), Names{});
    const JobId waiter = note_wait(world, 1, std::array{Target{3}}, false);
    EXPECT_EQ(step(), Names{"3.0"});
    finish(3);
    note_end_of_wait(world, waiter);
    submit({});
    EXPECT_EQ(step(), Names{});
}

TEST_F(Scheduling, AJobThatPollsGetsItsWayButOneThatHandsOverDoesNot) {
    add_worker(2);
    submit({});
    step();
    submit(needing(2));
    submit({.submitter = 1});
    EXPECT_EQ(step(), Names{});
    finish(1);
    EXPECT_EQ(step(), Names{"2.0"});
    finish(2);
    EXPECT_EQ(step(), Names{"3.0"});
    submit(needing(2));
    submit({.submitter = 3});
    EXPECT_EQ(step(), Names{});
    world.now = next_start_time(world).value();
    EXPECT_EQ(step(), Names{"5.0"});
}

TEST_F(Scheduling, ATerminalGoesFirstInItsPriorityButNotForEver) {
    add_worker(1);
    submit({.array = {{{1, 99, 1}}}});
    step();
    for (int count = 0; count < 9; ++count)
        note_wait(world, 0, std::array{Target{submit({})}}, true);
    const JobId higher = submit({.priority = 1});
    Names order;
    for (Target running{1, 1}; order.size() < 11; running = parse_target(order.back())) {
        finish(running.job, *running.task);
        order.push_back(step().at(0));
    }
    EXPECT_EQ(order, (Names{format("{}.0", higher), "2.0", "3.0", "4.0", "5.0", "6.0", "7.0", "8.0",
                            "9.0", "1.2", "10.0"}));
}

TEST_F(Scheduling, TasksWithoutCpusComeInPortionsAndLeaveProcessesForTheRest) {
    const WorkerId worker = add_worker(2);
    world.workers.at(worker).record.machine.max_tasks = 100;
    JobSpec drivers = needing(0);
    drivers.array = {{{1, 1000, 1}}};
    submit(drivers);
    EXPECT_EQ(step().size(), 64U);
    EXPECT_EQ(step().size(), 34U);
    EXPECT_EQ(why(1), WaitKind::resources);
    submit({.array = {{{1, 9, 1}}}});
    EXPECT_EQ(step(), (Names{"2.1", "2.2"}));
}

class Leasing : public Scenario {
protected:
    // One slot, on which task 1 was short, and task 2 runs.
    Names run_a_short_task(JobSpec spec = {}, std::uint32_t cpus = 1) {
        add_worker(cpus, gibibyte, {{"licence", 1}});
        spec.array = {{{1, 1000, 1}}};
        submit(spec);
        step();
        finish(1, 1, {}, 500);
        return step();
    }
};

TEST_F(Leasing, BeginsOnceTasksProveShort) {
    EXPECT_EQ(run_a_short_task(), (Names{"1.2", "1.3+"}));
    EXPECT_EQ(attempt_of(1, 3).state(), State::queued);
}

TEST_F(Leasing, SparesTasksThatMustNotRunAgain) {
    EXPECT_EQ(run_a_short_task({.rerun_when_lost = false}), Names{"1.2"});
}

TEST_F(Leasing, LeavesASpareCpuToOtherJobs) {
    EXPECT_EQ(run_a_short_task({.request = {.resources = {{"licence", 1}}}}, 2), Names{"1.2"});
    submit({});
    EXPECT_EQ(step(), Names{"2.0"});
}

TEST_F(Leasing, EndsWhenALeaseComesBackUnasked) {
    run_a_short_task();
    worker_reported(world, 1, {.returned = {attempt_of(1, 3).id}});
    EXPECT_EQ(step(), Names{});
    finish(1, 2);
    EXPECT_EQ(step(), Names{"1.3"});
    EXPECT_EQ(attempt_of(1, 3).number(), 1U);
}

TEST_F(Leasing, GivesWayToAHigherPriority) {
    run_a_short_task();
    const AttemptId lease = attempt_of(1, 3).id;
    submit({.request = {.memory_bytes = mebibyte}, .priority = 1});
    step();
    EXPECT_EQ(take_commands(AttemptAction::recall), std::vector{lease});
    worker_reported(world, 1, {.returned = {lease}});
    finish(1, 2, {}, 500);
    EXPECT_EQ(step(), Names{"2.0"});
}

TEST_F(Leasing, ASuspendedLeaseStaysSoWhenItComesBack) {
    run_a_short_task();
    control(Control::suspend, {1, 3});
    worker_reported(world, 1, {.returned = take_commands(AttemptAction::recall)});
    finish(1, 2);
    EXPECT_EQ(step(), Names{"1.4"});
    EXPECT_TRUE(control(Control::resume, {1, 3}).changed);
    finish(1, 4);
    EXPECT_EQ(step(), Names{"1.3"});
}

TEST_F(Leasing, AHoldIsSettledOnlyByTheWorkerAndRefusedIfItCameTooLate) {
    run_a_short_task();
    EXPECT_TRUE(control(Control::hold, {1, 3}).is_unsettled);
    worker_reported(world, 1, {.started = {{attempt_of(1, 3).id, world.now}}});
    EXPECT_THROW(control(Control::hold, {1, 3}), Error);
    EXPECT_FALSE(attempt_of(1, 3).holding);
}

TEST_F(Leasing, TheOnlyTaskOfAnUntouchedArrayStaysSuspendedToo) {
    add_worker(1);
    submit({.array = IndexSet::of(0)});
    schedule(world);
    control(Control::suspend, {1, 0});
    worker_reported(world, 1, {.returned = take_commands(AttemptAction::recall)});
    EXPECT_EQ(step(), Names{});
}

TEST_F(Leasing, ALeaseTakesNoSignal) {
    run_a_short_task();
    EXPECT_THROW(control(Control::signal, {1, 3}, {1}), Error);
    EXPECT_TRUE(control(Control::signal, {1, 2}, {1}).changed);
}

TEST_F(Leasing, ACancelledLeaseCountsOnlyWhenTheWorkerConfirms) {
    run_a_short_task();
    control(Control::cancel, {1, 3});
    EXPECT_EQ(progress(1).cancelled, 0U);
    worker_reported(world, 1, {.returned = take_commands(AttemptAction::cancel)});
    EXPECT_EQ(progress(1).cancelled_unrun, IndexSet::of(3));
    EXPECT_EQ(progress(1).attempts, 1U);
}

}  // namespace
}  // namespace drover::core
