// These functions read the world to tell what state a job is in, and why it waits.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "core/jobs/records.hpp"
#include "core/world.hpp"

namespace drover::core {

State job_state(const World& world, const Job& job);
State pending_state(const Job& job, const TaskGroup& group);
TaskCounts task_counts(const Job& job);

// Returns nothing if all that is left of the target is running. For `dependency`, name_awaited()
// adds the rest. `is_waiting_for_it` tells whether a running job is itself blocked until the target
// ends.
std::optional<WaitReason> explain_wait(const World& world, const Job& job,
                                       std::optional<TaskIndex> task,
                                       const std::function<bool(JobId)>& is_waiting_for_it);

// Adds to `reason` those of the job's dependencies that keep the target waiting.
void name_awaited(const World& world, Records& records, const Target& target,
                  std::span<const Dependency> dependencies, WaitReason& reason);

}  // namespace drover::core
