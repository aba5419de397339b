// Carries a task's output from pipes to the end of its files.
//
// For `drover run`, whose job must not see that its streams are files: `echo >/dev/stderr` would
// open the file again and empty it.
#pragma once

#include <sys/types.h>

#include <array>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "model/placeholders.hpp"

namespace drover::shepherd {

class OutputPump {
public:
    OutputPump() = default;

    // The error stream is pumped only if its file lies beside the output's.
    explicit OutputPump(const TaskPaths& paths);

    // For the task: the ends for its output and its error stream, or -1.
    [[nodiscard]] std::array<int, 2> inlets() const;
    void close_inlets();

    // To wait on, or -1.
    [[nodiscard]] std::array<int, 2> outlets() const;

    // Moves what the pipes hold, without waiting for more.
    void pump(std::vector<std::string>& notes);

private:
    struct Line {
        std::string path;
        Fd file;
        Pipe pipe;
    };

    std::array<Line, 2> lines_;
    bool shares_a_line_ = false;
};

}  // namespace drover::shepherd
