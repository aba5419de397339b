#include "base/signals.hpp"

#include <array>
#include <csignal>
#include <utility>

#include "base/format.hpp"
#include "base/text.hpp"

namespace drover {
namespace {

constexpr auto signal_names = std::to_array<std::pair<int, std::string_view>>({
    {SIGHUP, "SIGHUP"},   {SIGINT, "SIGINT"},       {SIGQUIT, "SIGQUIT"}, {SIGILL, "SIGILL"},
    {SIGTRAP, "SIGTRAP"}, {SIGABRT, "SIGABRT"},     {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
    {SIGKILL, "SIGKILL"}, {SIGUSR1, "SIGUSR1"},     {SIGSEGV, "SIGSEGV"}, {SIGUSR2, "SIGUSR2"},
    {SIGPIPE, "SIGPIPE"}, {SIGALRM, "SIGALRM"},     {SIGTERM, "SIGTERM"}, {SIGCHLD, "SIGCHLD"},
    {SIGCONT, "SIGCONT"}, {SIGSTOP, "SIGSTOP"},     {SIGTSTP, "SIGTSTP"}, {SIGTTIN, "SIGTTIN"},
    {SIGTTOU, "SIGTTOU"}, {SIGURG, "SIGURG"},       {SIGXCPU, "SIGXCPU"}, {SIGXFSZ, "SIGXFSZ"},
    {SIGPROF, "SIGPROF"}, {SIGVTALRM, "SIGVTALRM"}, {SIGIO, "SIGIO"},     {SIGWINCH, "SIGWINCH"},
    {SIGPWR, "SIGPWR"},   {SIGSYS, "SIGSYS"},
});

}  // namespace

std::string signal_name(int signal) {
    for (const auto& [number, name] : signal_names) {
        if (number == signal) return std::string(name);
    }
    return format("SIG{}", signal);
}

std::optional<int> signal_named(std::string_view name) {
    std::string bare = lowercase(name);
    if (bare.starts_with("sig")) bare.erase(0, 3);
    if (const auto number = parse_number<int>(bare)) {
        return *number > 0 && *number < NSIG ? number : std::nullopt;
    }
    for (const auto& [number, known] : signal_names) {
        if (lowercase(known.substr(3)) == bare) return number;
    }
    return std::nullopt;
}

}  // namespace drover
