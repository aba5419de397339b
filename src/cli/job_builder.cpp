#include "cli/job_builder.hpp"

#include <unistd.h>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "model/limits.hpp"

namespace drover::cli {

std::vector<OptionSyntax> with_job_options(std::vector<OptionSyntax> own) {
    const auto job_options = native::job_option_syntax();
    own.insert(own.end(), job_options.begin(), job_options.end());
    return own;
}

std::string display_name(const std::string& name) {
    return name == "-" ? "stdin" : name;
}

std::string read_named_file(const std::string& name, std::size_t max_bytes) {
    return name == "-" ? read_all(STDIN_FILENO, max_bytes, "standard input")
                       : read_file(name, max_bytes);
}

JobBuilder::JobBuilder() : directory_(current_directory()), now_(wall_clock_ms()) {}

NewJob JobBuilder::build(native::Recipe recipe) {
    native::Draft draft = native::new_draft(directory_, now_);
    if (!recipe.script_file.empty()) {
        native::apply_script(draft, read_named_file(recipe.script_file, max_script_bytes),
                             display_name(recipe.script_file));
    }
    for (const ParsedOption& option : recipe.options) native::apply_option(draft, option);
    draft.job.spec.command = std::move(recipe.command);
    if (const std::string file = draft.lines_file; !file.empty()) {
        native::apply_lines(draft, read_named_file(file, max_lines_file_bytes), display_name(file));
    }
    return native::finish(std::move(draft));
}

NewJob JobBuilder::build(const Invocation& invocation) {
    const auto script = invocation.value("--script");
    if (script && script->empty()) refuse("--script: the value is empty");
    return build(
        {invocation.arguments.options, script.value_or(""), invocation.arguments.operands});
}

}  // namespace drover::cli
