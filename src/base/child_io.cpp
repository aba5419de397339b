#include "base/child_io.hpp"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.hpp"

namespace drover {

Fd file_holding(std::string_view text) {
    Fd file(::memfd_create("input", MFD_CLOEXEC));
    if (!file || !write_all(file.get(), text) || ::lseek(file.get(), 0, SEEK_SET) != 0) {
        fail_system("cannot hold a command's input");
    }
    return file;
}

bool has_exited(const Child& child) {
    siginfo_t info{};
    return ::waitid(P_PID, static_cast<id_t>(child.pid()), &info, WEXITED | WNOHANG | WNOWAIT) !=
               0 ||
           info.si_pid != 0;
}

}  // namespace drover
