#include "server/syncer.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace drover::server {
namespace {

// Waking the thread, and being woken by it, would add a tenth or more to a sync this quick.
constexpr std::int64_t max_quick_sync_us = 1000;
constexpr int min_quick_streak = 8;

}  // namespace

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
    if (quick_streak_ >= min_quick_streak) return sync();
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
        quick_streak_ = was_quick_ ? std::min(quick_streak_ + 1, min_quick_streak) : 0;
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
        sync();
        lock.lock();
    }
}

void Syncer::sync() {
    const std::int64_t start_us = steady_clock_us();
    const int error_number = ::fdatasync(file_.get()) == 0 ? 0 : errno;
    {
        const std::scoped_lock lock(mutex_);
        error_number_ = error_number;
        was_quick_ = steady_clock_us() - start_us <= max_quick_sync_us;
    }
    ::eventfd_write(done_.get(), 1);
}

}  // namespace drover::server
