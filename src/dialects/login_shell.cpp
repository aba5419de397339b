#include "dialects/login_shell.hpp"

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "dialects/rules.hpp"
#include "model/interpreter.hpp"
#include "model/placeholders.hpp"

namespace drover {
namespace {

constexpr std::string_view login_attribute = "login_shell";

// It alone can hand functions, such as `module`, on to the programs that it starts.
constexpr const char* profile_reader = "/bin/bash";

std::string restoring_commands(const JobSpec& spec, const Context& context) {
    auto path = find_variable(spec.variables, "PATH");
    if (!path) path = find_variable(context.environment, "PATH");
    std::string commands = path ? format("PATH={}; export PATH; ", shell_quote(*path)) : "";
    // A directory with a placeholder is known only to each task.
    if (spec.directory.find('{') == std::string::npos) {
        commands += format("cd {} || exit; ", shell_quote(spec.directory));
    }
    return commands;
}

// Grid Engine has names for two paths that are known only where the job runs.
std::string late_variables(const JobSpec& spec, std::size_t script_parameter) {
    if (spec.dialect != Dialect::sge) return {};
    const std::string script = format(R"( JOB_SCRIPT="${{{}}}")", script_parameter);
    return format(R"(export TMP="$TMPDIR" SGE_JOB_SPOOL_DIR="$TMPDIR"{}; )",
                  spec.has_script ? script : "");
}

// These shells take no functions from bash, so they must read the profiles themselves.
bool reads_profiles_itself(const std::vector<std::string>& interpreter) {
    if (!is_among_words(base_name(interpreter.front()), "sh dash ksh zsh")) return false;
    if (interpreter.size() == 1) return true;
    return interpreter.size() == 2 && interpreter[1].size() > 1 && interpreter[1][0] == '-' &&
           interpreter[1].find_first_not_of("aeuvx", 1) == std::string::npos;
}

}  // namespace

void start_under_login_shell(JobSpec& spec) {
    set_attribute(spec, login_attribute, "yes");
}

void wrap_in_login_shell(JobTemplate& job, const Context& context) {
    JobSpec& spec = job.spec;
    if (!find_attribute(spec, login_attribute)) return;
    const auto commands = [&](std::size_t script_parameter, std::string_view last) {
        return restoring_commands(spec, context) +
               late_variables(spec, script_parameter).append(last);
    };
    constexpr std::string_view hand_over = R"(exec -- "$@")";
    if (!spec.has_script) {
        spec.command.insert(
            spec.command.begin(),
            {profile_reader, "-l", "-c", escape_placeholders(commands(0, hand_over)), "bash"});
        return;
    }
    std::vector<std::string>& words = spec.interpreter;
    if (words.empty()) words = interpreter_line(job.script);
    if (words.empty()) words = {"/bin/sh"};
    if (reads_profiles_itself(words)) {
        const std::string flags = words.size() > 1 ? format("set {}; ", words[1]) : "";
        words = {words.front(), "-l", "-c", commands(0, flags + R"(. "$0")")};
    } else {
        words.insert(words.begin(),
                     {profile_reader, "-l", "-c", commands(words.size() + 1, hand_over), "bash"});
    }
}

}  // namespace drover
