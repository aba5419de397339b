#include "shepherd/task_start.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "shepherd/diagnosis.hpp"
#include "shepherd/task_environment.hpp"

namespace drover::shepherd {
namespace {

constexpr std::string_view default_search_path = "/usr/local/bin:/usr/bin:/bin";
constexpr const char* default_shell = "/bin/sh";

// Like a shell, runs an executable text file that has no #! line as a shell script.
Launch launch_as_a_shell_would(LaunchPlan& plan) {
    const Launch first = launch(plan);
    if (!first.failure || first.failure->error_number != ENOEXEC) return first;
    const std::string& program = plan.candidates.at(first.failure->candidate);
    if (!is_bare_script(join_path(plan.paths.directory, program))) return first;
    plan.arguments.front() = program;
    plan.arguments.insert(plan.arguments.begin(), default_shell);
    plan.candidates = {default_shell};
    return launch(plan);
}

}  // namespace

void TaskStarter::use(Context context) {
    context_ = std::move(context);
    limits_ = plan_limits(context_.limits, is_in_allocation_);
    submitted_ = submitted_environment(context_, job_.spec);
}

void TaskStarter::use(JobTemplate job) {
    job_ = std::move(job);
    submitted_ = submitted_environment(context_, job_.spec);
}

// A script is handed to its interpreter, never executed, so the scratch may be mounted noexec.
std::vector<std::string> TaskStarter::command_line(const TaskValues& values,
                                                   Workspace& workspace) const {
    std::vector<std::string> words;
    if (job_.spec.has_script) {
        words = job_.spec.interpreter;
        if (words.empty()) words = interpreter_line(job_.script);
        if (words.empty()) words = {default_shell};
        words.push_back(workspace.add_file("script", job_.script));
    }
    for (const std::string& word : job_.spec.command) {
        words.push_back(expand_placeholders(word, values));
    }
    if (words.empty()) words.emplace_back();
    return words;
}

void TaskStarter::begin_log(const TaskPaths& paths, const LogAuthor& author) {
    try {
        log_.begin({log_file_path(paths.output.path, host_, job_.spec.output_log_tag),
                    paths.directory, context_.umask},
                   author);
    } catch (const Error& error) {
        refuse("The output log cannot be written ({}); check --output-log and --cwd.",
               printable(error.what()));
    }
}

StartedTask TaskStarter::start(const RunAttempt& run, Workspace& workspace, int cgroup_entrance) {
    const Assignment& assignment = run.assignment;
    const TaskValues values = task_values(job_.spec, job_.id, assignment.index, assignment.line);
    LaunchPlan plan{.paths = task_paths(job_.spec, values),
                    .umask = context_.umask,
                    .limits = limits_.changes,
                    .cpu_ids = run.placement.cpu_ids,
                    .cgroup_entrance = cgroup_entrance};
    Environment variables;
    try {
        plan.arguments = command_line(values, workspace);
        variables = task_variables(run, {job_, submitted_, state_directory_, plan.paths.directory},
                                   workspace);
    } catch (const Error& error) {
        refuse(
            "The task's private files could not be made ({}); set scratch in config.toml to a "
            "directory with room.",
            printable(error.what()));
    }
    const std::string_view search_path =
        find_variable(variables, "PATH")
            .value_or(find_variable(submitted_, "PATH").value_or(default_search_path));
    plan.environment = layered_environment(submitted_, variables);
    plan.candidates = program_candidates(plan.arguments.front(), search_path);

    OutputPump output = job_.spec.pipes_output ? OutputPump(plan.paths) : OutputPump();
    const bool is_logged = !job_.spec.output_log.empty();
    if (is_logged) begin_log(plan.paths, {{job_.id, values.index}, assignment.number});
    plan.output_pipes = is_logged ? log_.inlets() : output.inlets();
    const Launch launched = launch_as_a_shell_would(plan);
    output.close_inlets();
    if (launched.failure) {
        const LaunchFailure& failure = *launched.failure;
        throw Error(ErrorKind::refused,
                    explain_launch_failure(failure, {plan, search_path, job_.spec.has_script}),
                    failure.step == LaunchStep::fork ? EAGAIN : 0);
    }
    StartedTask task{launched.pid,          std::move(plan.paths.error.path),
                     launched.error_offset, limits_.notes,
                     std::move(output),     limits_.notes_on_failure};
    if (is_logged) task.log = &log_;
    if (launched.could_not_pin) {
        task.notes.emplace_back("The task ran unpinned: its CPUs are no longer the worker's.");
    }
    return task;
}

}  // namespace drover::shepherd
