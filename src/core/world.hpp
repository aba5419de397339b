// The World is the scheduler's state: unfinished jobs, live attempts, workers and allocations.
// Nothing else is in memory.
//
// The other files of core/ are the transitions, one for each kind of event. None does I/O or reads
// a clock: the caller sets `now`, applies events, calls follow_dependencies() and schedule(), and
// carries out take_effects().
#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "core/allocations/engine_state.hpp"
#include "core/jobs/agenda.hpp"
#include "core/jobs/live_attempts.hpp"
#include "core/jobs/live_progress.hpp"
#include "core/placement/amounts.hpp"
#include "core/placement/ready_queue.hpp"
#include "model/job_info.hpp"

namespace drover::core {

inline constexpr TimeMs never = std::numeric_limits<TimeMs>::max();

// See core/jobs/memory_estimate.hpp.
struct MemoryEstimate {
    Needs needs;                            // of the job that it was made for, without memory
    std::deque<std::uint64_t> peaks_bytes;  // of tasks that succeeded, the latest last
    std::uint64_t limit_bytes = 0;
};

// This is the part of a spec that scheduling reads. Jobs that are submitted alike share one.
struct Policy {
    Needs needs;
    std::int32_t priority = 0;
    std::optional<TimeMs> begin_at;
    std::optional<TimeMs> start_deadline;
    bool is_cancelled_at_deadline = false;  // and not made urgent
    std::uint32_t max_running = 0;
    std::uint32_t retries = 0;
    double memory_growth = 0;
    bool rerun_when_lost = true;
    bool is_array = false;
    bool is_in_session = false;
    bool is_singleton = false;
    bool has_edges_by_index = false;
    bool needs_any_dependency = false;
    bool has_dependencies = false;
    bool claims_work = false;
    bool heeds_exit_codes = false;
    std::uint32_t max_failures = 0;
    std::uint32_t program_number = 0;
    std::int64_t retry_delay_s = 0;
    std::vector<TaskRequest> task_requests;
    std::shared_ptr<MemoryEstimate> memory_estimate;  // for --mem auto
    bool operator==(const Policy&) const = default;
};

// This says which changes of a job some other job waits for. The rest need no look at the store.
struct Watched {
    bool end : 1 = false;
    bool progress : 1 = false;
    bool task_ends : 1 = false;
    bool task_starts : 1 = false;
};

// Someone is blocked until an urgent job ends, so it goes before the others of its priority.
enum class Urgency : std::uint8_t { none, for_terminal, for_submitter };

inline constexpr std::uint32_t all_edges_settled = std::numeric_limits<std::uint32_t>::max();

struct Job {
    JobId id = 0;
    std::shared_ptr<const Policy> policy;
    LiveProgress progress;
    LiveAttempts attempts;
    std::uint64_t task_count = 0;
    std::size_t name_hash = 0;
    std::uint32_t open_edge = 0;  // none before this one keeps the job waiting
    Watched watched;
    Urgency urgency = Urgency::none;
    bool awaits_start_time = false;
};

// This is what a job needs to know of an edge by index, so that no task costs a look at a spec.
struct IndexEdge {
    Edge edge;
    IndexSet unmatched;  // the child's tasks that the parent lacks
    TaskIndex parent_step = 1;
    TaskIndex child_step = 1;
    std::optional<JobProgress> ended_parent;
};

// This is a running job that may not end before other jobs have run. A reservation that counts on
// its end must let those pass.
struct Waiter {
    TimeMs lets_own_pass_at = 0;         // its own are the jobs that it has submitted
    std::uint32_t waits_for_others = 0;  // while there are any, every job may pass
};

// A job has one of these while some of its tasks are due to be compared with earlier work.
struct SkipCheck {
    TaskIndex next_task = 0;
    std::optional<Target> awaited;  // a task that is doing the work of one of them right now
    bool rests = false;             // all that are left were waiting for such a task
};

// This is how quickly a worker has lately been finishing tasks of one request.
struct TaskRate {
    Request request;
    std::int64_t mean_wall_us = 0;
    std::uint64_t streak = 0;
};

struct Worker {
    WorkerRecord record;
    bool connected = false;
    bool is_silent = false;  // it was disconnected for not answering
    WorkerSettings settings;
    MemoryStatus memory;
    Load load;
    Amounts free;      // the offer, less every live attempt and the unreserved memory
    Amounts capacity;  // the whole offer
    std::map<AttemptId, GpuGrant> gpu_grants;
    std::vector<GpuOutsider> gpu_outsiders;  // their devices count as held
    std::set<AttemptId> attempts;
    std::set<AttemptId> leases;  // of those, the ones sent ahead that have not started
    std::set<AttemptId> recalled;
    std::size_t started_count = 0;
    TaskRate rate;
    AllocationId allocation = 0;
    bool is_dismissed = false;
    std::optional<Departure> departure;
};

// Neither orders nor site calls may be sent before the changes are on disk. The orders still lack
// their templates and contexts, which server/orders.hpp adds.
struct Effects {
    Changes changes;
    std::map<WorkerId, Orders> orders;
    std::vector<SiteCall> site_calls;
};

struct World {
    TimeMs now = 0;
    Counters counters;
    std::map<JobId, Job> jobs;
    std::unordered_map<AttemptId, Attempt> attempts;
    std::map<std::pair<JobId, TaskIndex>, AttemptId> attempts_by_task;
    std::map<WorkerId, Worker> workers;
    ReadyQueue ready;
    std::set<std::pair<TimeMs, JobId>> start_times;
    std::set<std::pair<TimeMs, JobId>> start_deadlines;
    std::set<std::pair<TimeMs, JobId>> delay_ends;  // see TaskGroup::not_before
    std::map<JobId, SkipCheck> skip_checks;
    std::map<std::size_t, std::weak_ptr<MemoryEstimate>> memory_estimates;  // by the name's hash
    std::uint64_t unfinished_tasks = 0;
    bool may_have_room = false;            // whether schedule() has anything new to look at
    TimeMs reservation_lapses_at = never;  // it has then, too
    std::map<JobId, Waiter> waiters;
    std::uint32_t terminal_starts_in_a_row = 0;

