// Compiled once for each target, which DROVER_FUZZ_TARGET names.
#include <cstdint>

#include "fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
    drover::fuzz::run_within_bounds(drover::fuzz::DROVER_FUZZ_TARGET,
                                    {reinterpret_cast<const char*>(bytes), size});
    return 0;
}
