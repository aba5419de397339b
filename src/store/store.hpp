// The store keeps everything that must outlast the server. Writes join one open transaction, and
// reads see them. commit() hands the transaction to the operating system; it is durable once the
// log is synced. Any method may throw StoreFailure.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "model/activity.hpp"
#include "model/job_info.hpp"
#include "model/trusted_clock.hpp"
#include "model/wait_marks.hpp"
#include "store/database.hpp"
#include "store/sync_mark.hpp"

namespace drover {

// This is the last task that set out to do a piece of work, or to make a file.
struct Claim {
    JobId job = 0;
    TaskIndex task = 0;
    std::optional<std::uint32_t> program_number;  // unset if its job has the same work twice
    std::size_t key_count = 0;                    // how many it claimed together
    bool operator==(const Claim&) const = default;
};

class Store {
public:
    explicit Store(const std::string& path);
    // The database must be open already, and have the current schema.
    Store(std::string path, Database database);

    [[nodiscard]] const std::string& path() const { return path_; }
    [[nodiscard]] std::string log_path() const { return path_ + "-wal"; }
    [[nodiscard]] const std::string& uuid() const { return uuid_; }

    // store.cpp
    [[nodiscard]] bool has_uncommitted_writes() const { return database_.in_transaction(); }
    // These turn false once the file has been deleted, or another has taken its name.
    [[nodiscard]] bool is_in_place() const { return inode_of(path_) == inode_; }
    [[nodiscard]] bool is_log_in_place() const { return inode_of(log_path()) == log_inode_; }
    std::optional<std::uint64_t> commit_number() { return read_commit_number(database_); }
    void set_commit_number(std::optional<std::uint64_t> number) {
        write_commit_number(ensure_transaction(), number);
    }
    void commit();
    void roll_back();
    void checkpoint();
    void apply(const Changes& changes);
    Counters counters();
    std::vector<WorkerRecord> workers();
    std::vector<Attempt> live_attempts();
    std::vector<JobId> untold_retries();
    WaitMarks wait_marks();
    void save_wait_marks(const WaitMarks& marks);

    // requests.cpp
    void save_answer(std::string_view key, std::string_view answer, TimeMs now);
    std::optional<std::string> find_answer(std::string_view key);
    void save_request_part(std::string_view key, std::uint64_t number, std::string_view part,
                           TimeMs now);
    std::optional<std::string> find_request_part(std::string_view key, std::uint64_t number);
    void remove_request_part(std::string_view key, std::uint64_t number);
    void open_request(std::string_view key, std::string_view request);
    void close_request(std::string_view key);
    bool is_open_request(std::string_view key);
    std::vector<std::string> open_requests();

    // shared.cpp
    ContextId add_context(const Context& context, std::uint64_t user_count);
    Context context(ContextId id);

    // edges.cpp. The first numbers the edges from `first_number` on, and leaves any that is there.
    // edges_to() finds them only once they are indexed.
    void add_edges(JobId child, std::uint32_t first_number,
                   std::span<const Dependency> dependencies);
    void index_edge(JobId parent, const EdgePosition& position);
    void index_edges_of(JobId child);
    void change_edges(JobId child, std::span<const Dependency> old,
                      std::span<const Dependency> dependencies);
    std::vector<Edge> edges_of(JobId child, std::uint32_t first, std::size_t limit);
    // This goes on to the edges of later children, up to `end`.
    std::vector<Edge> edges_from(JobId child, std::uint32_t first, JobId end, std::size_t limit);
    std::vector<Edge> edges_by_index_of(JobId child);
    std::vector<Edge> edges_to(JobId parent, const EdgePosition& first, EdgeScope last_scope,
                               std::size_t limit);

    // jobs.cpp
    void add_job(JobId id, const NewJob& job, ContextId context, const JobProgress& progress);
    void replace_spec(JobId id, const JobSpec& spec);
    std::optional<StoredJob> find_job(JobId id);
    JobTemplate job_template(JobId id);
    // Returns nothing for a job without lines.
    std::string line_of_task(JobId job, const JobSpec& spec, TaskIndex index);
    std::string line(JobId job, TaskIndex index);
    // Keeps what the job runs now, under its number. An empty `script` leaves it with none.
    void replace_program(JobId id, const std::optional<std::string>& script);
    std::optional<JobProgram> earlier_program(JobId id, std::uint32_t number);
    void for_each_unfinished_job(
        const std::function<void(JobId, const JobSpec&, const JobProgress&)>& visit);

