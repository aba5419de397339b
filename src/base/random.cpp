#include "base/random.hpp"

#include <sys/random.h>

#include "base/error.hpp"

namespace drover {

std::uint64_t random_number() {
    std::uint64_t number = 0;
    while (::getrandom(&number, sizeof number, 0) != sizeof number) {
        if (errno != EINTR) fail_system("cannot get random bytes");
    }
    return number;
}

std::string random_token() {
    return format("{:016x}{:016x}", random_number(), random_number());
}

}  // namespace drover
