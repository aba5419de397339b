// Reservations keep room for blocked jobs, so that later ones start only where they delay none of
// them. The first blocked job has one on the worker that will have room soonest, as in EASY
// backfill.
//
// That alone would let small tasks starve the second blocked job, while the first waits for
// something else or for a task with no time limit. So a later job has one too, wherever it could
// start without waiting for those before it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/world.hpp"

namespace drover::core {

struct Reservation {
    JobId job = 0;
    WorkerId worker = 0;
    Request request;
    std::string resource;      // the one that the job is short of there
    std::optional<TimeMs> at;  // unknown if it depends on a task with no time limit
    Amounts spare;             // what the job will leave over
    Amounts unreserved;        // the worker's whole offer, less this job and those before it
    bool awaits_unreserved_memory = false;
    std::vector<JobId> waiters;  // those among the jobs on whose end it counts
};

class Reservations {
public:
    explicit Reservations(const World& world) : world_(&world) {}

    // Call it in the order of the queue, for a job that cannot start now.
    void add_blocked(JobId job, const Needs& needs) { blocked_.emplace_back(job, needs); }

    // Returns the reservation that forbids a task to start on the worker now, or null.
    const Reservation* in_the_way(const Worker& worker, const Needs& needs);

    // Returns devices for such a task that no reservation counts on.
    [[nodiscard]] GpuGrant choose_gpus(const Worker& worker, const Needs& needs) const;

    // Call it as such a task starts. It returns whether that passes a job that waits for CPUs or
    // memory.
    bool take_room(const Worker& worker, const Needs& needs, const GpuGrant& gpus);

    // Returns when one of them lapses, because its worker has too little time left for its job.
    [[nodiscard]] TimeMs first_lapse() const { return first_lapse_; }

private:
    // Returns one for each of its nodes, or none.
    [[nodiscard]] std::vector<Reservation> reserve(const Needs& needs) const;
    [[nodiscard]] std::optional<Reservation> reserve_after_others(const Worker& worker,
                                                                  const Needs& needs) const;
    [[nodiscard]] bool is_behind(const Needs& needs) const;
    [[nodiscard]] bool lets_pass(const Reservation& reservation, const Needs& needs) const;

    const World* world_;
    // A reservation is worked out only once some later job could use the room.
    std::vector<std::pair<JobId, Needs>> blocked_;
    std::vector<Reservation> made_;
    std::size_t job_count_ = 0;  // of those that have any
    TimeMs first_lapse_ = never;
};

}  // namespace drover::core
