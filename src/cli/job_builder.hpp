// Turns options into jobs, reading the files that they name.
#pragma once

#include <string>

#include "cli/command.hpp"
#include "dialects/jobs_file.hpp"

namespace drover::cli {

inline constexpr OptionSyntax script_option{
    "--script", "FILE", "run a copy of this file, applying its #DROVER lines; - is standard input"};

// The job options, after `own`.
std::vector<OptionSyntax> with_job_options(std::vector<OptionSyntax> own);

// "-" is standard input.
std::string read_named_file(const std::string& name, std::size_t max_bytes);
std::string display_name(const std::string& name);

class JobBuilder {
public:
    JobBuilder();

    // Options hold over a script's directives.
    NewJob build(native::Recipe recipe);
    NewJob build(const Invocation& invocation);

private:
    std::string directory_;
    TimeMs now_;
};

}  // namespace drover::cli