    // history.cpp
    bool has_job(JobId id);
    std::optional<JobProgress> find_progress(JobId id);
    std::optional<State> end_state(JobId id);
    // Returns the ids of the next `limit` jobs from `from`, all or those of one session.
    std::vector<JobId> job_ids(JobId from, std::size_t limit,
                               const std::optional<std::string>& session);
    std::optional<JobId> first_job_ended_since(TimeMs time);
    // Searches the jobs before `end`, and returns `end` if it finds none.
    JobId first_job_submitted_since(TimeMs time, JobId end);
    std::vector<Attempt> ended_attempts(JobId job, TaskIndex index);
    std::optional<Attempt> last_ended_attempt(JobId job, TaskIndex index);
    // Returns the last ended attempt of each task in order, or only of those where it failed.
    std::vector<Attempt> last_attempts(JobId job, const TaskSpan& tasks, bool only_failed,
                                       std::size_t limit);

    // earlier_work.cpp. The first does a bounded share, for the jobs before `end`, and returns
    // whether there is more to do. Only those jobs are found by name.
    bool index_names(JobId end);
    void rename_in_index(JobId id, std::string_view name);
    std::vector<std::uint64_t> recent_peaks_bytes(JobId id, std::size_t limit);
    std::optional<JobId> next_job_without_claims(std::string_view name, JobId after);
    void mark_as_claimed(JobId id);
    std::optional<Claim> find_claim(std::string_view key);
    // These keys take the place of any that the task had claimed before.
    void save_claims(const Claim& claim, std::span<const std::string> keys);

    // events.cpp
    std::vector<Event> latest_events(JobId job, std::size_t limit);
    std::vector<Event> events_after(std::uint64_t sequence, std::optional<JobId> job,
                                    std::size_t limit);
    std::optional<std::uint64_t> notified_through();
    void set_notified_through(std::optional<std::uint64_t> sequence);
    std::vector<Attempt> attempts_after(JobId job, TaskIndex task, std::uint32_t number,
                                        std::size_t limit);
    std::vector<JobId> last_jobs_to_end(std::size_t limit);   // the newest first
    std::vector<JobId> last_jobs_to_fail(std::size_t limit);  // in any of their tasks

    // scans.cpp. A scan goes downwards from just below `before`, while its visitor returns true.
    std::optional<std::string> job_name(JobId id);
    void scan_names(JobId before, const std::function<bool(JobId, std::string_view)>& visit);
    void scan_end_states(JobId before,
                         const std::function<bool(JobId, std::optional<State>)>& visit);
    void scan_jobs_with_failures(JobId before, const std::function<bool(JobId)>& visit);
    // Visits each task with the state of its last ended attempt.
    void scan_task_ends(JobId job, std::uint64_t before,
                        const std::function<bool(TaskIndex, State)>& visit);
    // Visits the task of each failed attempt, and says whether that attempt is the task's last.
    void scan_tasks_that_failed(JobId job, std::uint64_t before,
                                const std::function<bool(TaskIndex, bool)>& visit);
    std::vector<Attempt> first_ended_attempts(JobId job, std::uint64_t from, std::size_t limit);
    std::optional<TaskIndex> last_task_with_ended_attempt(JobId job);
    std::vector<ActivityStep> activity(DurationMs step_ms);
    void save_activity(DurationMs step_ms, const ActivityStep& step);
    void forget_activity(DurationMs step_ms, TimeMs before);

