#include "server/syncer.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/error.hpp"

namespace drover::server {

Syncer::Syncer(EventLoop& loop, std::string path, std::function<void()> on_synced)
    : path_(std::move(path)),
      on_synced_(std::move(on_synced)),
      done_(::eventfd(0, EFD_CLOEXEC)),
      watch_(loop, done_.get(), [this] { finish(); }),
      thread_([this] { run(); }) {}

Syncer::~Syncer() {
    {
        const std::scoped_lock lock(mutex_);
        stopping_ = true;
    }
    wake_.notify_one();
    thread_.join();
}

void Syncer::start() {
    expect(!busy_, "one sync at a time");
    if (!file_) file_.reset(::open(path_.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file_) fail_system("cannot open {}", path_);
    busy_ = true;
    {
        const std::scoped_lock lock(mutex_);
        requested_ = true;
    }
    wake_.notify_one();
}

void Syncer::finish() {
    if (!busy_) return;
    eventfd_t count = 0;
    while (::eventfd_read(done_.get(), &count) != 0) {
        if (errno != EINTR) fail_system("cannot wait for a sync");
    }
    busy_ = false;
    {
        const std::scoped_lock lock(mutex_);
        errno = error_number_;
        if (error_number_ != 0) fail_system("cannot sync {}", path_);
    }
    on_synced_();
}

void Syncer::run() {
    std::unique_lock lock(mutex_);
    for (;;) {
        wake_.wait(lock, [this] { return requested_ || stopping_; });
        if (stopping_) return;
        requested_ = false;
        lock.unlock();
        const int error_number = ::fdatasync(file_.get()) == 0 ? 0 : errno;
        lock.lock();
        error_number_ = error_number;
        ::eventfd_write(done_.get(), 1);
    }
}

}  // namespace drover::server
