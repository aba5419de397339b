// Copies what tasks write to their output files on to this process's own streams.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "client/client.hpp"
#include "client/task_files.hpp"

namespace drover {

// Reads on from where it stopped, and from the start if another attempt has emptied the file.
class FileTail {
public:
    struct Pass {
        FileReader read = read_file_piece;
        TimeMs changed_since = 0;  // a file that is older counts as empty
        bool is_last = false;      // the task has ended
        // The last pass read another machine's file, which may be ahead of this one, or another.
        bool is_second_source = false;
    };

    // With `discard`, the room of a large file is given back as it is read.
    FileTail(std::string path, int sink, bool discard = false)
        : query_{std::move(path)}, sink_(sink), discard_(discard) {}

    // Whether there was anything new. Only regular files are read, and a missing one is empty.
    bool copy_new_bytes(const Pass& pass);

    // The first copy leaves out all but this much of what is there by then.
    void begin_with_last(std::optional<std::uint64_t> bytes) { query_.tail_bytes = bytes; }

    [[nodiscard]] const std::string& path() const { return query_.path; }
    [[nodiscard]] FileStatus status() const { return status_; }  // as the last pass found it
    [[nodiscard]] bool has_discarded() const { return query_.discard_below > 0; }

private:
    void pass_on(const FilePiece& piece);

    FileQuery query_;
    int sink_;
    bool discard_;
    FileStatus status_ = FileStatus::missing;
};

struct RelayOptions {
    bool follow = false;  // until the task has ended
    // Where each stream goes; -1 leaves it out. Streams that share a file go where the output does.
    int output_sink = 1;
    int error_sink = 2;
    bool discards_spool = false;  // large files of `drover run`, as they are read
    std::function<void(const std::string& path)> on_missing_file;
    std::optional<std::uint64_t> tail_bytes;  // of each file, only this much of what is there now
    // Gets a sentence, for a file that is on another machine whose worker is not there.
    std::function<void(const std::string&)> on_out_of_reach;
    // Called on another thread when following fails. The failure itself is thrown only once the
    // task has ended, unless the caller interrupts its client.
    std::function<void()> on_failure;
    std::optional<std::uint32_t> attempt;  // instead of the latest; only an output log keeps others
    std::function<void(const std::string&)> on_damage;  // gets a sentence about an output log
};

// For one task, or each task of the job in turn.
void relay_output(Client& client, const Target& target, const RelayOptions& options);

}  // namespace drover