    // sessions.cpp
    void add_to_session(JobId id, const JobSpec& spec, std::optional<TimeMs> deadline);
    IndexSet unreaped_tasks(std::string_view session, const StoredJob& job);
    void set_unreaped_tasks(std::string_view session, const StoredJob& job, const IndexSet& tasks);
    void reap_ended_jobs(std::string_view session, JobId through);
    bool has_unreaped_jobs(std::string_view session);
    // Returns a job that may have a task to reap. mark_no_result() hides a job until it changes.
    std::optional<JobId> job_with_result(std::string_view session);
    void mark_no_result(JobId id);
    std::vector<JobId> unfinished_jobs(std::string_view session, JobId through, std::size_t limit);
    std::optional<std::pair<TimeMs, JobId>> earliest_deadline();
    void clear_deadline(JobId id);

    // engines.cpp
    std::vector<EngineRecord> engines();
    std::vector<Allocation> allocations();

    // retention.cpp
    std::optional<TimeMs> earliest_end();
    // A store that has none yet starts from its last event, or else from `now`.
    TrustedClock trusted_clock(TimeMs now);
    void save_trusted_clock(const TrustedClock& clock);
    // A job that ends while the wall clock is behind this time is kept as if it had ended then.
    void set_trusted_time(TimeMs time) { trusted_time_ = time; }
    [[nodiscard]] TimeMs trusted_time() const { return trusted_time_; }
    // Does a bounded share of the work, and adds the jobs that went to `removed`. Returns true if
    // there may be more to do. What `is_met` says of an edge is kept when its parent goes. If it
    // says nothing, the child still needs the parent, which then stays for a while longer.
    using EdgeJudge = std::function<std::optional<bool>(const Edge&)>;
    bool purge(TimeMs jobs_ended_before, TimeMs answers_before, const EdgeJudge& is_met,
               std::vector<JobFiles>& removed);
    // Does a bounded share of removing one job that has ended. Call it until it has an answer,
    // which is false if a child still needs the job.
    std::optional<bool> purge_job(JobId id, const EdgeJudge& is_met);
    JobFiles files_of(JobId id);
    // Gives some free pages back, and returns whether there are more. A checkpoint shortens the
    // file.
    bool release_free_pages();
    // Rebuilds a store of format 4, which cannot release pages, unless it is too large for that. No
    // transaction may be open.
    void make_shrinkable_if_small();
    std::uint64_t size_bytes();

private:
    struct LineChunk {
        JobId job = 0;
        TaskIndex first_index = 0;
        std::vector<std::string> lines;
    };

    static std::uint64_t inode_of(const std::string& path);
    Database& ensure_transaction() {
        if (!database_.in_transaction()) database_.execute("BEGIN");
        return database_;
    }
    template <class... Values>
    void write(const char* sql, const Values&... values) {
        ensure_transaction().execute(sql, values...);
    }
    void complete(JobId id, JobProgress& progress);  // with its patches
    void write_engine_changes(const Changes& changes);
    std::uint64_t add_shared(std::string_view content, std::uint64_t user_count);
    void add_shared_users(std::uint64_t id, std::uint64_t count);
    void drop_shared_user(std::uint64_t id);
    void drop_context_user(ContextId id);
    std::optional<bool> settle_edges_to(JobId id, TimeMs ended_at, const EdgeJudge& is_met,
                                        std::int64_t& row_budget);
    bool finish_half_removed(std::int64_t& row_budget);
    bool remove_old_request_parts(TimeMs before);
    [[nodiscard]] JobSpec with_current_spool_path(JobSpec spec) const;
    JobTemplate template_without_script(JobId id);
    void add_lines(JobId job, std::string_view lines);
    bool remove_job(JobId id, std::int64_t& row_budget);
    bool remove_rows_of(JobId id, std::int64_t& row_budget);

    std::string path_;
    Database database_;
    std::string uuid_;
    std::uint64_t inode_ = 0;
    std::uint64_t log_inode_ = 0;
    std::optional<Counters>
        unwritten_counters_;  // they change with each job, and wait for the commit
    LineChunk last_lines_;
    std::map<JobId, JobTemplate> large_templates_;  // without their scripts
    std::vector<ContextId> recent_bases_;           // the latest first
    std::tuple<JobId, TimeMs, EdgePosition>
        next_edge_to_settle_;  // its parent, and when that ended
    TimeMs trusted_time_ = 0;
};

}  // namespace drover
