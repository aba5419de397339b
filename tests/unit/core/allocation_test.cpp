#include <gmock/gmock.h>

#include "base/error.hpp"
#include "base/format.hpp"
#include "core/explain.hpp"
#include "core/jobs/control.hpp"
#include "core/model_site.hpp"
#include "core/placement/fit.hpp"
#include "model/engine_limits.hpp"

namespace drover::core {
namespace {

using testing::HasSubstr;

constexpr DurationMs second = 1000;
constexpr DurationMs minute = 60 * second;
constexpr DurationMs hour = 60 * minute;

JobSpec tasks(TaskIndex count, Request request = {}) {
    return {.request = std::move(request), .array = parse_index_set(format("1-{}", count))};
}

Request with_gpus(std::uint64_t count) {
    return {.resources = {{"gpus", count}}};
}

class Allocations : public testing::Test, protected ModelSite {
protected:
    std::string why(JobId id) {
        return explain_wait(world, world.jobs.at(id), {}, [](JobId) { return false; })
            .value()
            .detail;
    }

    std::string obstacle(const JobSpec& spec) {
        return lasting_obstacle(world, {spec.request, spec.isolation, spec.site}).value_or("");
    }

    [[nodiscard]] const AllocationShape& shape(std::size_t position) const {
        return jobs.at(position).allocation.shape;
    }

    // The shapes of the allocations in which a job's tasks ran.
    std::vector<AllocationShape> places_of(JobId id) {
        std::vector<AllocationShape> shapes;
        for (const Attempt& attempt : results) {
            for (const Job& job : jobs) {
                if (attempt.job == id && std::ranges::count(job.workers, attempt.worker) > 0) {
                    shapes.push_back(job.allocation.shape);
                }
            }
        }
        EXPECT_FALSE(shapes.empty());
        return shapes;
    }

    void keep_pending_if(const std::function<bool(const AllocationShape&)>& is_too_much) {
        on_submit = [=, this](const Allocation& allocation) {
            queue_wait_ms = [wait_ms = is_too_much(allocation.shape) ? 1000 * hour : second] {
                return wait_ms;
            };
            return SiteSubmission{SiteVerdict::accepted, record(allocation)};
        };
        on_list = [=, this](SiteListing& listing) {
            for (SiteJob& job : listing.jobs) {
                job.asks_too_much = is_too_much(shape(std::stoul(job.site_id)));
                if (job.asks_too_much && job.state == SiteJobState::queued) {
                    job.state = SiteJobState::stuck;
                }
            }
        };
    }

