#include "server/background/retention.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "core/jobs/verdicts.hpp"
#include "model/limits.hpp"

namespace drover::server {
namespace {

// Jobs that come due within this time go together.
constexpr DurationMs purge_slack_ms = 1000;

constexpr DurationMs clock_reading_interval_ms = 1000;

// This is longer than any client goes on sending a request again.
constexpr DurationMs min_answer_lifetime_ms = ms_per_s * 10 * 60;
constexpr DurationMs max_answer_lifetime_ms = ms_per_s * 24 * 3600;

Store::EdgeJudge edge_judge(Transaction& transaction) {
    return [&world = transaction.world(), judge = core::Judge(transaction.world(), transaction)](
               const Edge& edge) mutable -> std::optional<bool> {
        const core::Verdict verdict = judge(edge).verdict;
        // One answer would not do for all the tasks of the child, or not yet.
        const bool is_needed =
            edge.on.is_by_index() ? verdict != core::Verdict::met : verdict == core::Verdict::open;
        if (is_needed && world.jobs.contains(edge.child)) return std::nullopt;
        return verdict != core::Verdict::broken;
    };
}

}  // namespace

Retention::Retention(EventLoop& loop, Transaction& transaction, const StateDirectory& directory,
                     const Settings& settings)
    : transaction_(&transaction),
      store_(&transaction.store()),
      output_directory_(directory.output_directory()),
      calls_directory_(directory.file(calls_folder_name)),
      settings_(&settings),
      clock_(store_->trusted_clock(transaction.world().now)),
      timer_(loop, [this] { purge(); }) {
    read_clock();
    timer_.start(0);  // the last server may have been in the middle of it
}

void Retention::read_clock() {
    clock_.advance({transaction_->world().now, boot_id(), uptime_ms()});
    clock_read_at_ms_ = steady_clock_ms();
    store_->set_trusted_time(clock_.trusted);
}

void Retention::keep_time() {
    if (steady_clock_ms() - clock_read_at_ms_ >= clock_reading_interval_ms) read_clock();
}

void Retention::plan(bool afresh) {
    if (has_more_) {
        // Looking again at intervals could miss every gap between a client's submissions.
        if (!timer_.running() && !transaction_->is_in_the_middle_of_a_change()) timer_.start(1);
        return;
    }
    if (timer_.running() && !afresh) return;
    const auto earliest = transaction_->store().earliest_end();
    if (!earliest) return;
    const DurationMs due_in_ms =
        *earliest + (settings_->retention_s * ms_per_s) - safe_now(*transaction_);
    timer_.start(std::clamp<DurationMs>(due_in_ms, 0, max_answer_lifetime_ms) + purge_slack_ms);
}

void Retention::purge() {
    has_more_ = false;  // A write that fails is not tried again at once.
    read_clock();
    if (!transaction_->write_problem()) store_->save_trusted_clock(clock_);
    std::vector<JobFiles> removed;
    has_more_ = purge_history(*transaction_, settings_->retention_s * ms_per_s, removed);
    for (const JobFiles& files : removed) remove(files);
}

void Retention::remove(const JobFiles& files) const {
    if (files.call) {
        for (const char* ending : {".call", ".result", ".out"})
            ::unlink((call_stem(calls_directory_, files.call->token) + ending).c_str());
    }
    const std::string folder = join_path(output_directory_, std::to_string(files.id));
    for (const std::string& name : list_directory(folder))
        ::unlink(join_path(folder, name).c_str());
    ::rmdir(folder.c_str());
}

std::optional<bool> purge_job(Transaction& transaction, JobId id) {
    // The children of a retried job may not have heard of it yet.
    if (transaction.world().untold_retries.contains(id)) return false;
    return transaction.store().purge_job(id, edge_judge(transaction));
}

bool purge_history(Transaction& transaction, DurationMs retention_ms,
                   std::vector<JobFiles>& removed) {
    // A request that is under way may have checked a parent, and not yet have stored its edge to
    // it.
    if (transaction.is_in_the_middle_of_a_change()) return true;
    const TimeMs now = safe_now(transaction);
    return transaction.store().purge(
        now - retention_ms,
        now - std::clamp(retention_ms, min_answer_lifetime_ms, max_answer_lifetime_ms),
        edge_judge(transaction), removed);
}

TimeMs safe_now(Transaction& transaction) {
    return std::min(transaction.world().now, transaction.store().trusted_time());
}

}  // namespace drover::server
