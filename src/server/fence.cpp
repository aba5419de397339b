#include "server/fence.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace drover::server {
namespace {

// Well within the time for which a successor waits for the store's lock.
constexpr DurationMs idle_claim_check_ms = 2000;

// There, the kernel tells of every change, so an idle server need not wake to look.
bool is_on_local_file_system(const std::string& path) {
    constexpr std::uint32_t xfs = 0x58465342;
    constexpr std::uint32_t zfs = 0x2fc12fc1;
    constexpr std::uint32_t overlay = 0x794c7630;
    struct statfs status{};
    if (::statfs(path.c_str(), &status) != 0) return false;
    const auto type = static_cast<std::uint32_t>(status.f_type);
    return type == EXT4_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC || type == TMPFS_MAGIC ||
           type == xfs || type == zfs || type == overlay;
}

}  // namespace

Fence::Fence(EventLoop& loop, StateDirectory directory, const Ownership& ownership)
    : directory_(std::move(directory)),
      ownership_(&ownership),
      watch_(loop, [this] { watch_.start(idle_claim_check_ms); }) {
    if (!is_on_local_file_system(directory_.path())) watch_.start(idle_claim_check_ms);
}

void Fence::check() {
    const DurationMs now_ms = steady_clock_ms();
    if (now_ms < trusted_until_ms_) return;
    trusted_until_ms_ = now_ms + claim_trust_ms;
    if (ownership_->is_still_held()) return;
    // No claim at all is a deleted directory or a file server's hiccup, and nobody else writes.
    const RoleState role = read_role(directory_, server_role);
    if (role.generation == 0 || ownership_->is_still_held()) return;
    fail(ErrorKind::unavailable, "a server on {} has taken over",
         role.holder.host.empty() ? "another host" : role.holder.host);
}

void fence_out_predecessor(const StateDirectory& directory) {
    // It wakes one that is idle.
    ::unlink(directory.file(StateDirectory::socket_name).c_str());
    sleep_ms(2 * claim_trust_ms);
}

}  // namespace drover::server
