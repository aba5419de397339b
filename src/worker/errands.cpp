#include "worker/errands.hpp"

#include <sys/eventfd.h>

#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace drover::worker {
namespace {

constexpr std::size_t max_errands_under_way = 16;

// One that is stuck for longer ends with the process.
constexpr std::chrono::milliseconds errand_exit_patience{200};

}  // namespace

struct Errands::Shared {
    Fd done{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    Fd unwanted{::eventfd(0, EFD_CLOEXEC)};
    std::mutex mutex;
    std::condition_variable returned;
    std::size_t under_way = 0;
    std::vector<std::function<void()>> sequels;
};

Errands::Errands(EventLoop& loop)
    : shared_(std::make_shared<Shared>()),
      watch_(loop, shared_->done.get(), [this] { collect(); }) {}

Errands::~Errands() {
    ::eventfd_write(shared_->unwanted.get(), 1);
    std::unique_lock lock(shared_->mutex);
    shared_->returned.wait_for(lock, errand_exit_patience, [&] { return shared_->under_way == 0; });
}

bool Errands::start(Errand errand) {
    const std::scoped_lock lock(shared_->mutex);
    if (shared_->under_way == max_errands_under_way) return false;
    try {
        std::thread([shared = shared_, errand = std::move(errand)] {
            std::function<void()> sequel = errand(shared->unwanted.get());
            const std::scoped_lock on_return(shared->mutex);
            shared->sequels.push_back(std::move(sequel));
            --shared->under_way;
            shared->returned.notify_one();
            ::eventfd_write(shared->done.get(), 1);
        }).detach();
    } catch (const std::system_error&) {
        return false;
    }
    ++shared_->under_way;
    return true;
}

void Errands::collect() {
    eventfd_t count = 0;
    ::eventfd_read(shared_->done.get(), &count);
    std::unique_lock lock(shared_->mutex);
    const auto sequels = std::exchange(shared_->sequels, {});
    lock.unlock();
    for (const auto& sequel : sequels) sequel();
}

}  // namespace drover::worker
