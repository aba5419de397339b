// Purges old history in the background, a little in each turn of the loop.
#pragma once

#include "base/event_loop.hpp"
#include "config/settings.hpp"
#include "server/ledger.hpp"

namespace drover::server {

class Retention {
public:
    Retention(EventLoop& loop, Ledger& ledger, const StateDirectory& directory,
              const Settings& settings);

    // Sleeps until the oldest job is due. Call it when jobs may have ended, or the setting changed.
    void plan(bool afresh = false);

private:
    void purge();

    Ledger* ledger_;
    std::string output_directory_;
    const Settings* settings_;
    Timer timer_;
};

}  // namespace drover::server
