#include "client/interruption.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

#include "base/error.hpp"

namespace drover {

Interruption::Interruption(std::initializer_list<int> more_signals) {
    sigset_t set;
    ::sigemptyset(&set);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE}) {
        struct sigaction action{};
        ::sigaction(signal, nullptr, &action);
        // A shell makes its background commands ignore SIGINT, yet `kill -INT` should still cancel.
        if (action.sa_handler != SIG_IGN || signal == SIGINT || signal == SIGPIPE)
            ::sigaddset(&set, signal);
    }
    for (const int signal : more_signals) ::sigaddset(&set, signal);
    ::pthread_sigmask(SIG_BLOCK, &set, nullptr);
    signals_.reset(::signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC));
    if (!signals_) fail_system("cannot watch signals");
}

std::optional<int> Interruption::take() {
    signalfd_siginfo signal{};
    if (::read(signals_.get(), &signal, sizeof signal) != sizeof signal) return std::nullopt;
    return static_cast<int>(signal.ssi_signo);
}

}  // namespace drover
