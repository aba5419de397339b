#include "base/signal_descriptor.hpp"

#include <sys/signalfd.h>

#include <csignal>

#include "base/error.hpp"

namespace drover {

Fd open_signal_descriptor(const std::vector<int>& signals) {
    sigset_t set;
    ::sigemptyset(&set);
    for (const int signal : signals) ::sigaddset(&set, signal);
    ::pthread_sigmask(SIG_BLOCK, &set, nullptr);
    Fd descriptor(::signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC));
    if (!descriptor) fail_system("cannot watch signals");
    return descriptor;
}

}  // namespace drover
