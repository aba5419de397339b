// Retention purges old history in the background, a little in each turn of the loop.
#pragma once

#include "base/event_loop.hpp"
#include "config/settings.hpp"
#include "server/transaction.hpp"

namespace drover::server {

class Retention {
public:
    Retention(EventLoop& loop, Transaction& transaction, const StateDirectory& directory,
              const Settings& settings);

    // Tells the store the trusted time. Call it whenever the loop wakes.
    void keep_time();

    // Sleeps until the oldest job is due. Call it when jobs may have ended, or the setting changed.
    void plan(bool afresh = false);

    // Removes what the state directory holds of the output of a job that has left the history.
    void remove(const JobFiles& files) const;

private:
    void read_clock();
    void purge();

    Transaction* transaction_;
    Store* store_;
    std::string output_directory_;
    std::string calls_directory_;
    const Settings* settings_;
    TrustedClock clock_;
    DurationMs clock_read_at_ms_ = 0;
    bool has_more_ = false;  // the last purge left some of what is due
    Timer timer_;
};

// Does a bounded share of a purge, and adds the jobs that went to `removed`. Returns whether there
// may be more to do.
bool purge_history(Transaction& transaction, DurationMs retention_ms,
                   std::vector<JobFiles>& removed);

// Does a bounded share of purging one job. Call it until it says whether the job is gone or stays.
std::optional<bool> purge_job(Transaction& transaction, JobId id);

// Returns the earlier of the wall clock and the trusted clock, so that ages are never overstated.
TimeMs safe_now(Transaction& transaction);

}  // namespace drover::server
