#include "server/fence.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/sendfile.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cstdio>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "model/limits.hpp"
#include "store/sync_mark.hpp"

namespace drover::server {
namespace {

constexpr DurationMs idle_claim_check_ms = 2000;
constexpr DurationMs predecessor_patience_ms = 2 * idle_claim_check_ms;
constexpr DurationMs lock_check_interval_ms = 100;

// On a local file system the kernel reports every change, so an idle server need not wake to look.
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

// It takes the lock for a moment, as SQLite will, since an NFS client may answer a mere question
// from what it has cached.
bool is_locked(const std::string& path) {
    const Fd file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
    struct flock probe{.l_type = F_WRLCK, .l_whence = SEEK_SET};
    return file && ::fcntl(file.get(), F_SETLK, &probe) != 0 &&
           (errno == EAGAIN || errno == EACCES);
}

// Whoever has the file open is left with one that nobody else will read.
void replace_with_copy(const std::string& path) {
    const Fd source(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!source && errno == ENOENT) return;
    const std::string draft = path + ".copy";
    const Fd copy(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC,
                         private_file_mode));
    ssize_t count = source && copy ? 1 : -1;
    while (count > 0) count = ::sendfile(copy.get(), source.get(), nullptr, gibibyte);
    if (count == 0 && ::fsync(copy.get()) == 0 && ::rename(draft.c_str(), path.c_str()) == 0)
        return;
    const int reason = errno;
    ::unlink(draft.c_str());
    errno = reason;
    fail_system("the old server still locks the store, and {} cannot be copied", path);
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
    // Removing the socket wakes an old server that is idle.
    ::unlink(directory.file(StateDirectory::socket_name).c_str());
    const DurationMs deadline_ms = steady_clock_ms() + predecessor_patience_ms;
    sleep_ms(2 * claim_trust_ms);
    const std::string store = directory.file(StateDirectory::store_name);
    while (is_locked(store) && steady_clock_ms() < deadline_ms) sleep_ms(lock_check_interval_ms);
    if (!is_locked(store)) return;
    // The mark is copied before the log, so that it cannot be ahead of it.
    replace_with_copy(sync_mark_path(store));
    // The log goes before the store, since replaying it over a store that has absorbed part of it
    // is safe.
    replace_with_copy(store + "-wal");
    replace_with_copy(store);
    sync_directory(directory.path());
}

}  // namespace drover::server
