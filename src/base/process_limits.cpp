#include "base/process_limits.hpp"

#include <sys/resource.h>

#include <algorithm>

namespace drover {
namespace {

constexpr std::size_t least_kept_descriptors = 24;
constexpr std::size_t most_kept_descriptors = 256;

std::size_t soft_limit_on(decltype(RLIMIT_NOFILE) resource) {
    rlimit limit{};
    return ::getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

}  // namespace

std::size_t spare_descriptor_count() {
    constexpr std::size_t least_spare = 4;
    const std::size_t limit = soft_limit_on(RLIMIT_NOFILE);
    const std::size_t kept = std::clamp(limit / 4, least_kept_descriptors, most_kept_descriptors);
    return std::max(limit, kept + least_spare) - kept;
}

std::size_t max_process_count() {
    return soft_limit_on(RLIMIT_NPROC);
}

}  // namespace drover
