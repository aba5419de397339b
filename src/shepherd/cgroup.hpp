// Memory limits that the kernel enforces, beneath a cgroup v2 that was delegated to Drover.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/fd.hpp"

namespace drover::shepherd {

// Readies the cgroup in `directory`, which holds this process, to have tasks' cgroups beneath it,
// and returns their parent. Nothing, and no change, unless it is this user's, has the memory
// controller and holds only Drover's processes. `proc` is where the proc file system is.
std::optional<std::string> claim_delegated_cgroup(const std::string& directory,
                                                  const std::string& proc);

// Removes an empty cgroup and those beneath it.
void remove_cgroup(const std::string& directory);

// One attempt's cgroup.
class TaskCgroup {
public:
    TaskCgroup(std::string directory, std::uint64_t memory_bytes);
    TaskCgroup(const TaskCgroup&) = delete;
    TaskCgroup& operator=(const TaskCgroup&) = delete;
    ~TaskCgroup() { remove_cgroup(directory_); }

    // A process joins by writing "0" here.
    [[nodiscard]] int entrance() const { return entrance_.get(); }

    // By its own limit, not by the machine's running out.
    [[nodiscard]] bool was_killed_for_memory() const;

private:
    std::string directory_;
    Fd entrance_;
};

}  // namespace drover::shepherd
