// These are the transitions of an attempt. It is assigned, and then either given back, or started
// and ended.
#pragma once

#include <span>
#include "core/world.hpp"

namespace drover::core {

// `drover cancel --force` ends an attempt with these words. No other result leaves that doubt.
inline constexpr std::string_view given_up_detail =
    "given up while its worker was not connected; it may still be running there";

struct Destination {
    Worker* worker;
    GpuGrant gpus;
};

// Hands the next task that waits at `place` to these workers, one for each of its nodes. A gang's
// parts are only planned.
AttemptId assign(World& world, const QueuePlace& place, std::span<const Destination> nodes,
                 bool ahead);

// Replaces what the attempt holds of the worker's GPUs.
void set_gpu_grant(Worker& worker, AttemptId id, GpuGrant grant);

// Gives a worker its share of the attempt back.
void let_go(Worker& worker, const Attempt& attempt);

Placement placement_on(const Worker& worker, const AttemptStarted& start);

// Takes back a live attempt after a restart. Its job and its worker must be restored first.
void restore_attempt(World& world, Attempt attempt);

void start_attempt(World& world, Attempt& attempt, const AttemptStarted& start);

// Takes back an attempt that never started, and leaves no trace of it.
void return_attempt(World& world, AttemptId id);

// Records the result, and decides whether the task runs again.
void record_result(World& world, AttemptId id, AttemptResult result, bool is_cut_short);

// The attempt is over on this worker. With no result, it never started there.
void end_on_worker(World& world, const Worker& worker, AttemptId id,
                   std::optional<AttemptResult> result);

}  // namespace drover::core