    [[nodiscard]] const EngineRecord& engine() const { return world.engines.at("site").record; }
};

TEST_F(Allocations, NothingIsAskedWithoutDemand) {
    add();
    submit({.hold = true}, second);
    run_for(hour);
    EXPECT_EQ(call_count, 0U);
}

TEST_F(Allocations, AChainAsksForOneAndItGoesAfterTwoIdleMinutes) {
    add();
    JobId last = submit({}, minute);
    for (int link = 1; link < 10; ++link) last = submit({.dependencies = {{.job = last}}}, minute);
    run_for(hour);
    ASSERT_EQ(jobs.size(), 1U);
    EXPECT_EQ(shape(0), (AllocationShape{.cpus = 1, .time_s = default_allocation_s}));
    EXPECT_NEAR(static_cast<double>(jobs[0].ended_at - *ended.at(last).ended_at), 2 * minute,
                2 * second);
    EXPECT_TRUE(world.allocations.empty() && world.workers.empty());
    EXPECT_EQ(engine().used_cpu_ms, 10 * minute);
    EXPECT_NEAR(static_cast<double>(engine().held_cpu_ms), 12 * minute, 3 * second);
}

TEST_F(Allocations, AreSmallAndAtMostTwenty) {
    add();
    const JobId id = submit(tasks(2000), minute);
    run_for(2 * hour);
    EXPECT_EQ(ended.at(id).succeeded, 2000U);
    EXPECT_EQ(peak_live_jobs, 20U);
    for (const Job& job : jobs) EXPECT_EQ(job.allocation.shape.cpus, 4U);
    EXPECT_LT(call_count, 250U);
}

TEST_F(Allocations, FollowAnArraysCapAndAddUpMemory) {
    add();
    JobSpec spec = tasks(100, {.memory_bytes = gibibyte, .time_limit_s = 90});
    spec.max_running = 2;
    submit(spec, minute);
    submit({.request = {.cpus = 2, .memory_bytes = 512 * mebibyte, .time_limit_s = 90}}, minute);
    run_for(30 * minute);
    ASSERT_EQ(jobs.size(), 1U);
    EXPECT_EQ(shape(0).cpus, 4U);
    EXPECT_EQ(shape(0).memory_bytes, 2560 * mebibyte);
}

TEST_F(Allocations, AFewTasksThatMayBeLongDoNotShareOne) {
    add();
    submit(tasks(6), minute);
    run_for(minute);
    ASSERT_EQ(jobs.size(), 6U);
    EXPECT_EQ(shape(0).cpus, 1U);
}

TEST_F(Allocations, QueuedOnesGoWithTheDemand) {
    add();
    queue_wait_ms = [] { return hour; };
    const JobId id = submit(tasks(3), minute);
    run_for(minute);
    EXPECT_EQ(count(SiteJobState::queued), 3U);
    EXPECT_THAT(why(id), HasSubstr("The site says: its words"));
    control_target(world, records, Control::hold, {id});
    run_for(10 * second);
    EXPECT_EQ(count(SiteJobState::ended), 3U);
    EXPECT_TRUE(world.allocations.empty());
}

TEST_F(Allocations, SmallOnesFromATrickleMakeWayForFullOnes) {
    add({.max_workers = 2});
    for (int job = 0; job < 2; ++job) {
        submit({}, 5 * minute);
        run_for(minute);
    }
    submit(tasks(1000), minute);
    run_for(20 * minute);
    EXPECT_EQ(peak_live_jobs, 2U);
    for (const auto& [id, allocation] : world.allocations)
        EXPECT_EQ(allocation.record.shape.cpus, 4U);
}

TEST_F(Allocations, TasksThatDifferNeverShareOne) {
    add({.account = "lab"});
    const JobId plain = submit(tasks(30), minute);
    const JobId queue = submit({.site = {.queue = "long"}}, second);
    const JobId qos = submit({.site = {.qos = "high"}}, second);
    const JobId gpu = submit({.request = with_gpus(1), .site = {.gpu_type = "a100"}}, second);
    const JobId big = submit({.request = {.memory_bytes = 100 * gibibyte}}, second);
    const JobId small = submit(tasks(30, {.memory_bytes = mebibyte}), minute);
    run_for(30 * second);
    const JobId later = submit(tasks(300), minute);
    run_for(hour);
    for (const JobId id : {plain, later}) {
        for (const AllocationShape& place : places_of(id)) {
            EXPECT_EQ(place.site, SiteAttributes{.account = "lab"});
            EXPECT_TRUE(place.gpus == 0 && !place.memory_bytes);
        }
    }
    for (const AllocationShape& place : places_of(small)) EXPECT_LT(place.memory_bytes, gibibyte);
    EXPECT_EQ(places_of(queue).at(0).site, (SiteAttributes{.queue = "long", .account = "lab"}));
    EXPECT_EQ(places_of(qos).at(0).site.qos, "high");
    EXPECT_EQ(places_of(gpu).at(0).site.gpu_type, "a100");
    EXPECT_EQ(places_of(big).at(0).memory_bytes, 100 * gibibyte);
}

TEST_F(Allocations, AGpuEngineIsLeftToTasksThatNeedIt) {
    add({.name = "gpu", .gpus = 2});
    add({.max_workers = 1});
    submit(tasks(100), minute);
    submit({.request = with_gpus(1)}, minute);
    run_for(hour);
    for (const Job& job : jobs) {
        EXPECT_EQ(job.allocation.shape.gpus, job.allocation.engine == "gpu" ? 2U : 0U);
    }
    EXPECT_EQ(jobs.size(), 2U);
}

TEST_F(Allocations, AnIdleOneMakesWayAtOnceForTasksThatCannotUseIt) {
    add({.max_workers = 1, .idle_timeout_s = 3600});
    submit({}, second);
    run_for(minute);
    const JobId other = submit({.site = {.queue = "long"}}, second);
    run_for(15 * second);
    EXPECT_EQ(ended.at(other).succeeded, 1U);
}

TEST_F(Allocations, ALongTaskGetsOneFittedToIt) {
    add();
    submit(tasks(8), second);
    run_for(10 * second);
    const JobId id = submit({.request = {.cpus = 2, .time_limit_s = 7200}}, hour);
    run_for(2 * hour);
    const AllocationShape place = places_of(id).at(0);
    EXPECT_EQ(place.cpus, 2U);
    EXPECT_TRUE(place.time_s > 7200 && place.time_s < 3 * hour_s) << place.time_s;
}

TEST_F(Allocations, ATaskStartsOnlyWhereItsTimeLimitFits) {
    add({.time_s = 600, .max_workers = 1});
    JobSpec spec = tasks(6, {.time_limit_s = 240});
    spec.max_running = 1;
    const JobId id = submit(spec, 230 * second);
    run_for(hour);
    EXPECT_EQ(ended.at(id).succeeded, 6U);
    EXPECT_EQ(results.size(), 6U);
    EXPECT_EQ(jobs.size(), 3U);
}

TEST_F(Allocations, WhatNoEngineCouldRunIsExplained) {
    add({.time_s = 1800}, {"batch", 7200, {{2, 4, 8 * gibibyte, 0}}});
    EXPECT_THAT(
        obstacle({.request = {.time_limit_s = 3600}}),
        HasSubstr("engine 'site', its time limit is 1h, but an allocation lasts at most 30m"));
    EXPECT_THAT(obstacle({.request = {.cpus = 5}}), HasSubstr("only 2 nodes with 4 CPUs, 8 GiB"));
    EXPECT_THAT(obstacle({.request = {.nodes = 3}}), HasSubstr("3 nodes"));
    EXPECT_THAT(obstacle({.request = with_gpus(1)}), HasSubstr("1 GPU"));
    EXPECT_THAT(obstacle({.site = {.queue = "lnog"}}),
                HasSubstr("no queue 'lnog', only batch, long"));
    EXPECT_EQ(obstacle({.request = {.cpus = 8, .nodes = 2}}), "");
    submit({.request = {.time_limit_s = 3600}}, second);
    run_for(minute);
    EXPECT_EQ(call_count, 0U);
}

TEST_F(Allocations, ShortOnesFinishShortTasksWithoutARetry) {
    add({.cpus = 4, .time_s = 10, .max_workers = 1});
    const JobId id = submit(tasks(100), second);
    run_for(hour);
    EXPECT_EQ(ended.at(id).succeeded, 100U);
    EXPECT_EQ(results.size(), 100U);
}

TEST_F(Allocations, ATaskCutShortRunsOnceMoreInAFreshLongestOne) {
    add({}, {"batch", 24 * 3600});
    const JobId enough = submit({}, 9 * hour);
    const JobId endless = submit({}, 100 * hour);
    const JobId once = submit({.rerun_when_lost = false}, 9 * hour);
    run_for(33 * hour);
    EXPECT_EQ(ended.at(enough).succeeded, 1U);
    EXPECT_EQ(places_of(enough).at(1).time_s, 24 * 3600);
    EXPECT_EQ(ended.at(once).attempts, 1U);
    EXPECT_EQ(ended.at(endless).attempts, 2U);
    for (const JobId id : {endless, once})
        EXPECT_EQ(ended.at(id).failures.at(0).cause, Cause::time_limit);
    EXPECT_THAT(results.back().result->outcome.detail, HasSubstr("engine 'site' had for 1d"));
}

TEST_F(Allocations, ASubmissionThatWasRecordedButNotConfirmedIsNotRepeated) {
    add();
    queue_wait_ms = [] { return 10 * minute; };
    for (const SiteVerdict verdict :
         {SiteVerdict::failed, SiteVerdict::timed_out, SiteVerdict::refused}) {
        on_submit = [&](const Allocation& allocation) {
            record(allocation);
            return SiteSubmission{verdict, "", "oops"};
        };
        const std::size_t before = jobs.size();
        const JobId id = submit({}, second);
        run_for(hour);
        EXPECT_EQ(jobs.size(), before + 1);
        EXPECT_EQ(ended.at(id).succeeded, 1U);
    }
}

TEST_F(Allocations, AClockThatIsSetBackDoesNotCutShortTheWaitForAnUnansweredSubmission) {
    add();
    on_submit = [](const Allocation&) { return SiteSubmission{SiteVerdict::timed_out}; };
    submit({}, minute);
    run_for(5 * second);
    const SiteCall listing{.kind = SiteCallKind::list, .engine = "site", .at = world.now};
    world.provision_at = world.now -= 10 * minute;
    provision_allocations(world);
    site_listed(world, listing, {});
    EXPECT_EQ(world.allocations.size(), 1U);
}

class AllocationWithoutId : public Allocations {
protected:
    // Its worker has connected, but neither the submission nor any listing has been answered.
    void SetUp() override {
        add();
        const auto usual_submit = std::exchange(on_submit, [this](const Allocation& allocation) {
            record(allocation);
            return SiteSubmission{SiteVerdict::timed_out};
        });
        on_list = [](SiteListing& listing) { listing = {.failure = "no answer"}; };
        job = submit({}, minute);
        run_for(30 * second);
        ASSERT_EQ(world.workers.size(), 1U);
        ASSERT_TRUE(world.attempts.empty());
        on_submit = usual_submit;
        on_list = [](SiteListing&) {};
    }

