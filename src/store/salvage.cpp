#include "store/salvage.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <limits>
#include <list>

#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "model/job_info.hpp"
#include "store/decoding.hpp"
#include "store/schema.hpp"
#include "store/sync_mark.hpp"

namespace drover {
namespace {

constexpr off_t store_page_bytes = 4096;

// A search for the far side of a gap lengthens its stride by this share of the way it has come.
constexpr std::int64_t gap_stride_divisor = 512;
constexpr std::int64_t max_gap_keys = std::int64_t{1} << 36U;

// The leading integer columns of a row's key, with 0 for those that it does not have.
using RowKey = std::array<std::int64_t, 2>;
constexpr std::int64_t least_key = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t greatest_key = std::numeric_limits<std::int64_t>::max();

bool is_consistent(const auto& /*value*/) {
    return true;
}
bool is_consistent(const IndexSet& set) {
    return set.is_well_formed();
}
bool is_consistent(const JobSpec& spec) {
    return spec.array.is_well_formed();
}
bool is_consistent(const Attempt& attempt) {
    return !attempt.started_at || !attempt.placements.empty();
}
bool is_consistent(const JobProgress& progress) {
    const auto is_group = [](const TaskGroup& group) {
        return !group.tasks.empty() && group.tasks.is_well_formed();
    };
    return std::ranges::all_of(progress.pending, is_group) &&
           std::ranges::all_of(progress.failed_unrun, is_group) &&
           progress.cancelled_unrun.is_well_formed();
}

template <class T>
bool is_valid_record(std::string_view bytes) {
    try {
        return is_consistent(decode_record<T>(bytes));
    } catch (const StoreFailure&) {
        return false;
    }
}

using BlobCheck = bool (*)(std::string_view);

// The schema names a blob after the type that it holds. Other columns are copied as they are.
BlobCheck check_for_column(std::string_view name) {
    constexpr auto checks = std::to_array<std::pair<std::string_view, BlobCheck>>({
        {"job_spec", is_valid_record<JobSpec>},
        {"job_progress", is_valid_record<JobProgress>},
        {"attempt", is_valid_record<Attempt>},
        {"patches", is_valid_record<std::vector<TaskPatch>>},
        {"dependency",
         [](std::string_view bytes) {
             return bytes.empty() || is_valid_record<Dependency>(bytes);
         }},
        {"part", [](std::string_view bytes) { return without_checksum(bytes).has_value(); }},
        {"request", [](std::string_view bytes) { return without_checksum(bytes).has_value(); }},
        {"program", is_valid_record<JobProgram>},
        {"index_set", is_valid_record<IndexSet>},
        {"worker_record", is_valid_record<WorkerRecord>},
        {"engine_record", is_valid_record<EngineRecord>},
        {"allocation", is_valid_record<Allocation>},
    });
    for (const auto& [column, check] : checks) {
        if (column == name) return check;
    }
    return nullptr;
}

// A copier must outlive the databases, which know its statements by their addresses.
class TableCopier {
public:
    TableCopier(Database& source, Database& target, const std::string& table, bool has_rowid)
        : source_(&source), target_(&target), has_rowid_(has_rowid) {
        std::vector<std::string> columns;
        for (Rows rows = target.query("SELECT name FROM pragma_table_info(?)", SqlText{table});
             rows.next();) {
            columns.push_back(format("\"{}\"", rows.bytes(0)));
            checks_.push_back(check_for_column(rows.bytes(0)));
        }
        insert_ = format("INSERT OR IGNORE INTO {} ({}) VALUES ({})", table, join(columns, ", "),
                         join(std::vector<std::string>(columns.size(), "?"), ", "));
        write_selects(table, join(columns, ", "));
    }

    // Returns whether every row could be read.
    bool run() {
        for (RowKey from{least_key, least_key}; !copy(forward_, from, std::nullopt);) {
            is_whole_ = false;
            const RowKey before_gap = reached_;
            const auto after_gap = find_row_after(before_gap);
            // The search may have stridden over rows.
            copy(backward_, after_gap.value_or(RowKey{greatest_key, greatest_key}), before_gap);
            if (!after_gap) break;
            from = reached_ = *after_gap;
        }
        return is_whole_;
    }

private:
    static constexpr int first_value_column = 2;  // after the key

