// Answers the requests of wire/surveys.hpp.
#pragma once

#include <cstdint>

#include "base/clock.hpp"
#include "server/ledger.hpp"
#include "wire/surveys.hpp"

namespace drover::server {

// How long one request may keep the loop from scheduling. It is a time, since a count of rows says
// nothing about a cold disk.
class Timeslice {
public:
    // To be asked after each row.
    bool has_time_left() {
        return ++rows_ % rows_per_look_at_clock != 0 || steady_clock_us() < ends_at_us_;
    }

private:
    static constexpr std::int64_t length_us = 3000;
    static constexpr std::uint64_t rows_per_look_at_clock = 32;

    std::int64_t ends_at_us_ = steady_clock_us() + length_us;
    std::uint64_t rows_ = 0;
};

// search.cpp
SearchResult search_jobs(Ledger& ledger, const SearchRequest& request);

// task_map.cpp
TaskMap map_tasks(Ledger& ledger, const TaskMapRequest& request);

// surveys.cpp. Nothing for a job that has left the history.
std::optional<State> find_job_state(const core::World& world, Store& store, JobId id);

}  // namespace drover::server
