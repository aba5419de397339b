#include "config/state_directory.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/process.hpp"

namespace drover {

StateDirectory StateDirectory::from_environment() {
    const auto home = environment_value("DROVER_HOME");
    const auto server = environment_value("DROVER_SERVER");
    if (server && (!home || *home == *server || is_same_file(*home, *server))) {
        return StateDirectory(*server, true);
    }
    if (home) return StateDirectory(absolute_path(*home));
    const auto state_home = environment_value("XDG_STATE_HOME");
    // The XDG specification says to ignore a relative path.
    if (state_home && state_home->starts_with('/')) {
        return StateDirectory(join_path(*state_home, "drover"));
    }
    return StateDirectory(join_path(home_directory(), ".local/state/drover"));
}

void StateDirectory::prepare() const {
    at_place("cannot use the state directory (set DROVER_HOME to choose another)", [&] {
        make_directories(path_, private_directory_mode);
        struct stat status{};
        if (::stat(path_.c_str(), &status) != 0) fail_system("{}", path_);
        if (status.st_uid != ::geteuid()) {
            refuse("{} belongs to another user (uid {})", path_, status.st_uid);
        }
        if ((status.st_mode & S_ISVTX) != 0) refuse("{} is shared with other users", path_);
        if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0 &&
            ::chmod(path_.c_str(), private_directory_mode) != 0) {
            fail_system("cannot make {} private", path_);
        }
    });
}

std::string StateDirectory::file(std::string_view name) const {
    return join_path(path_, name);
}

}  // namespace drover