    void write_selects(const std::string& table, const std::string& columns) {
        std::vector<std::string> key;
        for (Rows rows = target_->query(
                 "SELECT name, type FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk",
                 SqlText{table});
             rows.next();) {
            key.push_back(format("\"{}\"", rows.bytes(0)));
            if (rows.bytes(1) == "INTEGER" && key.size() == key_count_ + 1) ++key_count_;
        }
        if (has_rowid_) key = {"rowid"};
        key_count_ = has_rowid_ ? 1 : std::min(key_count_, RowKey{}.size());
        const auto select = [&](std::string_view comparison, const std::string& direction) {
            std::string condition = "?2 NOTNULL";
            if (key_count_ == 1) condition += format(" AND {} {} ?1", key[0], comparison);
            if (key_count_ == 2)
                condition = format("({}, {}) {} (?1, ?2)", key[0], key[1], comparison);
            return format("SELECT {}, {}, {} FROM {} NOT INDEXED WHERE {} ORDER BY {}{}",
                          key_count_ > 0 ? key[0] : "0", key_count_ > 1 ? key[1] : "0", columns,
                          table, condition, join(key, direction + ", "), direction);
        };
        forward_ = select(">=", " ASC");
        backward_ = select("<=", " DESC");
    }

    // Returns false if it ran into damage. Going backward, it ends at `floor`.
    bool copy(const std::string& select, RowKey from, std::optional<RowKey> floor) {
        bool is_writing = false;
        try {
            for (Rows rows = source_->query(select.c_str(), from[0], from[1]); rows.next();) {
                const RowKey key{rows.integer(0), rows.integer(1)};
                if (floor && (key < *floor || (has_rowid_ && key == *floor))) break;
                if (!floor) reached_ = std::max(reached_, key);
                is_writing = true;
                keep(rows);
                is_writing = false;
            }
            return true;
        } catch (const StoreFailure&) {
            if (is_writing) throw;
            return false;
        }
    }

    void keep(const Rows& row) {
        for (int column = first_value_column; const BlobCheck check : checks_) {
            if (check != nullptr && !check(row.bytes(column))) {
                is_whole_ = false;
                return;
            }
            ++column;
        }
        target_->execute_with_columns(insert_.c_str(), row, first_value_column);
        // Zeros read as NULLs, which the schema keeps out.
        if (target_->changed_row_count() == 0) is_whole_ = false;
    }

    std::optional<RowKey> find_row_after(const RowKey& start) {
        for (std::size_t level = key_count_; level-- > 0;) {
            if (start[level] > greatest_key - max_gap_keys) continue;
            for (std::int64_t distance = 1; distance < max_gap_keys;
                 distance += 1 + distance / gap_stride_divisor) {
                RowKey probe{start[0], 0};
                probe[level] = start[level] + distance;
                try {
                    Rows rows = source_->query(forward_.c_str(), probe[0], probe[1]);
                    if (!rows.next()) return std::nullopt;
                    return std::max(probe, RowKey{rows.integer(0), rows.integer(1)});
                } catch (const StoreFailure&) {
                    continue;  // still in the gap
                }
            }
        }
        return std::nullopt;
    }

