// What /proc/PID/stat says of a process.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

namespace drover {

struct ProcessStatus {
    std::string name;
    pid_t parent = 0;
    pid_t group = 0;
    // Not so for a zombie whose other threads are still dying, which may yet hold files and locks.
    bool has_ended = false;
    bool has_executed = false;    // since it was forked
    std::uint64_t cpu_ticks = 0;  // with those of the children that it has reaped
    std::uint64_t start_ticks = 0;
};

std::optional<ProcessStatus> process_status(pid_t pid);

}  // namespace drover
