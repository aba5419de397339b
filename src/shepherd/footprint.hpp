// Everything that one shepherd and its tasks can leave on a machine. The worker chooses it and
// records it before the shepherd starts, so that nothing exists that a sweep could not find.
#pragma once

#include <optional>
#include <string>

#include "base/fields.hpp"
#include "shepherd/marker.hpp"

namespace drover {

inline constexpr const char* shared_memory_directory = "/dev/shm";

struct Footprint {
    std::string prefix;  // random; it starts the name of each of the shepherd's directories
    std::optional<Marker> marker;
    std::string scratch;
    std::string cgroup;  // the delegated one, if any, in which the shepherd makes its own
    DROVER_FIELDS(prefix, marker, scratch, cgroup)
};

Footprint new_footprint(std::string scratch, std::string cgroup);

// Removes this user's directories that carry the prefix. For when the processes are gone.
void remove_directories_of(const Footprint& footprint);

}  // namespace drover
