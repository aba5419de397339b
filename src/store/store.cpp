// Handles transactions, and stores the scheduler's running state.
#include "store/store.hpp"

#include <sys/stat.h>

#include <utility>

#include "store/decoding.hpp"
#include "store/rows.hpp"
#include "store/schema.hpp"

namespace drover {

Store::Store(const std::string& path) : Store(path, open_store_database(path)) {}

Store::Store(std::string path, Database database)
    : path_(std::move(path)), database_(std::move(database)) {
    Rows rows = database_.query("SELECT value FROM meta WHERE key = 'uuid'");
    if (!rows.next()) refuse("{}", describe_damage(path_, "it has no identity"));
    uuid_ = rows.bytes(0);
    inode_ = inode_of(path_);
    log_inode_ = inode_of(log_path());
}

// An inode's number is not given out again while the file is open.
std::uint64_t Store::inode_of(const std::string& path) {
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

void Store::commit() {
    if (const auto counters = std::exchange(unwritten_counters_, std::nullopt))
        write("INSERT OR REPLACE INTO meta VALUES ('counters', ?)", encode_record(*counters));
    if (database_.in_transaction()) database_.execute("COMMIT");
}

void Store::roll_back() {
    unwritten_counters_.reset();
    last_lines_ = {};
    large_templates_.clear();
    next_edge_to_settle_ = {};
    if (database_.in_transaction()) database_.execute("ROLLBACK");
}

void Store::checkpoint() {
    database_.execute("PRAGMA wal_checkpoint(TRUNCATE)");
}

// "OR FAIL" spares SQLite a copy of each page for undoing the one statement, which nobody needs,
// since a failure undoes the whole turn.
void add_progress(Database& database, JobId id, const JobProgress& progress) {
    database.execute("INSERT OR FAIL INTO progress VALUES (?, ?, ?, ?, ?)", id, progress.ended_at,
                     end_state_of(progress), encode_record(progress), progress.failed_at());
}

void write_progress(Database& database, JobId id, const JobProgress& progress) {
    const std::string record = encode_record(progress);
    const auto update = [&](const char* sql) {
        database.execute(sql, id, progress.ended_at, end_state_of(progress), record,
                         progress.failed_at());
        return database.changed_row_count() > 0;
    };
    // SQLite writes the index of each column that is set, even to the value that it has.
    if (!progress.ended_at &&
        update("UPDATE OR FAIL progress SET end_state = ?3, job_progress = ?4 "
               "WHERE job = ?1 AND ended_at IS ?2 AND failed_at IS ?5"))
        return;
    if (!update("UPDATE OR FAIL progress SET ended_at = ?2, end_state = ?3, job_progress = ?4, "
                "failed_at = ?5 WHERE job = ?1"))
        add_progress(database, id, progress);
}

bool read_patches(Database& database, JobId id, JobProgress& progress) {
    std::uint32_t count = 0;
    if (progress.patch_count == 0) return true;
    for (Rows rows = database.query(
             "SELECT number, patches FROM task_patches WHERE job = ? ORDER BY number", id);
         rows.next() && rows.natural(0) == count + 1; ++count) {
        for (const TaskPatch& patch : decode_column<std::vector<TaskPatch>>(rows, 1))
            progress.apply(patch);
    }
    return count == progress.patch_count;
}

void Store::complete(JobId id, JobProgress& progress) {
    if (!read_patches(database_, id, progress))
        throw StoreFailure(format("some tasks of job {} are missing", id), true);
}

void write_ended_attempt(Database& database, const Attempt& attempt) {
    database.execute("INSERT INTO ended_attempts VALUES (?, ?, ?, ?, ?)", attempt.job,
                     attempt.index, attempt.number(), attempt.state() == State::failed,
                     encode_record(attempt));
}

void Store::apply(const Changes& changes) {
    for (const Changes::Job& job : changes.jobs) {
        write_progress(ensure_transaction(), job.id, job.progress);
        write_session_stage(database_, job.id, job.progress);
        if (const std::uint32_t number = job.progress.patch_count; number > 0) {
            if (number == 1) write("DELETE FROM task_patches WHERE job = ?", job.id);
            write("INSERT INTO task_patches VALUES (?, ?, ?)", job.id, number,
                  encode_record(job.patches));
        }
        if (job.progress.ended_at && *job.progress.ended_at < trusted_time_ - max_clock_drift_ms) {
            write("UPDATE progress SET ended_at = ? WHERE job = ?", trusted_time_, job.id);
        }
    }
    for (const auto& [id, is_untold] : changes.untold_retries) {
        is_untold ? write("INSERT OR IGNORE INTO untold_retries VALUES (?)", id)
                  : write("DELETE FROM untold_retries WHERE job = ?", id);
    }
    for (const AttemptId id : changes.closed_attempts) {
        write("DELETE FROM live_attempts WHERE id = ?", id);
    }
    for (const Attempt& attempt : changes.live_attempts) {
        write("INSERT OR REPLACE INTO live_attempts VALUES (?, ?)", attempt.id,
              encode_record(attempt));
    }
    for (const Attempt& attempt : changes.ended_attempts) {
        write_ended_attempt(ensure_transaction(), attempt);
    }
    for (const WorkerRecord& worker : changes.workers) {
        write("INSERT OR REPLACE INTO workers VALUES (?, ?)", worker.id, encode_record(worker));
    }
    for (const WorkerId id : changes.forgotten_workers) {
        write("DELETE FROM workers WHERE id = ?", id);
    }
    write_engine_changes(changes);
    for (const Event& event : changes.events) {
        write("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", event.sequence, event.target.job,
              event.target.task, event.at, event.kind, event.detail,
              event.note ? std::optional(encode_record(*event.note)) : std::nullopt);
    }
    if (changes.counters) {
        ensure_transaction();
        unwritten_counters_ = changes.counters;
    }
}

Counters Store::counters() {
    if (unwritten_counters_) return *unwritten_counters_;
    return read_meta<Counters>(database_, "counters").value_or(Counters{});
}

std::vector<WorkerRecord> Store::workers() {
    return decode_rows<WorkerRecord>(database_.query("SELECT worker_record FROM workers"));
}

std::vector<Attempt> Store::live_attempts() {
    return decode_rows<Attempt>(database_.query("SELECT attempt FROM live_attempts ORDER BY id"));
}

std::vector<JobId> Store::untold_retries() {
    return database_.list_numbers("SELECT job FROM untold_retries");
}

WaitMarks Store::wait_marks() {
    if (auto marks = read_meta<WaitMarks>(database_, "wait_marks")) return std::move(*marks);
    // Format 4 had one mark for all callers.
    const JobId first =
        database_.find_number("SELECT value FROM meta WHERE key = 'first_unawaited_job'")
            .value_or(1);
    return {.last = {first, first}};
}

void Store::save_wait_marks(const WaitMarks& marks) {
    write("INSERT OR REPLACE INTO meta VALUES ('wait_marks', ?)", encode_record(marks));
}

}  // namespace drover
