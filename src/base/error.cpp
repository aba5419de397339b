#include "base/error.hpp"

#include <cstdlib>
#include <system_error>

#include "base/log.hpp"

namespace drover {

std::string system_reason(int error_number) {
    return std::generic_category().message(error_number);
}

void abort_on_bug(const char* invariant) {
    log_line("bug: expected that {}", invariant);
    std::abort();
}

}  // namespace drover
