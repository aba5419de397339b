// Finding the job or task that a user names, or saying why there is none.
#pragma once

#include <string>

#include "server/ledger.hpp"

namespace drover::server {

std::string describe_missing_job(const core::World& world, JobId id);

// Throws Error (not_found) unless the job exists, and the task too if one is named.
StoredJob require_job(Ledger& ledger, const Target& target);

// A task's attempt, if it has one that has not ended.
const Attempt* find_live_attempt(const core::World& world, JobId job, TaskIndex index);

bool is_unfinished(const core::World& world, const Target& target);

TaskInfo describe_task(Ledger& ledger, const StoredJob& job, TaskIndex index);

}  // namespace drover::server
