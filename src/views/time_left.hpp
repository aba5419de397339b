// Estimates of how long work will still take.
#pragma once

#include <optional>
#include <string>

#include "model/job_info.hpp"

namespace drover::views {

// For an array that is under way, from the tasks that have ended. Held tasks are left out.
std::optional<DurationMs> estimate_time_left(const JobInfo& job);

// "~5m" for an estimate, "<2h" where only a time limit is known, or nothing.
std::string time_left_text(const JobInfo& job, TimeMs now);

// Without what is too small to matter: "3s", "4m10s", "1h30m".
std::string rough_duration(DurationMs duration);

// How fast the unfinished tasks dwindle, since their number last rose or the work last paused.
class Drain {
public:
    void observe(std::uint64_t unfinished_tasks, std::uint64_t running_tasks,
                 DurationMs steady_now);

    // Once it has seen enough.
    [[nodiscard]] std::optional<DurationMs> time_left() const;

private:
    struct Sample {
        std::uint64_t tasks = 0;
        DurationMs at = 0;
    };
    Sample first_;
    Sample last_;
};

}  // namespace drover::views
