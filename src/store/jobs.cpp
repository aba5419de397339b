// Stores what was submitted: specs, lines, and the programs that have been replaced.
#include "base/files.hpp"
#include "base/text.hpp"
#include "model/named_values.hpp"
#include "model/spool.hpp"
#include "store/decoding.hpp"
#include "store/rows.hpp"
#include "store/store.hpp"

namespace drover {
namespace {

constexpr std::size_t line_chunk_bytes = 16384;

// A spec with a scattered array or many dependencies is too dear to read again for each task.
constexpr std::size_t min_large_spec_bytes = 4096;
constexpr std::size_t max_large_templates = 64;

void require_row(Rows& rows, std::string_view what, std::uint64_t id) {
    if (!rows.next()) throw StoreFailure(format("{} {} is missing", what, id), true);
}

// SQLite keeps no checksums, and overwritten text must not be run.
void check_content(const Rows& rows, int column, std::string_view what, std::uint64_t id) {
    if (content_hash(rows.bytes(column)) != rows.natural(column + 1)) {
        throw StoreFailure(format("{} {} is overwritten or missing", what, id), true);
    }
}

}  // namespace

void Store::add_lines(JobId job, std::string_view lines) {
    for (std::uint64_t first_index = 1; !lines.empty();) {
        const std::size_t last_newline =
            lines.find('\n', std::min(line_chunk_bytes, lines.size() - 1));
        const std::string_view chunk = lines.substr(0, last_newline);
        write("INSERT INTO lines VALUES (?, ?, ?, ?)", job, first_index, chunk,
              lines_checksum(first_index, chunk));
        first_index += static_cast<std::uint64_t>(std::ranges::count(chunk, '\n')) + 1;
        lines.remove_prefix(std::min(lines.size(), chunk.size() + 1));
    }
}

void Store::add_job(JobId id, const NewJob& job, ContextId context, const JobProgress& progress) {
    const JobSpec& spec = job.spec;
    const auto script = spec.has_script ? std::optional(add_shared(job.script, 1)) : std::nullopt;
    const auto session = spec.session.empty() ? std::nullopt : std::optional(SqlText{spec.session});
    write("INSERT INTO jobs VALUES (?, ?, ?, ?, ?)", id, context, script, session,
          encode_record(spec));
    add_progress(database_, id, progress);
    if (spec.has_lines) add_lines(id, job.lines);
}

void Store::replace_spec(JobId id, const JobSpec& spec) {
    large_templates_.erase(id);
    write("UPDATE jobs SET job_spec = ? WHERE id = ?", encode_record(spec), id);
    rename_in_index(id, spec.name);
}

void Store::replace_program(JobId id, const std::optional<std::string>& script) {
    JobTemplate old = job_template(id);
    write("INSERT OR REPLACE INTO programs VALUES (?, ?, ?)", id, old.spec.program_number,
          encode_record(JobProgram{old.spec.program_number, std::move(old.spec.command),
                                   old.spec.has_script, std::move(old.script)}));
    if (!script) return;
    const auto old_script = database_.find_number("SELECT script FROM jobs WHERE id = ?", id);
    write("UPDATE jobs SET script = ? WHERE id = ?",
          script->empty() ? std::nullopt : std::optional(add_shared(*script, 1)), id);
    if (old_script) drop_shared_user(*old_script);
}

std::optional<JobProgram> Store::earlier_program(JobId id, std::uint32_t number) {
    return decode_first_row<JobProgram>(
        database_.query("SELECT program FROM programs WHERE job = ? AND number = ?", id, number));
}

// The state directory may have been moved since the job was submitted.
JobSpec Store::with_current_spool_path(JobSpec spec) const {
    if (spec.pipes_output) move_spool(spec, join_path(directory_name(path_), spool_folder_name));
    return spec;
}

std::optional<StoredJob> Store::find_job(JobId id) {
    Rows rows = database_.query(
        "SELECT job_spec, job_progress FROM jobs JOIN progress ON job = id WHERE id = ?", id);
    if (!rows.next()) return std::nullopt;
    StoredJob job{id, with_current_spool_path(decode_column<JobSpec>(rows, 0)),
                  decode_column<JobProgress>(rows, 1)};
    complete(id, job.progress);
    return job;
}

void Store::for_each_unfinished_job(
    const std::function<void(JobId, const JobSpec&, const JobProgress&)>& visit) {
    Rows rows = database_.query(
        "SELECT id, job_spec, job_progress FROM progress JOIN jobs ON job = id "
        "WHERE ended_at IS NULL ORDER BY job");
    // The jobs of one submission mostly have the same progress.
    std::optional<std::string> progress_bytes;
    JobProgress progress;
    while (rows.next()) {
        if (progress_bytes != rows.bytes(2) || progress.patch_count > 0) {
            progress = decode_column<JobProgress>(rows, 2);
            complete(rows.natural(0), progress);
            progress_bytes = rows.bytes(2);
        }
        visit(rows.natural(0), decode_column<JobSpec>(rows, 1), progress);
    }
}

JobTemplate Store::template_without_script(JobId id) {
    if (const auto known = large_templates_.find(id); known != large_templates_.end())
        return known->second;
    Rows rows = database_.query("SELECT job_spec, context FROM jobs WHERE id = ?", id);
    require_row(rows, "job", id);
    JobTemplate job{id, with_current_spool_path(decode_column<JobSpec>(rows, 0)), rows.natural(1)};
    IndexSet& array = job.spec.array;
    job.task_count = array.size();
    if (array.ranges.size() > 1) array = {{{array.front(), array.back()}}};
    job.spec.dependencies = std::vector<Dependency>();
    job.spec.task_requests = std::vector<TaskRequest>();
    if (rows.bytes(0).size() >= min_large_spec_bytes &&
        encode(job.spec).size() * 2 < rows.bytes(0).size()) {
        if (large_templates_.size() == max_large_templates)
            large_templates_.erase(large_templates_.begin());
        large_templates_.emplace(id, job);
    }
    return job;
}

JobTemplate Store::job_template(JobId id) {
    JobTemplate job = template_without_script(id);
    if (!job.spec.has_script) return job;
    Rows rows = database_.query(
        "SELECT content, hash FROM jobs LEFT JOIN shared ON shared.id = script WHERE jobs.id = ?",
        id);
    require_row(rows, "job", id);
    check_content(rows, 0, "the script of job", id);
    job.script = rows.bytes(0);
    return job;
}

std::string Store::line_of_task(JobId job, const JobSpec& spec, TaskIndex index) {
    return spec.has_lines ? line(job, line_number_of(spec, index)) : "";
}

std::string Store::line(JobId job, TaskIndex index) {
    LineChunk& chunk = last_lines_;
    const auto is_cached = [&] {
        return chunk.job == job && index >= chunk.first_index &&
               index - chunk.first_index < chunk.lines.size();
    };
    if (!is_cached()) {
        Rows rows = database_.query(
            "SELECT first_index, text, checksum FROM lines WHERE job = ? AND first_index <= ? "
            "ORDER BY first_index DESC LIMIT 1",
            job, index);
        require_row(rows, "a line of job", job);
        if (!are_lines_whole(rows)) {
            throw StoreFailure(format("a line of job {} is overwritten", job), true);
        }
        const auto lines = split(rows.bytes(1), '\n');
        chunk = {job, static_cast<TaskIndex>(rows.natural(0)), {lines.begin(), lines.end()}};
        if (!is_cached()) throw StoreFailure(format("a line of job {} is missing", job), true);
    }
    return chunk.lines[index - chunk.first_index];
}

}  // namespace drover
