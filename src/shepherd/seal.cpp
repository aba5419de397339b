#include "shepherd/seal.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"

namespace drover::shepherd {
namespace {

constexpr const char* message_queue_directory = "/dev/mqueue";
constexpr unsigned long private_mount_flags = MS_NOSUID | MS_NODEV;

void write_own_proc_file(const char* path, std::string_view content) {
    const Fd file(::open(path, O_WRONLY | O_CLOEXEC));
    if (!file || !write_all(file.get(), content)) fail_system("cannot write {}", path);
}

// The user keeps the same ids inside, so tasks lose the namespace's capabilities when they exec.
void enter_namespaces() {
    if (::unshare(CLONE_NEWNS | CLONE_NEWIPC) == 0) return;
    const uid_t user = ::geteuid();
    const gid_t group = ::getegid();
    if (::unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWIPC) != 0) {
        fail_system("this system does not let users make namespaces");
    }
    write_own_proc_file("/proc/self/setgroups", "deny");
    write_own_proc_file("/proc/self/uid_map", format("{0} {0} 1", user));
    write_own_proc_file("/proc/self/gid_map", format("{0} {0} 1", group));
}

bool mount_message_queues(const char* target) {
    return ::mount("mqueue", target, "mqueue", private_mount_flags, nullptr) == 0;
}

bool has_system_v_objects() {
    shm_info segments{};
    seminfo semaphores{};
    msginfo queues{};
    ::shmctl(0, SHM_INFO, reinterpret_cast<shmid_ds*>(&segments));
    ::semctl(0, 0, SEM_INFO, &semaphores);
    ::msgctl(0, MSG_INFO, reinterpret_cast<msqid_ds*>(&queues));
    return segments.used_ids > 0 || semaphores.semusz > 0 || queues.msgpool > 0;
}

}  // namespace

Seal::Seal() {
    enter_namespaces();
    if (::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0) {
        fail_system("cannot keep mounts from reaching the rest of the machine");
    }
    mount_private_places();
}

void Seal::renew_if_used() {
    if (shared_memory_stamp_->is_untouched() && !has_system_v_objects() &&
        (!message_queues_stamp_ || message_queues_stamp_->is_untouched())) {
        return;
    }
    if (covers_message_queues_) ::umount2(message_queue_directory, MNT_DETACH);
    if (::umount2(shared_memory_directory, MNT_DETACH) != 0 || ::unshare(CLONE_NEWIPC) != 0) {
        fail_system("cannot renew the private {}", shared_memory_directory);
    }
    mount_private_places();
}

void Seal::mount_private_places() {
    // POSIX queues can be seen only through a mount, and not every system has a place for one.
    message_queues_stamp_.reset();
    if (mount_message_queues(shared_memory_directory)) {
        message_queues_.reset(::open(shared_memory_directory, O_PATH | O_DIRECTORY | O_CLOEXEC));
        ::umount2(shared_memory_directory, MNT_DETACH);
        message_queues_stamp_.emplace(message_queues_.get(), ".");
    }
    covers_message_queues_ = mount_message_queues(message_queue_directory);
    if (::mount("tmpfs", shared_memory_directory, "tmpfs", private_mount_flags, "mode=1777") != 0) {
        fail_system("cannot mount a private {}", shared_memory_directory);
    }
    shared_memory_stamp_.emplace(AT_FDCWD, format("{}/.", shared_memory_directory));
}

std::string find_sealing_obstacle() {
    Pipe pipe = make_pipe();
    const pid_t pid = ::fork();
    if (pid < 0) return format("cannot start a process: {}", system_reason(errno));
    if (pid == 0) {
        try {
            const Seal seal;
        } catch (const Error& error) {
            write_all(pipe.writer.get(), error.what());
        }
        ::_exit(0);
    }
    pipe.writer.reset();
    std::string obstacle = read_all(pipe.reader.get(), max_small_file_bytes, "a pipe");
    int status = 0;
    ::waitpid(pid, &status, 0);
    return status == 0 ? obstacle : "this system kills processes that make namespaces";
}

}  // namespace drover::shepherd