    Database* source_;
    Database* target_;
    bool has_rowid_;
    std::size_t key_count_ = 0;
    std::vector<BlobCheck> checks_;
    std::string forward_;
    std::string backward_;
    std::string insert_;
    RowKey reached_{0, -1};  // no table has a negative key
    bool is_whole_ = true;
};

// Copies page by page, so that a bad sector costs one page. An absent file makes an empty copy.
void copy_readable_pages(const std::string& path, const std::string& copy_path, Salvage& salvage) {
    const Fd original(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status{};
    if (original ? ::fstat(original.get(), &status) != 0 : errno != ENOENT) {
        fail_system("cannot read {}", path);
    }
    const Fd copy(
        ::open(copy_path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, private_file_mode));
    if (!copy) fail_system("cannot make {}", copy_path);
    for (off_t offset = 0; offset < status.st_size; offset += store_page_bytes) {
        const off_t length = std::min(store_page_bytes, status.st_size - offset);
        std::string page(static_cast<std::size_t>(length), '\0');
        if (::pread(original.get(), page.data(), page.size(), offset) < 0) {
            salvage.note_damage(format("part of it cannot be read: {}", system_reason(errno)));
        }
        if (!write_all(copy.get(), page)) fail_system("cannot write {}", copy_path);
    }
}

// A store that can shrink has a map of its pages as the second, and `meta` as the third. In one
// that cannot, those are `meta` and `shared`. The first byte of a page tells its kind.
bool can_shrink(const Fd& file) {
    const auto is_page_of = [&](off_t number, std::string_view kinds) {
        char kind = 0;
        return ::pread(file.get(), &kind, 1, (number - 1) * store_page_bytes) == 1 &&
               kinds.find(kind) != std::string_view::npos;
    };
    return !is_page_of(2, "\x02\x0a") && !is_page_of(3, "\x05\x0d");
}

// The first page names the tables and their root pages. Those of the oldest format are where they
// are in every store of the same kind, so a new store's page finds them again.
void replace_first_page(const std::string& path, const std::string& spare_path) {
    constexpr std::size_t page_count_offset = 28;  // 0 there means "as long as the file"
    const Fd file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
    write_empty_store(spare_path, store_migrations().first(1), can_shrink(file));
    std::string page = read_file(spare_path).substr(0, store_page_bytes);
    remove_store_files(spare_path);
    page.replace(page_count_offset, sizeof(std::uint32_t), sizeof(std::uint32_t), '\0');
    if (!file || !write_all(file.get(), page)) fail_system("cannot write {}", path);
}

Database open_damaged(const std::string& path) {
    Database database(path, "unix-none", false);
    database.execute_script("PRAGMA locking_mode = EXCLUSIVE");
    return database;
}

// Makes SQLite put up with a file that is shorter than its header says.
constexpr const char* tolerate_damage = "PRAGMA writable_schema = ON";

// Returns how many migrations the copy has had, or nothing if its list of tables cannot be read.
std::optional<std::size_t> examine_copy(const std::string& copy_path, const std::string& path,
                                        Salvage& salvage) {
    Database database = open_damaged(copy_path);
    try {
        check_pages(database, "PRAGMA integrity_check(1)");
    } catch (const StoreFailure& failure) {
        if (!failure.is_damage()) throw;
        salvage.note_damage(failure.what());
    }
    try {
        database.execute_script(tolerate_damage);
        database.execute_script("SELECT sql FROM sqlite_schema; SELECT 1 FROM jobs LIMIT 0");
        return count_applied_migrations(database, path, store_migrations());
    } catch (const StoreFailure& failure) {
        salvage.note_damage(failure.what());
        return std::nullopt;
    }
}

void copy_tables(const std::string& copy_path, const std::string& path, const std::string& new_path,
                 std::size_t migration_count, Salvage& salvage) {
    std::list<TableCopier> copiers;
    Database source = open_damaged(copy_path);
    source.execute_script(tolerate_damage);
    source.execute_script("PRAGMA cell_size_check = ON");
    Database target = open_store_database(new_path, store_migrations().first(migration_count));
    write_without_log(target);
    std::vector<std::pair<std::string, bool>> tables;
    for (Rows rows = target.query("SELECT name, wr FROM pragma_table_list WHERE schema = 'main' "
                                  "AND type = 'table' AND name NOT LIKE 'sqlite%'");
         rows.next();) {
        tables.emplace_back(rows.bytes(0), rows.integer(1) == 0);
    }
    target.execute("BEGIN");
    for (const auto& [table, has_rowid] : tables) {
        target.execute_script("DELETE FROM " + table);
        if (copiers.emplace_back(source, target, table, has_rowid).run()) continue;
        salvage.note_damage(format("part of the table {} cannot be read", table));
        salvage.tables_with_gaps.insert(table);
    }
    if (const auto lost = find_lost_changes(target, path)) {
        salvage.note_damage(lost->finding);
        salvage.has_lost_log = true;
        salvage.acknowledged = lost->counters;
    }
    // The new store is whole without a log, as after a clean stop.
    write_commit_number(target, std::nullopt);
    target.execute("COMMIT");
}

}  // namespace

void write_without_log(Database& database) {
    database.execute_script("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
}

void remove_store_files(const std::string& path) {
    for (const char* suffix : {"", "-wal", "-journal"}) ::unlink((path + suffix).c_str());
}

Salvage salvage_rows(const std::string& path, const std::string& new_path) {
    const std::string copy_path = new_path + ".source";
    remove_store_files(new_path);
    remove_store_files(copy_path);
    Salvage salvage;
    try {
        copy_readable_pages(path, copy_path, salvage);
        // SQLite would delete the log of an empty file.
        if (struct stat status{}; ::stat(copy_path.c_str(), &status) == 0 && status.st_size == 0) {
            salvage.note_damage("it is empty or missing");
            replace_first_page(copy_path, new_path);
        }
        salvage.has_lost_log = is_log_overwritten(path);
        if (salvage.has_lost_log) salvage.note_damage("its log is overwritten");
        copy_readable_pages(path + "-wal", copy_path + "-wal", salvage);
        const auto migration_count = examine_copy(copy_path, path, salvage);
        if (!migration_count) {
            replace_first_page(copy_path, new_path);
            // Only the oldest format's tables are found again, so no edge's absence proves
            // anything.
            salvage.tables_with_gaps.insert("edges");
        }
        copy_tables(copy_path, path, new_path, migration_count.value_or(1), salvage);
    } catch (...) {
        remove_store_files(copy_path);
        throw;
    }
    remove_store_files(copy_path);
    return salvage;
}

}  // namespace drover
