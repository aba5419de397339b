#include "shepherd/output_pump.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "model/limits.hpp"

namespace drover::shepherd {
namespace {

constexpr std::size_t pump_chunk_bytes = 64 * kibibyte;

// As much as a pipe can be made to hold, so that one call empties the pipes of a task that has
// ended.
constexpr std::size_t max_pumped_bytes_per_turn = mebibyte;

}  // namespace

OutputPump::OutputPump(const TaskPaths& paths)
    : shares_a_line_(paths.error.path == paths.output.path) {
    const std::string folder(directory_name(paths.output.path));
    make_directories(folder, private_directory_mode);
    lines_[0].path = paths.output.path;
    if (!shares_a_line_ && directory_name(paths.error.path) == folder)
        lines_[1].path = paths.error.path;
    for (Line& line : lines_) {
        if (line.path.empty()) continue;
        line.file.reset(::open(line.path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC,
                               private_file_mode));
        if (!line.file) fail_system("cannot write {}", line.path);
        line.pipe = make_pipe();
        set_nonblocking(line.pipe.reader.get());
    }
}

std::array<int, 2> OutputPump::inlets() const {
    return {lines_[0].pipe.writer.get(), lines_[shares_a_line_ ? 0 : 1].pipe.writer.get()};
}

void OutputPump::close_inlets() {
    for (Line& line : lines_) line.pipe.writer.reset();
}

std::array<int, 2> OutputPump::outlets() const {
    return {lines_[0].pipe.reader.get(), lines_[1].pipe.reader.get()};
}

void OutputPump::pump(std::vector<std::string>& notes) {
    std::array<char, pump_chunk_bytes> chunk;
    for (Line& line : lines_) {
        for (std::size_t moved = 0; line.pipe.reader && moved < max_pumped_bytes_per_turn;) {
            const ssize_t count = ::read(line.pipe.reader.get(), chunk.data(), chunk.size());
            if (count < 0) break;
            moved += static_cast<std::size_t>(count);
            const bool written =
                write_all(line.file.get(), {chunk.data(), static_cast<std::size_t>(count)});
            if (!written) {
                notes.push_back(format("Output was cut short: cannot write {}: {}.",
                                       printable(line.path), system_reason(errno)));
            }
            // The task then gets SIGPIPE, and does not run on with its output going nowhere.
            if (count == 0 || !written) line.pipe.reader.reset();
        }
    }
}

}  // namespace drover::shepherd
