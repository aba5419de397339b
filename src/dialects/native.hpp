// Drover's own job options. One table serves the command line, #DROVER lines and --jobs files.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dialects/options.hpp"
#include "model/job_spec.hpp"

namespace drover::native {

// A job while its options are being read. The front end reads the files that it names.
struct Draft {
    NewJob job;
    std::string submit_directory;
    TimeMs now = 0;
    std::string lines_file;
    bool names_output_file = false;  // by --output or --error, and not by another dialect
};

Draft new_draft(const std::string& submit_directory, TimeMs now);

std::span<const OptionSyntax> job_option_syntax();

// Ignores an option that is not about the job, such as --json. A later value replaces an earlier
// one, except that dependencies, variables and resources add up.
void apply_option(Draft& draft, const ParsedOption& option);

// Makes `content` the script, and names the job after it.
void use_script(Draft& draft, std::string_view content, std::string_view name);

// The script's #DROVER lines.
void apply_directives(Draft& draft, std::string_view name);

// One task for each line that is not blank, numbered from 1.
void apply_lines(Draft& draft, std::string_view content, std::string_view name);

// Names the job after its command, if it has no name yet, and checks it.
NewJob finish(Draft draft);

}  // namespace drover::native
