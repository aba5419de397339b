// How jobs enter the world and leave it, and what that means for those that depend on them.
#pragma once

#include <vector>

#include "core/world.hpp"

namespace drover::core {

// For a job that is new, read back after a restart, or about to be retried. Once every job of a
// batch is in, each is linked.
Job& admit(World& world, JobId id, const JobSpec& spec, const JobProgress& progress);

// For a job that awaits its dependencies. A parent without an end must be in the world.
void link(World& world, JobId id, const std::vector<ParentLink>& parents);

// Ends those of `ids` that have no task left, and then whatever that strands in turn. It follows
// the last link() of a batch, so that no parent leaves the world before its children are linked.
void settle(World& world, std::vector<JobId> ids);

// Takes the spec's requests, priority and start time for the tasks that have not started.
void adopt_spec(World& world, Job& job, const JobSpec& spec);

// Makes the failed task of `attempt`, which is its last, wait to run again. False if the task has
// moved on since.
bool retry_task(World& world, Job& job, const Attempt& attempt);

// The same for the tasks that failed with cause `dependency`. The job must be linked again.
void retry_stranded(World& world, Job& job);

// A parent has come back to life: children that are still waiting wait for it again.
void await_again(World& world, JobId parent, const std::vector<ChildLink>& children);

// Lets go the jobs whose start time has come.
void release_due_jobs(World& world);
std::optional<TimeMs> next_start_time(const World& world);

// Fails the tasks that wait to run, since the site refuses what they ask for.
void fail_as_refused(World& world, Job& job, std::string reason);

}  // namespace drover::core