    JobId job = 0;
};

TEST_F(AllocationWithoutId, TakesTasksOnceAListingNamesIt) {
    run_for(5 * minute);
    EXPECT_EQ(ended.at(job).succeeded, 1U);
    EXPECT_EQ(jobs.size(), 1U);
}

TEST_F(AllocationWithoutId, IsReplacedIfItDiesUnlisted) {
    jobs[0].state = SiteJobState::ended;
    worker_left(world, jobs[0].workers[0]);
    run_for(8 * minute);
    EXPECT_EQ(ended.at(job).succeeded, 1U);
    EXPECT_TRUE(world.allocations.empty() && world.workers.empty());
}

TEST_F(Allocations, OneThatTheSiteRecordsVeryLateIsCancelled) {
    add();
    queue_wait_ms = [] { return hour; };
    const auto accept = on_submit;
    on_submit = [&](const Allocation& allocation) {
        after(minute, [this, allocation] { record(allocation); });
        return SiteSubmission{SiteVerdict::timed_out};
    };
    submit({}, second);
    run_for(second);
    on_submit = accept;
    run_for(5 * minute);
    EXPECT_EQ(jobs.size(), 2U);
    EXPECT_EQ(count(SiteJobState::queued), 1U);
}

TEST_F(Allocations, FailuresAndJobLimitsBackOffAndPass) {
    add();
    const auto accept = on_submit;
    for (const SiteVerdict verdict :
         {SiteVerdict::failed, SiteVerdict::at_job_limit, SiteVerdict::refused}) {
        std::size_t tries = 0;
        on_submit = [&](const Allocation&) {
            ++tries;
            return SiteSubmission{verdict, "", "not today"};
        };
        const JobId id = submit({}, second);
        run_for(20 * minute);
        EXPECT_THAT(why(id), HasSubstr("not today"));
        EXPECT_TRUE(tries > 3 && tries < 30) << tries;
        on_submit = accept;
        run_for(10 * minute);
        EXPECT_EQ(ended.at(id).succeeded, 1U);
    }
}

TEST_F(Allocations, AJobWhoseOwnAccountIsRefusedFailsAndHoldsUpNoOther) {
    add();
    const auto accept = on_submit;
    on_submit = [&](const Allocation& allocation) {
        return allocation.shape.site.account.empty()
                   ? accept(allocation)
                   : SiteSubmission{SiteVerdict::refused, "", "Invalid account"};
    };
    const JobId refused = submit({.site = {.account = "nobody's"}}, second);
    const JobId other = submit({}, second);
    run_for(minute);
    EXPECT_EQ(ended.at(other).succeeded, 1U);
    EXPECT_EQ(ended.at(refused).failures.at(0).cause, Cause::could_not_start);
    EXPECT_THAT(ended.at(refused).notes.back().values.at(0), HasSubstr("Invalid account"));
}

TEST_F(Allocations, OneThatWouldPendForEverCountsAsRefused) {
    add();
    queue_wait_ms = [] { return hour; };
    on_list = [](SiteListing& listing) {
        for (SiteJob& job : listing.jobs) {
            if (job.state == SiteJobState::queued) job.state = SiteJobState::stuck;
        }
    };
    const JobId id = submit({.site = {.qos = "none"}}, second);
    run_for(minute);
    EXPECT_EQ(ended.at(id).failures.at(0).cause, Cause::could_not_start);
    EXPECT_EQ(engine().failures_in_a_row, 0U);
    submit({}, second);
    run_for(2 * minute);
    EXPECT_THAT(engine().pause_reason, HasSubstr("cannot start: its words"));
    EXPECT_EQ(count(SiteJobState::queued), 0U);
}

TEST_F(Allocations, AHiddenTimeLimitIsFoundAndRemembered) {
    add();
    keep_pending_if([](const AllocationShape& asked) { return asked.time_s > 1800; });
    const JobId id = submit(tasks(4000), minute);
    run_for(10 * minute);
    const std::size_t tried = jobs.size();
    run_for(2 * hour);
    EXPECT_EQ(ended.at(id).succeeded, 4000U);
    EXPECT_GT(jobs.size(), tried);
    for (std::size_t later = tried; later < jobs.size(); ++later) {
        EXPECT_EQ(shape(later).time_s, 1800);
    }
}

TEST_F(Allocations, AJobThatAsksTooMuchFailsAlone) {
    add();
    keep_pending_if([](const AllocationShape& asked) { return asked.memory_bytes > gibibyte; });
    const JobId big = submit(tasks(5, {.memory_bytes = 2 * gibibyte}), second);
    run_for(5 * minute);
    EXPECT_EQ(ended.at(big).failures.at(0).cause, Cause::could_not_start);
    EXPECT_EQ(engine().failures_in_a_row, 0U);
}

TEST_F(Allocations, NoJobFailsForWhatItsEngineAsks) {
    add({.time_s = 7200});
    keep_pending_if([](const AllocationShape&) { return true; });
    const JobId id = submit({.request = {.memory_bytes = gibibyte}}, second);
    run_for(hour);
    EXPECT_THAT(why(id), HasSubstr("is paused"));
}

TEST_F(Allocations, AQueueThatTakesNothingHoldsUpNoOther) {
    add();
    const auto accept = on_submit;
    on_submit = [&](const Allocation& allocation) {
        return allocation.shape.site.queue.empty()
                   ? accept(allocation)
                   : SiteSubmission{SiteVerdict::failed, "", "it is drained"};
    };
    const JobId stuck = submit({.site = {.queue = "long"}}, second);
    run_for(hour);
    const JobId other = submit({}, second);
    run_for(30 * second);
    EXPECT_EQ(ended.at(other).succeeded, 1U);
    EXPECT_THAT(why(stuck), HasSubstr("it is drained"));
}

TEST_F(Allocations, OneFailedSubmissionDoesNotStarveItsTasks) {
    add({.max_workers = 3});
    submit(tasks(100'000), minute);
    run_for(minute);
    on_submit = [accept = on_submit, has_failed = false](const Allocation& allocation) mutable {
        return std::exchange(has_failed, true) ? accept(allocation) : SiteSubmission{};
    };
    const JobId other = submit({.site = {.queue = "long"}}, second);
    run_for(20 * minute);
    EXPECT_EQ(ended.at(other).succeeded, 1U);
}

TEST_F(Allocations, ARestartCostsNoneItsPlace) {
    add({.max_workers = 2});
    queue_wait_ms = [] { return hour; };
    for (const char* qos : {"first", "second", "third"}) submit({.site = {.qos = qos}}, second);
    run_for(minute);
    for (const auto& [allocation_id, allocation] : std::exchange(world.allocations, {})) {
        restore_allocation(world, allocation.record);
    }
    run_for(10 * minute);
    EXPECT_EQ(jobs.size(), 2U);
}

TEST_F(Allocations, TasksWithNoneGetThePlaceOfOneOfMany) {
    add({.max_workers = 3});
    for (const DurationMs wait_ms : {10 * hour, second}) {
        queue_wait_ms = [=] { return wait_ms; };
        const JobId many = submit(tasks(10'000), minute);
        run_for(minute);
        queue_wait_ms = [] { return second; };
        const JobId other = submit({.site = {.queue = "long"}}, second);
        run_for(90 * second);
        EXPECT_EQ(ended.at(other).succeeded, 1U);
        control_target(world, records, Control::hold, {many});
        run_for(10 * minute);
    }
    EXPECT_EQ(peak_live_jobs, 3U);
}

TEST_F(Allocations, TheOnlyOneGivesWayToAHigherPriorityAlone) {
    add({.max_workers = 1});
    submit(tasks(10'000), minute);
    run_for(minute);
    const JobId equal = submit({.site = {.qos = "other"}}, second);
    run_for(10 * minute);
    EXPECT_EQ(jobs.size(), 1U);
    JobSpec spec{.site = {.queue = "long"}};
    spec.priority = 1;
    const JobId urgent = submit(spec, second);
    run_for(90 * second);
    EXPECT_EQ(ended.at(urgent).succeeded, 1U);
    EXPECT_FALSE(ended.contains(equal));
}

TEST_F(Allocations, WholeNodesAreUsedCountedAndPlannedFor) {
    add();
    on_start = [](Machine& machine) {
        machine.hardware.cpus = 32;
        return true;
    };
    submit({}, minute);
    run_for(10 * minute);
    EXPECT_NEAR(static_cast<double>(engine().held_cpu_ms), minute * 3 * 32, second * 3 * 32);
    const JobId id = submit(tasks(60), minute);
    run_for(90 * second);
    EXPECT_EQ(ended.at(id).succeeded, 60U);
    EXPECT_EQ(jobs.size(), 3U);
}

TEST_F(Allocations, ATaskWithNoLimitKeepsOutOfAShortFittedOne) {
    add();
    submit({.request = {.time_limit_s = 3600}}, second);
    run_for(30 * second);
    const JobId id = submit({.rerun_when_lost = false}, 3 * hour);
    run_for(4 * hour);
    EXPECT_EQ(ended.at(id).succeeded, 1U);
}

TEST_F(Allocations, AnEngineKeepsToItsClusterWhileItHasAny) {
    add();
    submit({}, minute);
    run_for(30 * second);
    EngineSetup elsewhere = engine().setup;
    elsewhere.facts.location = "other";
    EXPECT_THROW(add_engine(world, elsewhere), Error);
    run_for(hour);
    add_engine(world, elsewhere);
    EXPECT_EQ(engine().setup.facts.location, "other");
}

TEST_F(Allocations, ThoseThatFoundNoServerDoNotPauseTheEngine) {
    add();
    queue_wait_ms = [] { return minute; };
    const JobId id = submit(tasks(5), second);
    run_for(30 * second);
    for (const auto& [allocation_id, allocation] : std::exchange(world.allocations, {})) {
        restore_allocation(world, allocation.record);
    }
    on_start = [failures = 5](Machine&) mutable { return failures-- <= 0; };
    run_for(10 * minute);
    EXPECT_EQ(ended.at(id).succeeded, 5U);
}

TEST_F(Allocations, AWorkersClockDoesNotMatter) {
    const WorkerId id =
        worker_joined(world, {.name = "late", .machine = {.ends_at = 5}, .time_left_ms = hour});
    EXPECT_EQ(world.workers.at(id).record.machine.ends_at, world.now + hour);
}

TEST_F(Allocations, NoListingEndsOneWhoseWorkerIsConnected) {
    add();
    const JobId id = submit({}, hour);
    run_for(minute);
    const std::vector<std::function<void(SiteListing&)>> lies{
        [](SiteListing& listing) { listing = {}; },
        [](SiteListing& listing) { listing = {.failure = "down"}; },
        [](SiteListing& listing) { listing.jobs.at(0).state = SiteJobState::ended; }};
    for (const auto& lie : lies) {
        on_list = lie;
        run_for(15 * minute);
    }
    on_list = [](SiteListing&) {};
    run_for(hour);
    EXPECT_EQ(ended.at(id).attempts, 1U);
    EXPECT_EQ(jobs.size(), 1U);
}

TEST_F(Allocations, ASilentWorkersTaskRunsAgainOnlyOnceTheSiteSaysThatItHasEnded) {
    add();
    const JobId id = submit({}, 30 * minute);
    run_for(minute);
    worker_left(world, jobs[0].workers[0]);
    on_list = [](SiteListing& listing) { listing = {}; };
    end(0, {});
    run_for(hour);
    EXPECT_TRUE(results.empty());
    on_list = [](SiteListing&) {};
    run_for(hour);
    EXPECT_EQ(results.at(0).result->outcome.cause, Cause::worker_lost);
    EXPECT_EQ(ended.at(id).succeeded, 1U);
}

TEST_F(Allocations, AWorkersLastWordsAreHeard) {
    add();
    const JobId id = submit({}, hour);
    run_for(minute);
    const WorkerRecord worker = world.workers.begin()->second.record;
    const AttemptId attempt = world.attempts.begin()->first;
    worker_left(world, worker.id);
    take_final_report(world,
                      {worker.name,
                       worker.incarnation,
                       false,
                       0,
                       worker.machine,
                       {.started = {{attempt}}, .ended = {{attempt}}, .departure = Departure{}}});
    run_for(second);
    EXPECT_EQ(ended.at(id).succeeded, 1U);
    EXPECT_TRUE(world.workers.empty());
}

TEST_F(Allocations, ThoseThatTheSiteForgetsAreReplaced) {
    add();
    queue_wait_ms = [] { return hour; };
    submit(tasks(3), second);
    run_for(minute);
    for (std::size_t position = 0; position < 3; ++position) end(position, {});
    run_for(2 * minute);
    EXPECT_EQ(count(SiteJobState::queued), 3U);
}

TEST_F(Allocations, ThreeInARowThatDiePauseTheEngine) {
    add();
    on_start = [](Machine&) { return false; };
    const JobId id = submit({}, second);
    run_for(hour);
    EXPECT_EQ(jobs.size(), 3U);
    EXPECT_THAT(why(id), HasSubstr("ended before its worker connected: its words"));
    EXPECT_EQ(std::ranges::count(events, EventKind::engine_paused, &Event::kind), 1);
    on_start = [](Machine&) { return true; };
    EXPECT_TRUE(resume_engine(world, "site"));
    run_for(minute);
    EXPECT_EQ(ended.at(id).succeeded, 1U);
}

TEST_F(Allocations, ASiteThatGrantsTooLittleIsNotAskedForEver) {
    add();
    on_start = [](Machine& machine) {
        machine.hardware.memory_bytes = 4 * gibibyte;
        return true;
    };
    const JobId id = submit({.request = {.memory_bytes = 8 * gibibyte}}, second);
    run_for(hour);
    EXPECT_EQ(jobs.size(), 3U);
    EXPECT_THAT(why(id), HasSubstr("it received 4 GiB of 8 GiB of memory"));
}

TEST_F(Allocations, ATaskThatStatesNoMemoryGetsTheDefaultOrANote) {
    add();
    on_start = [](Machine& machine) {
        machine.site_memory_limit_bytes = machine.hardware.memory_bytes;
        return true;
    };
    const JobId noted = submit({}, second);
    run_for(minute);
    EXPECT_EQ(ended.at(noted).notes.at(0), make_note("site_memory_limit", gibibyte, "site"));
    set_default_task_memory(world, world.engines.at("site"), 6 * gibibyte);
    const JobId given = submit({}, second);
    run_for(minute);
    EXPECT_EQ(places_of(given).at(0).memory_bytes, 6 * gibibyte);
    EXPECT_EQ(results.back().request.memory_bytes, 6 * gibibyte);
}

TEST_F(Allocations, TasksOnSeveralNodesGetAllocationsOfThatManyAndGiveThemBack) {
    add();
    submit(tasks(2, {.cpus = 6, .memory_bytes = 3 * gibibyte, .nodes = 3}), minute);
    run_for(10 * minute);
    EXPECT_EQ(count(SiteJobState::ended), jobs.size());
    EXPECT_TRUE(shape(0).nodes == 3 && shape(0).cpus >= 2 && shape(0).memory_bytes >= gibibyte);
    ASSERT_EQ(results.size(), 2U);
    EXPECT_EQ(results[0].placements.size(), 3U);
    EXPECT_EQ(results[0].placements[0].host, "node0");
}

TEST_F(Allocations, ALostNodesTasksRunAgainOnceTheOtherNodesHaveFinished) {
    add({.nodes = 2, .cpus = 1, .max_workers = 1});
    const JobId id = submit(tasks(2), hour);
    run_for(minute);
    worker_left(world, jobs.at(0).workers.at(1));
    run_for(50 * minute);
    EXPECT_EQ(count(SiteJobState::ended), 0U);
    run_for(80 * minute);
    EXPECT_EQ(ended.at(id).succeeded, 2U);
    ASSERT_EQ(results.size(), 3U);
    EXPECT_THAT(results[1].result->outcome.detail, HasSubstr("node1 was out of reach for 10m"));
}

TEST_F(Allocations, AGangThatHasLostANodeRunsAgain) {
    add();
    const JobId id = submit({.request = {.cpus = 2, .nodes = 2}}, hour);
    run_for(minute);
    worker_left(world, world.attempts.begin()->second.worker);
    run_for(80 * minute);
    EXPECT_EQ(ended.at(id).succeeded, 1U);
}

TEST_F(Allocations, AGangThatIsGivenUpOnOneNodeSaysSo) {
    add();
    const JobId id = submit({.request = {.cpus = 2, .nodes = 2}}, hour);
    run_for(minute);
    worker_left(world, world.attempts.begin()->second.parts.at(1).placement.worker);
    control_target(world, records, Control::abandon, {id}, {});
    const Attempt& attempt = world.attempts.begin()->second;
    worker_reported(world, attempt.worker, {.ended = {{attempt.id, {{State::cancelled}}}}});
    run_for(second);
    EXPECT_THAT(results.at(0).result->outcome.detail, HasSubstr("may still be running there"));
}

TEST_F(Allocations, AreAskedForInStepsAsTheyStart) {
    add();
    queue_wait_ms = [] { return minute; };
    submit(tasks(1000), hour);
    run_for(50 * second);
    EXPECT_EQ(jobs.size(), 3U);
    run_for(2 * minute);
    EXPECT_EQ(jobs.size(), 12U);
}

TEST_F(Allocations, ASlowQueueIsAskedForMoreAllTheSame) {
    add();
    queue_wait_ms = [] { return 24 * hour; };
    submit(tasks(1000), hour);
    run_for(hour);
    EXPECT_EQ(jobs.size(), 20U);
}

TEST_F(Allocations, TwoLanesDoNotTakeEachOthersPlaceWithoutEnd) {
    add({.max_workers = 3});
    const Request first{.time_limit_s = 4 * 3600};
    submit(tasks(2, first), 4 * hour);
    run_for(2 * hour);
    queue_wait_ms = [] { return hour; };
    submit(tasks(9, {.cpus = 1, .time_limit_s = 60}), hour);
    submit(tasks(1, first), hour);
    submit(tasks(1, {.time_limit_s = 9 * 3600}), hour);
    run_for(30 * minute);
    EXPECT_LT(jobs.size(), 8U);
}

TEST_F(Allocations, AFreshJobThatTheSiteDoesNotListYetIsWaitedFor) {
    add();
    queue_wait_ms = [] { return 2 * minute; };
    on_list = [this](SiteListing& listing) {
        for (SiteJob& job : listing.jobs) {
            if (job.state != SiteJobState::queued) continue;
            job = {.site_id = job.site_id, .state = SiteJobState::ended, .is_unknown = true};
        }
    };
    const JobId id = submit({}, second);
    run_for(10 * minute);
    EXPECT_EQ(jobs.size(), 1U);
    EXPECT_EQ(ended.at(id).succeeded, 1U);
}

TEST_F(Allocations, HaveMemoryToSpareUnlessTheTasksFillANode) {
    add({}, {"batch", {}, {{4, 1, 8 * gibibyte}}});
    submit({.request = {.memory_bytes = gibibyte}}, second);
    submit({.request = {.memory_bytes = 8 * gibibyte}}, second);
    run_for(hour);
    ASSERT_EQ(jobs.size(), 2U);
    EXPECT_EQ(jobs[0].allocation.headroom_bytes, 72 * mebibyte);
    EXPECT_EQ(jobs[1].allocation.headroom_bytes, 0U);
}

TEST_F(Allocations, ARemovedEngineLetsRunningTasksFinishAndThenGoes) {
    add({.max_workers = 1});
    const JobId id = submit(tasks(20), minute);
    run_for(30 * second);
    remove_engine(world, "site");
    run_for(minute);
    EXPECT_EQ(world.jobs.at(id).progress->succeeded, 4U);
    EXPECT_EQ(results.size(), 4U);
    EXPECT_TRUE(world.engines.empty() && world.allocations.empty());
}

}  // namespace
}  // namespace drover::core
