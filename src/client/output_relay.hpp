// Copies what tasks write to their output files on to this process's own streams.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "client/client.hpp"

namespace drover {

// Reads on from where it stopped, and from the start if another attempt has emptied the file.
class FileTail {
public:
    // With `discard`, the room of a large file is given back as it is read.
    FileTail(std::string path, int sink, bool discard = false)
        : path_(std::move(path)), sink_(sink), discard_(discard) {}

    // Whether there was anything new. Only regular files are read, and a missing one is empty.
    // So is one that was last changed before `changed_since`.
    bool copy_new_bytes(TimeMs changed_since = 0);

    // The first copy leaves out all but this much of what is there by then.
    void begin_with_last(std::optional<std::uint64_t> bytes) { first_copy_bytes_ = bytes; }

    [[nodiscard]] const std::string& path() const { return path_; }
    [[nodiscard]] bool has_discarded() const { return discarded_bytes_ > 0; }

private:
    [[nodiscard]] bool has_been_rewritten(int file) const;

    std::string path_;
    int sink_;
    bool discard_;
    std::optional<std::uint64_t> first_copy_bytes_;
    off_t offset_ = 0;
    std::string last_bytes_;  // those before the offset
    off_t discarded_bytes_ = 0;
};

// Keeps copying on a thread of its own while `block` runs, and once more when it has returned.
// If a sink is closed, the process gets SIGPIPE, as it would have had it written there itself.
void copy_while(std::vector<FileTail>& tails, TimeMs started_at,
                const std::function<void()>& block);

struct RelayOptions {
    bool follow = false;  // until the task has ended
    // Where each stream goes; -1 leaves it out. Streams that share a file go where the output does.
    int output_sink = 1;
    int error_sink = 2;
    bool discards_spool = false;  // large files of `drover run`, as they are read
    std::function<void(const std::string& path)> on_missing_file;
    std::optional<std::uint64_t> tail_bytes;  // of each file, only this much of what is there now
};

// For one task, or each task of the job in turn.
void relay_output(Client& client, const Target& target, const RelayOptions& options);

}  // namespace drover
