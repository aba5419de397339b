// These functions decide whether a task fits on a worker: ever, or now.
#pragma once

#include <optional>
#include <string>

#include "core/world.hpp"

namespace drover::core {

// Returns what the task would hold there: its share of one node, with its engine's defaults.
Request request_on(const World& world, const Worker& worker, const Needs& needs);

// Returns from when on the worker has too little time left for the task, which may be `never`.
TimeMs too_late_at(const World& world, const Worker& worker, const Request& request);

// Returns whether the task would fit if the worker were empty.
bool could_ever_fit(const World& world, const Worker& worker, const Needs& needs);
bool fits_now(const World& world, const Worker& worker, const Needs& needs);

// This is the part of fits_now() that never fails for a task and then holds for a larger one.
bool has_room_now(const World& world, const Worker& worker, const Needs& needs);

// Returns how many tasks the worker may have before it is given no more of this request.
std::uint64_t max_tasks_beside(const Worker& worker, const Request& request);

// Returns why no worker or engine could ever run the task, with the nearest request that one could.
// It returns nothing if one could, or if there is no engine and no worker offers anything yet.
std::optional<std::string> lasting_obstacle(const World& world, const Needs& needs);

// Returns the memory of the largest known GPU of the type that the task asks for.
std::uint64_t largest_gpu_memory_bytes(const World& world, const Needs& needs);

// Returns the most memory that such a task could be given, once the tasks that will end have ended.
std::uint64_t largest_memory_offer_bytes(const World& world, const Needs& needs);

}  // namespace drover::core
