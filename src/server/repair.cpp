#include "server/repair.hpp"

#include <sys/stat.h>

#include <csignal>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "config/ownership.hpp"
#include "store/repair.hpp"

namespace drover {

RepairReport repair_state_directory(const StateDirectory& directory) {
    directory.prepare();
    auto ownership = Ownership::acquire(directory, server_role);
    if (!ownership) {
        const ProcessIdentity holder = read_role(directory, server_role).holder;
        refuse(
            "a server is using the store (process {} on {}); `drover server stop` stops it and "
            "leaves its jobs running",
            holder.pid, holder.host);
    }
    const mode_t own_umask = ::umask(S_IRWXG | S_IRWXO);
    ::signal(SIGXFSZ, SIG_IGN);
    RepairReport report = repair_store(directory.file(StateDirectory::store_name), wall_clock_ms());
    ::umask(own_umask);
    ownership->release();
    return report;
}

}  // namespace drover
