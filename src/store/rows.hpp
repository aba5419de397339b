// Writes the rows that both the store and its repair need to write.
#pragma once

#include "model/job_progress.hpp"
#include "store/database.hpp"

namespace drover {

// Hashes a script or an environment. The result is stored, so the function must never change.
std::uint64_t content_hash(std::string_view content);
std::uint64_t find_or_add_shared(Database& database, std::string_view content);

inline std::optional<State> end_state_of(const JobProgress& progress) {
    return progress.ended_at ? std::optional(progress.final_state()) : std::nullopt;
}

// Returns the context that this one is stored as a change of, or 0.
ContextId base_of_context(Database& database, ContextId id);

// Returns false if some of the job's patches are missing.
bool read_patches(Database& database, JobId id, JobProgress& progress);

void write_edge(Database& database, JobId child, std::uint32_t number,
                const Dependency& dependency);
void add_progress(Database& database, JobId id, const JobProgress& progress);
void write_progress(Database& database, JobId id, const JobProgress& progress);
void write_session_stage(Database& database, JobId id, const JobProgress& progress);
void write_ended_attempt(Database& database, const Attempt& attempt);

}  // namespace drover
