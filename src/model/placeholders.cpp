#include "model/placeholders.hpp"

#include <array>

#include "base/files.hpp"

namespace drover {
namespace {

constexpr auto placeholder_names = std::to_array<std::string_view>({"{id}", "{index}", "{line}"});

// The placeholder that `text` starts with, or nothing.
std::string_view placeholder_at(std::string_view text) {
    for (const std::string_view name : placeholder_names) {
        if (text.starts_with(name)) return name;
    }
    return {};
}

std::string placeholder_value(std::string_view name, const TaskValues& values) {
    if (name == "{id}") return std::to_string(values.id);
    if (name == "{index}" && values.index) return std::to_string(*values.index);
    if (name == "{line}" && values.line) return std::string(*values.line);
    return std::string(name);
}

}  // namespace

TaskValues task_values(const JobSpec& spec, JobId id, TaskIndex index, std::string_view line) {
    TaskValues values{.id = id};
    if (spec.is_array()) values.index = index;
    if (spec.has_lines) values.line = line;
    return values;
}

std::string expand_placeholders(std::string_view text, const TaskValues& values) {
    std::string expanded;
    std::size_t done = 0;
    for (std::size_t at = text.find('{'); at != std::string_view::npos; at = text.find('{', done)) {
        expanded += text.substr(done, at - done);
        const std::string_view inner = placeholder_at(text.substr(at + 1));
        const std::string_view name = placeholder_at(text.substr(at));
        if (!inner.empty() && text.substr(at + 1 + inner.size()).starts_with('}')) {
            expanded += inner;
            done = at + inner.size() + 2;
        } else if (!name.empty() && (at == 0 || text[at - 1] != '$')) {
            expanded += placeholder_value(name, values);
            done = at + name.size();
        } else {
            expanded += '{';
            done = at + 1;
        }
    }
    return expanded.append(text.substr(done));
}

std::string escape_placeholders(std::string_view text) {
    std::string escaped;
    while (!text.empty()) {
        const std::string_view name = placeholder_at(text);
        if (name.empty()) {
            escaped += text.front();
            text.remove_prefix(1);
        } else {
            escaped.append("{").append(name).append("}");
            text.remove_prefix(name.size());
        }
    }
    return escaped;
}

TaskPaths task_paths(const JobSpec& spec, const TaskValues& values) {
    const auto resolve = [&](std::string_view pattern, const TaskValues& task) {
        return join_path(expand_placeholders(spec.directory, task),
                         expand_placeholders(pattern, task));
    };
    const auto output_file = [&](std::string_view pattern) {
        OutputFile file{resolve(pattern, values), spec.append_output};
        if (values.index && spec.array.front() != spec.array.back()) {
            TaskValues another{values.id, *values.index + 1};
            if (values.line) another.line = "\n";
            file.append = file.append || resolve(pattern, another) == file.path;
        }
        return file;
    };
    const std::string_view default_output =
        spec.is_array() ? "drover-{id}.{index}.out" : "drover-{id}.out";

    TaskPaths paths;
    paths.directory = expand_placeholders(spec.directory, values);
    paths.input = spec.input.empty() ? "/dev/null" : resolve(spec.input, values);
    if (!spec.output_log.empty()) {
        paths.output = paths.error = {resolve(spec.output_log, values)};
        return paths;
    }
    paths.output = output_file(spec.output.empty() ? default_output : spec.output);
    paths.error = spec.error.empty() ? paths.output : output_file(spec.error);
    return paths;
}

}  // namespace drover
