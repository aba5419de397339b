// Work that may block, such as a site's command or a read from a file server, kept off the loop.
#pragma once

#include <functional>
#include <memory>

#include "base/event_loop.hpp"

namespace drover {

struct ErrandLimits {
    std::size_t max_under_way = 16;
    DurationMs exit_patience_ms = 200;  // one that is stuck for longer ends with the process
};

class Errands {
public:
    // Runs on a thread of its own, perhaps past the end of the Errands, so it must own all that it
    // touches and throw nothing. Its descriptor becomes readable when it is no longer wanted. What
    // it returns is called from the loop.
    using Errand = std::function<std::function<void()>(int unwanted)>;

    explicit Errands(EventLoop& loop, ErrandLimits limits = {});
    Errands(const Errands&) = delete;
    Errands& operator=(const Errands&) = delete;
    ~Errands();

    // False if too many are under way, or the system gives no thread.
    bool start(Errand errand);

private:
    struct Shared;

    void collect();

    std::shared_ptr<Shared> shared_;
    Watch watch_;
    ErrandLimits limits_;
};

}  // namespace drover