    Agenda agenda;
    std::set<std::pair<TimeMs, JobId>> review_times;  // when a job's edges need another look
    std::map<JobId, std::vector<IndexEdge>> index_edges;
    std::map<JobId, std::uint32_t> untold_retries;  // how often each is on an agenda as retried
    std::uint64_t edge_revision = 0;                // counts the edges added to existing jobs
    // This costs memory for every job, so it is kept only once some job has waited for a name.
    std::optional<std::set<std::pair<std::size_t, JobId>>> jobs_by_name_hash;

    std::map<std::string, Engine> engines;
    std::map<AllocationId, LiveAllocation> allocations;
    std::string allocation_prefix;  // tells this store's jobs at a site from all others
    bool demand_may_have_changed = false;
    TimeMs provision_at = 0;
    bool is_closing = false;  // every allocation is to be given back

    std::vector<std::shared_ptr<const Policy>> recent_policies;  // the latest first

    Effects effects;
    std::map<JobId, std::vector<TaskSpan>> changed_jobs;  // the spans are for a job with patches
    std::set<AttemptId> changed_attempts;
    std::set<std::string> changed_engines;
    std::set<AllocationId> changed_allocations;
    Counters saved_counters;

    Job* find_job(JobId id);
    [[nodiscard]] const Job* find_job(JobId id) const;
    void record(const Target& target, EventKind kind, std::string detail = {});
    void record(const Target& target, EventKind kind, Note note);
    void command(const Attempt& attempt, AttemptAction action, const SignalChoice& signal = {});
    void command(const Attempt& attempt, AttemptCommand command);

    // Tells the worker again whether a started attempt is to run, and for how long.
    void restate(const Attempt& attempt);
    [[nodiscard]] std::uint64_t latest_event() const { return counters.event - 1; }
    Effects take_effects();
};

Needs needs_of(const Job& job, const TaskHistory& history);
// Returns a number that is lower for a job that goes first.
std::int64_t rank_of(const Job& job);
bool waits_at(const TaskGroup& group, const QueuePlace& place);
std::uint64_t count_unfinished(const Job& job);
bool is_at_cap(const Job& job);
const Attempt* find_live_attempt(const World& world, JobId job, TaskIndex index);
bool is_unfinished(const World& world, const Target& target);

// Returns the workers that hold a share of a live attempt.
std::vector<WorkerId> holders_of(const Attempt& attempt);
bool has_started_on(const Attempt& attempt, WorkerId worker);

// Returns one of the attempt's holders that is not connected, or null.
const Worker* find_absent_holder(const World& world, const Attempt& attempt);

// Returns whether the attempt has started, or is sure to before a recall could arrive. A start is
// reported a moment late.
bool is_under_way(const World& world, const Attempt& attempt);

// Every change to a job happens under one of these, which keeps the ready queue, the totals and the
// store in step with it. Only the tasks of `span` may move from one set of its progress to another.
class JobEdit {
public:
    JobEdit(World& world, Job& job, const TaskSpan& span = {});
    JobEdit(const JobEdit&) = delete;
    JobEdit& operator=(const JobEdit&) = delete;
    ~JobEdit();

private:
    World* world_;
    Job* job_;
    TaskSpan span_;
};

// Adds a job to the ready queue and the totals. Only admit() and JobEdit need it.
void enqueue_job(World& world, const Job& job);

}  // namespace drover::core
