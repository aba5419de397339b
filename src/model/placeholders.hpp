// {id}, {index} and {line} in a job's arguments and paths.
//
// Doubled braces ({{id}}) give the text itself. A shell's ${line}, other braces, and a placeholder
// that has no value in this job all stay as typed. Replaced text is never read again.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/job_spec.hpp"

namespace drover {

struct TaskValues {
    JobId id = 0;
    std::optional<TaskIndex> index;
    std::optional<std::string_view> line;
};

TaskValues task_values(const JobSpec& spec, JobId id, TaskIndex index, std::string_view line);
std::string expand_placeholders(std::string_view text, const TaskValues& values);

// Text that expands to `text` itself.
std::string escape_placeholders(std::string_view text);

struct OutputFile {
    std::string path;
    bool append = false;  // otherwise each attempt starts it afresh
};

// All absolute.
struct TaskPaths {
    std::string directory;
    std::string input;
    OutputFile output;
    OutputFile error;
};

// The tasks of an array append to a file that they share. With an output log, both streams have
// the path of its folder.
TaskPaths task_paths(const JobSpec& spec, const TaskValues& values);

}  // namespace drover
