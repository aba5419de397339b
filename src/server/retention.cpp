#include "server/retention.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "model/limits.hpp"

namespace drover::server {
namespace {

// Jobs that come due within this time go together.
constexpr DurationMs purge_slack_ms = 1000;

// Longer than any client goes on sending a request again.
constexpr DurationMs min_answer_lifetime_ms = ms_per_s * 10 * 60;
constexpr DurationMs max_answer_lifetime_ms = ms_per_s * 24 * 3600;

}  // namespace

Retention::Retention(EventLoop& loop, Ledger& ledger, const StateDirectory& directory,
                     const Settings& settings)
    : ledger_(&ledger),
      output_directory_(directory.output_directory()),
      settings_(&settings),
      timer_(loop, [this] { purge(); }) {
    timer_.start(0);  // the last server may have been in the middle of it
}

void Retention::plan(bool afresh) {
    if (timer_.running() && !afresh) return;
    const auto earliest = ledger_->store().earliest_end();
    if (!earliest) return;
    const DurationMs due_in_ms =
        *earliest + (settings_->retention_s * ms_per_s) - ledger_->world().now;
    timer_.start(std::clamp<DurationMs>(due_in_ms, 0, max_answer_lifetime_ms) + purge_slack_ms);
}

void Retention::purge() {
    const TimeMs now = ledger_->world().now;
    const DurationMs retention_ms = settings_->retention_s * ms_per_s;
    std::vector<JobId> removed;
    const bool more = ledger_->store().purge(
        now - retention_ms,
        now - std::clamp(retention_ms, min_answer_lifetime_ms, max_answer_lifetime_ms), removed);
    for (const JobId id : removed) {
        const std::string folder = join_path(output_directory_, std::to_string(id));
        for (const std::string& name : list_directory(folder)) {
            if (name.ends_with(".out") || name.ends_with(".err"))
                ::unlink(join_path(folder, name).c_str());
        }
        ::rmdir(folder.c_str());
    }
    if (more) timer_.start(1);
}

}  // namespace drover::server
