#include "server/background.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <system_error>

#include "base/error.hpp"

namespace drover::server {
namespace {

Fd make_wake_event() {
    Fd event(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (!event) fail_system("cannot make an event descriptor");
    return event;
}

}  // namespace

Background::Background(EventLoop& loop)
    : abort_(make_wake_event()),
      done_(make_wake_event()),
      watch_(loop, done_.get(), [this] { finish_done_tasks(); }) {}

Background::~Background() {
    ::eventfd_write(abort_.get(), 1);
}

bool Background::start(Work work) {
    Task& task = tasks_.emplace_back();
    try {
        task.thread = std::jthread([this, &task, work = std::move(work)] {
            task.finish = work();
            task.is_done = true;
            ::eventfd_write(done_.get(), 1);
        });
        return true;
    } catch (const std::system_error&) {
        tasks_.pop_back();
        return false;
    }
}

// One in each turn, with the event set again, so that none is missed if a result throws.
void Background::finish_done_tasks() {
    eventfd_t count = 0;
    ::eventfd_read(done_.get(), &count);
    const auto done =
        std::ranges::find_if(tasks_, [](const Task& task) { return task.is_done.load(); });
    if (done == tasks_.end()) return;
    const std::function<void()> finish = std::move(done->finish);
    tasks_.erase(done);
    ::eventfd_write(done_.get(), 1);
    finish();
}

}  // namespace drover::server
