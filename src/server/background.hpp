// Runs work that blocks on threads of its own, and hands the results back to the event loop.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <thread>

#include "base/event_loop.hpp"
#include "base/fd.hpp"

namespace drover::server {

class Background {
public:
    // The work must not throw, nor touch what the loop does. What it returns is run on the loop.
    using Work = std::function<std::function<void()>()>;

    explicit Background(EventLoop& loop);
    Background(const Background&) = delete;
    Background& operator=(const Background&) = delete;
    ~Background();

    // False if no thread could be had.
    bool start(Work work);

    // Becomes readable when the work should give up, since its result will be dropped.
    [[nodiscard]] int abort_descriptor() const { return abort_.get(); }

private:
    struct Task {
        std::function<void()> finish;
        std::atomic<bool> is_done = false;
        std::jthread thread;
    };

    void finish_done_tasks();

    Fd abort_;
    Fd done_;
    Watch watch_;
    std::list<Task> tasks_;
};

}  // namespace drover::server
