#include "worker/file_service.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/log.hpp"
#include "model/placeholders.hpp"

namespace drover::worker {
namespace {

// Without subfolders, which nobody could remove while a task may be about to use them.
bool move_to_folder(std::string& path, const std::string& from, const std::string& to) {
    if (!path.starts_with(from + "/")) return false;
    std::string name = path.substr(from.size() + 1);
    std::ranges::replace(name, '/', '.');
    path = format("{}/{}", to, name);
    return true;
}

}  // namespace

FileService::FileService(EventLoop& loop, std::string absent_spool,
                         std::function<void(const FileAnswer&)> on_answer)
    : absent_spool_(std::move(absent_spool)), on_answer_(std::move(on_answer)), errands_(loop) {}

void FileService::redirect_output(JobSpec& spec) {
    if (absent_spool_.empty() || !spec.pipes_output) return;
    try {
        if (!stand_in_) stand_in_.emplace(shepherd::default_scratch(), "drover-output");
    } catch (const Error& error) {
        return log_line("{}", error.what());
    }
    for (std::string* path : {&spec.output, &spec.error}) {
        move_to_folder(*path, escape_placeholders(absent_spool_),
                       escape_placeholders(stand_in_->path()));
    }
}

void FileService::answer(FileQuestion question) {
    const bool is_private =
        stand_in_ && move_to_folder(question.query.path, absent_spool_, stand_in_->path());
    const bool has_started = errands_.start([this, question, is_private](int /*unwanted*/) {
        FileAnswer found{question.ticket, read_file_piece(question.query)};
        // Only once the reader has shown that it has everything.
        if (is_private && question.query.is_last && found.piece.bytes.empty()) {
            ::unlink(question.query.path.c_str());
        }
        return [this, found = std::move(found)] { on_answer_(found); };
    });
    if (!has_started) on_answer_({question.ticket, {.status = FileStatus::busy}});
}

}  // namespace drover::worker
