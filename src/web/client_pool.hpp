// Connections to the scheduler, for the threads of requests to borrow.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "client/client.hpp"

namespace drover::web {

class ClientPool {
public:
    using Use = std::function<void(Client&)>;

    // `first` has met the server, so its siblings restart only one that has crashed.
    explicit ClientPool(Client first);
    ClientPool(const ClientPool&) = delete;
    ClientPool& operator=(const ClientPool&) = delete;
    ~ClientPool() { stop(); }

    // The client gives up on a server that has been stopped, or is long in answering.
    void use_briefly(const Use& use);

    // While the client waits, `check` runs a few times a second, and may throw to end that.
    void use_while(const std::function<void()>& check, const Use& use);

    // Ends every wait, now and later.
    void stop() { is_stopping_ = true; }

    // Whether it did when it was last asked, a few seconds ago at most.
    [[nodiscard]] bool server_answers() const;

private:
    Client take();
    void give_back(Client client);
    void ask_server();
    void watch_server(const std::stop_token& stop);

    Client first_;
    std::mutex mutex_;
    std::vector<Client> idle_;
    std::atomic<bool> is_stopping_ = false;
    std::atomic<DurationMs> healthy_until_ms_ = 0;
    std::jthread watcher_;
};

}  // namespace drover::web
