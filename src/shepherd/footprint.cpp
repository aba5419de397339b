#include "shepherd/footprint.hpp"

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/random.hpp"
#include "shepherd/cgroup.hpp"
#include "shepherd/remove_tree.hpp"

namespace drover {
namespace {

// Few, since Unix sockets are made beneath TMPDIR and their paths hold 107 bytes.
constexpr std::size_t prefix_digits = 10;
constexpr std::string_view prefix_start = "drover-";

}  // namespace

Footprint new_footprint(std::string scratch, std::string cgroup) {
    return {.prefix = format("{}{}", prefix_start, random_token().substr(0, prefix_digits)),
            .marker = new_marker(),
            .scratch = std::move(scratch),
            .cgroup = std::move(cgroup)};
}

void remove_directories_of(const Footprint& footprint) {
    // The footprint was read from a file, and a shorter prefix would match other directories.
    if (footprint.prefix.size() != prefix_start.size() + prefix_digits) return;
    for (const std::string& parent : {footprint.scratch, std::string(shared_memory_directory)}) {
        for (const std::string& name : list_directory(parent)) {
            if (!name.starts_with(footprint.prefix)) continue;
            const std::string path = join_path(parent, name);
            if (!remove_tree(path)) log_line("could not remove all of {}", path);
        }
    }
    if (!footprint.cgroup.empty()) remove_cgroup(join_path(footprint.cgroup, footprint.prefix));
}

}  // namespace drover
