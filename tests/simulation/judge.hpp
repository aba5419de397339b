// Holds a run to the promises. It keeps its own account of what users asked and were told, and of
// which processes really ran, so that it never has to take the scheduler's word.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "core/world.hpp"
#include "store/store.hpp"
#include "wire/requests.hpp"
#include "worker/worker_state.hpp"

namespace drover::simulation {

class Violation : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

template <class... Arguments>
void require(bool holds, std::string_view promise, fmt::format_string<const Arguments&...> pattern,
             const Arguments&... arguments) {
    if (!holds) throw Violation(format("{}: {}", promise, drover::format(pattern, arguments...)));
}

class Judge {
public:
    explicit Judge(Store& store) : store_(&store) {}

    // From users. Every job has a name of its own.
    void on_asked(const SubmitRequest& request);
    void on_acknowledged(const SubmitRequest& request, const Submitted& reply);
    void on_forced_retry_asked(JobId id) { forced_.insert(id); }
    void on_retry_asked(JobId job) { retried_.insert(job); }
    void on_retry_refused(JobId job) { retried_.erase(retried_.find(job)); }
    void on_cancel_acknowledged(const Target& target, std::uint64_t round);
    void on_pause_acknowledged(Control action, const Target& target, std::uint64_t round);
    void on_going_on_asked(JobId job) { let_go_on_.insert(job); }
    void on_dependencies_loosened(JobId job) { loosened_.insert(job); }
    static void check_cancelled_together(const core::World& world,
                                         const std::vector<Target>& group);

    // From machines. That worker has all that the server said to it up to `heard_round`.
    void on_launch(const Machine& machine, const worker::TaskLaunch& launch,
                   std::uint64_t heard_round);
    void on_exit(AttemptId id, std::uint32_t node, bool has_succeeded);

    // From the server.
    void on_written(const Changes& changes);
    void on_purged(JobId id, const core::World& world);
    void on_committed();
    void on_rolled_back() {
        uncommitted_.clear();
        uncommitted_names_.clear();
        overtaken_.clear();
        last_attempt_ = SIZE_MAX;
    }
    void check_turn(const core::World& world);
    void check_store(const core::World& world);

    [[nodiscard]] bool is_anything_running() const { return !running_.empty(); }
    void check_end(const core::World& world);

private:
    using TaskKey = std::pair<JobId, TaskIndex>;
    using AttemptKey = std::tuple<JobId, TaskIndex, std::uint32_t>;

    struct Job {
        JobSpec spec;
        std::uint32_t position = 0;  // in its submission
        std::string first_sibling;   // by name
        JobId id = 0;                // once it is known
        bool is_acknowledged = false;
        bool has_ended = false;  // the store said so, and has not been rolled back since
    };
    struct Task {
        std::uint32_t last_number = 0;
        std::size_t reruns_after_failure = 0;
        bool has_succeeded = false;
    };
    struct Launch {
        AttemptKey key;
        std::uint64_t heard_round = 0;
        bool is_after_end = false;  // its job had ended, and was brought back
    };
    struct Overtaken {
        AttemptId since = 0;  // the last attempt before it began to wait
        std::uint32_t count = 0;
    };
    struct Process {
        std::string host;
        TaskKey task;
        Placement placement;
    };

    Job& identify(const std::string& name, JobId id);
    void check_room(const Machine& machine, const Placement& wanted) const;
    void check_rerun(const Job& job, const Assignment& assignment);
    bool was_met(const Dependency& dependency, TaskIndex index);
    void check_dependencies(const Job& job, TaskIndex index);
    void check_waits(const core::World& world);
    void check_not_cancelled(const Launch& launch) const;
    void check_not_paused(const Launch& launch) const;
    void check_kept(const core::World& world);

    Store* store_;
    std::map<std::string, Job> jobs_;
    std::map<JobId, Job*> jobs_by_id_;
    std::multiset<JobId> retried_;  // once for each request that was not refused
    std::map<Target, std::uint64_t> cancel_rounds_;
    std::map<std::pair<Control, Target>, std::uint64_t> pause_rounds_;  // of holds and suspends
    std::set<JobId> once_ended_;
    std::set<JobId> let_go_on_;
    std::set<JobId> loosened_;
    std::map<JobId, Overtaken> overtaken_;
    AttemptId last_attempt_ = 0;  // as of the last turn
    std::vector<std::pair<std::string, JobId>> uncommitted_names_;
    std::set<JobId> forced_;
    std::set<JobId> purged_;  // unless a crash has brought them back
    std::map<TaskKey, Task> tasks_;
    std::map<std::pair<AttemptId, std::uint32_t>, Process> running_;  // by attempt and node
    std::map<AttemptId, std::size_t> other_nodes_held_;
    std::map<AttemptId, Launch> launched_;
    std::set<AttemptId> succeeded_;
    std::set<AttemptId> given_up_;  // the user was told that these may still be running
    std::map<AttemptKey, Attempt> results_;
    std::map<AttemptKey, Attempt> uncommitted_;
};

}  // namespace drover::simulation
