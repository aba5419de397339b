#include "base/spawn.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/error.hpp"

namespace drover {

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
    pointers.push_back(nullptr);
    return pointers;
}

Child::Child(const SpawnOptions& options) {
    const std::vector<char*> arguments = c_strings(options.arguments);
    const std::vector<char*> environment =
        options.environment ? c_strings(*options.environment) : std::vector<char*>{};

    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    int target = 0;
    for (const int source : {options.input, options.output, options.error}) {
        if (source < 0) {
            ::posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_RDWR, 0);
        } else {
            ::posix_spawn_file_actions_adddup2(&actions, source, target);
        }
        ++target;
    }

    posix_spawnattr_t attributes;
    ::posix_spawnattr_init(&attributes);
    sigset_t signals;
    ::sigemptyset(&signals);
    ::posix_spawnattr_setsigmask(&attributes, &signals);
    ::sigfillset(&signals);
    ::posix_spawnattr_setsigdefault(&attributes, &signals);
    ::posix_spawnattr_setflags(&attributes,
                               static_cast<short>(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                  (options.new_session ? POSIX_SPAWN_SETSID : 0)));

    const int error =
        ::posix_spawnp(&pid_, options.program.c_str(), &actions, &attributes, arguments.data(),
                       options.environment ? environment.data() : environ);
    ::posix_spawnattr_destroy(&attributes);
    ::posix_spawn_file_actions_destroy(&actions);
    errno = error;
    if (error != 0) fail_system("cannot start {}", options.program);
}

Child::~Child() {
    if (pid_ == 0) return;
    ::kill(pid_, SIGKILL);
    wait();
}

std::optional<int> Child::wait() {
    const pid_t pid = release();
    expect(pid != 0, "a child is waited for once");
    int status = 0;
    while (::waitpid(pid, &status, 0) < 0) {
        if (errno != EINTR) return std::nullopt;
    }
    return status;
}

}  // namespace drover
