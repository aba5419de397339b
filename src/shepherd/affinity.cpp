#include "shepherd/affinity.hpp"

#include <sched.h>

#include <array>
#include <utility>

namespace drover::shepherd {
namespace {

constexpr std::size_t max_kernel_cpus = 8192;
using CpuMask = std::array<cpu_set_t, max_kernel_cpus / CPU_SETSIZE>;

CpuMask current_cpu_mask() {
    CpuMask mask{};
    ::sched_getaffinity(0, sizeof mask, mask.data());
    return mask;
}

}  // namespace

bool adopt_affinity(std::span<const std::uint32_t> cpu_ids) {
    static const CpuMask original = current_cpu_mask();
    static bool is_pinned = false;
    CpuMask mask{};
    for (const std::size_t id : cpu_ids) {
        if (id < max_kernel_cpus) CPU_SET(id % CPU_SETSIZE, &mask.at(id / CPU_SETSIZE));
    }
    const bool pins = !cpu_ids.empty() && ::sched_setaffinity(0, sizeof mask, mask.data()) == 0;
    if (std::exchange(is_pinned, pins) && !pins)
        ::sched_setaffinity(0, sizeof original, original.data());
    return pins || cpu_ids.empty();
}

}  // namespace drover::shepherd
