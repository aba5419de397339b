#include "config/ownership.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace drover {
namespace {

constexpr int max_claim_races = 100;

std::string claim_path(const StateDirectory& directory, std::string_view role,
                       std::uint64_t generation) {
    return directory.file(format("owners/{}.{}", role, generation));
}

// Being short of descriptors or memory must not pass for there being no claim.
void require_means_to_look(const StateDirectory& directory) {
    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM) {
        fail_system("cannot read the claims in {}", directory.file("owners"));
    }
}

std::vector<std::uint64_t> claim_generations(const StateDirectory& directory,
                                             std::string_view role) {
    const std::string prefix = format("{}.", role);
    std::vector<std::uint64_t> generations;
    errno = 0;
    const std::vector<std::string> names = list_directory(directory.file("owners"));
    if (names.empty()) require_means_to_look(directory);
    for (const std::string& name : names) {
        if (!name.starts_with(prefix)) continue;
        if (const auto number = parse_number<std::uint64_t>(name.substr(prefix.size()))) {
            generations.push_back(*number);
        }
    }
    std::sort(generations.begin(), generations.end());
    return generations;
}

// A claim is four lines: host, boot id, pid and start time. A released one is empty.
std::optional<ProcessIdentity> parse_claim(std::string_view text) {
    const auto lines = split(text, '\n');
    if (lines.size() < 4) return std::nullopt;
    return ProcessIdentity{std::string(lines[0]), std::string(lines[1]),
                           parse_number<pid_t>(lines[2]).value_or(0),
                           parse_number<std::uint64_t>(lines[3]).value_or(0)};
}

bool link_claim(const std::string& path) {
    const ProcessIdentity self = this_process();
    const std::string draft = format("{}-{}", path, random_token());
    replace_file(draft,
                 format("{}\n{}\n{}\n{}\n", self.host, self.boot_id, self.pid, self.start_ticks));
    const int reason = ::link(draft.c_str(), path.c_str()) == 0 ? 0 : errno;
    // NFS can report failure for a link that it made.
    const bool linked = reason == 0 || is_same_file(draft, path);
    ::unlink(draft.c_str());
    errno = reason;
    if (!linked && reason != EEXIST) {
        fail_system("the state directory needs hard links (set DROVER_HOME to choose another): {}",
                    path);
    }
    return linked;
}

}  // namespace

std::string local_worker_role() {
    return "worker-" + host_name();
}

RoleState read_role(const StateDirectory& directory, std::string_view role) {
    for (int race = 0; race < max_claim_races; ++race) {
        const auto generations = claim_generations(directory, role);
        if (generations.empty()) return {};
        const auto text = try_read_file(claim_path(directory, role, generations.back()));
        if (!text) continue;  // a successor has just removed it
        const auto holder = parse_claim(*text);
        if (!holder) return {.generation = generations.back()};
        RoleStatus status = RoleStatus::held_elsewhere;
        if (is_on_this_host(*holder)) {
            status = is_alive(*holder) ? RoleStatus::held_here : RoleStatus::abandoned;
        }
        return {status, *holder, generations.back()};
    }
    fail(ErrorKind::system, "cannot read the claims in {}", directory.file("owners"));
}

std::optional<Ownership> Ownership::acquire(const StateDirectory& directory, std::string_view role,
                                            bool take_over) {
    const std::string owners = directory.file("owners");
    if (::mkdir(owners.c_str(), private_directory_mode) != 0 && errno != EEXIST) {
        fail_system("cannot make {}", owners);
    }
    for (int race = 0; race < max_claim_races; ++race) {
        const RoleState state = read_role(directory, role);
        if (state.status == RoleStatus::held_here) break;
        if (state.status == RoleStatus::held_elsewhere && !take_over) break;
        const std::uint64_t generation = state.generation + 1;
        if (!link_claim(claim_path(directory, role, generation))) continue;
        // A slow contender can link a number that has been used and removed since it looked.
        const auto generations = claim_generations(directory, role);
        for (const std::uint64_t older : generations) {
            if (older < generations.back()) ::unlink(claim_path(directory, role, older).c_str());
        }
        if (!generations.empty() && generations.back() == generation) {
            return Ownership(directory, role, generation);
        }
    }
    return std::nullopt;
}

bool Ownership::is_still_held() const {
    const RoleState state = read_role(directory_, role_);
    return state.generation == generation_ && state.status == RoleStatus::held_here &&
           state.holder.pid == ::getpid();
}

void Ownership::release() {
    // Truncating needs no room on the disk.
    if (is_still_held() && ::truncate(claim_path(directory_, role_, generation_).c_str(), 0) != 0) {
        fail_system("cannot give up the role of {}", role_);
    }
}

}  // namespace drover
