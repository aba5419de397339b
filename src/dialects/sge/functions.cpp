// Grid Engine's row of functions, and the variables that its jobs see.
#include "base/files.hpp"
#include "base/format.hpp"
#include "dialects/rules.hpp"
#include "dialects/sge/job.hpp"
#include "dialects/sge/values.hpp"
#include "model/placeholders.hpp"

namespace drover::sge {
namespace {

class VariableWriter {
public:
    VariableWriter(const Dispatch& dispatch, Assignment& assignment)
        : dispatch_(&dispatch), spec_(&dispatch.spec), assignment_(&assignment) {}

    void add_identity() {
        add("JOB_ID", assignment_->job);
        for (const char* name : {"JOB_NAME", "REQUEST", "REQNAME"}) add(name, spec_->name);
        // The login shell tells a script its own path.
        if (!spec_->has_script) add("JOB_SCRIPT", attribute(key::script));
        add("QUEUE", queue_of(*spec_));
        add("SGE_ACCOUNT", account_of(*spec_));
        add("HOSTNAME", dispatch_->host);
        add("RESTARTED", assignment_->number > 1 ? 1 : 0);
        if (spec_->stream.empty()) add("ENVIRONMENT", "BATCH");
    }

    void add_task() {
        const auto add_number = [&](std::string_view name, TaskIndex number) {
            add(name, spec_->is_array() ? std::to_string(number) : "undefined");
        };
        const IndexRange range = spec_->is_array() ? submitted_range(*spec_) : IndexRange{};
        add_number("SGE_TASK_ID", assignment_->index);
        add_number("SGE_TASK_FIRST", range.first);
        add_number("SGE_TASK_LAST", range.last);
        add_number("SGE_TASK_STEPSIZE", range.step);
    }

    void add_paths() {
        const TaskPaths paths = task_paths(
            *spec_, task_values(*spec_, assignment_->job, assignment_->index, assignment_->line));
        const bool has_files = spec_->stream.empty();
        add("SGE_CWD_PATH", paths.directory);
        add("SGE_STDIN_PATH", paths.input);
        add("SGE_STDOUT_PATH", has_files ? paths.output.path : "/dev/null");
        add("SGE_STDERR_PATH", has_files ? paths.error.path : "/dev/null");
    }

    void add_origin() {
        add("SGE_O_WORKDIR", attribute(key::submit_directory));
        add("SGE_O_HOST", attribute(key::submit_host));
        add("SGE_O_HOME", attribute(key::submit_home));
        add("SGE_O_PATH", attribute(key::submit_path));
        add("SGE_O_SHELL", attribute(key::submit_shell));
        add("SGE_O_LOGNAME", exported("LOGNAME").value_or(exported("USER").value_or("")));
    }

    // Open MPI and MPICH take the slots from PE_HOSTFILE if SGE_ROOT and ARC are set too.
    void add_grant() {
        const Request& request = assignment_->request;
        const std::uint32_t slots = std::max(request.cpus, 1U);
        const std::string commands = join_path(dispatch_->installation, "libexec/drover/sge");
        add("SGE_ROOT", exported("SGE_ROOT").value_or(commands));
        add("SGE_CELL", exported("SGE_CELL").value_or("default"));
        add("SGE_BINARY_PATH", commands);
        add("ARC", architecture);
        add("SGE_ARCH", architecture);
        add("NSLOTS", slots);
        add("NHOSTS", 1);
        add("NQUEUES", 1);
        const auto environment = find_attribute(*spec_, key::parallel_environment);
        if (environment) add("PE", *environment);
        if (environment || slots > 1) {
            assignment_->files.push_back(
                {"PE_HOSTFILE",
                 format("{0} {1} {2}@{0} UNDEFINED\n", dispatch_->host, slots, queue_of(*spec_))});
        }
    }

private:
    template <class Value>
    void add(std::string_view name, const Value& value) {
        assignment_->variables.push_back(format("{}={}", name, value));
    }

    [[nodiscard]] std::string_view attribute(std::string_view name) const {
        return find_attribute(*spec_, name).value_or("");
    }

    [[nodiscard]] std::optional<std::string_view> exported(std::string_view name) const {
        return find_variable(dispatch_->context.environment, name);
    }

    const Dispatch* dispatch_;
    const JobSpec* spec_;
    Assignment* assignment_;
};

void add_job_variables(const Dispatch& dispatch, Assignment& assignment) {
    VariableWriter writer(dispatch, assignment);
    writer.add_identity();
    writer.add_task();
    writer.add_paths();
    writer.add_origin();
    writer.add_grant();
}

}  // namespace
}  // namespace drover::sge

const drover::DialectFunctions& drover::sge_functions() {
    static constexpr DialectFunctions functions{
        .directive_prefix = sge::directive_prefix,
        .read_native_specification = sge::read_native_specification,
        .apply_directives = sge::apply_directives,
        .options_of = sge::options_of,
        .format_id = [](const Target& target, std::string_view) { return format_target(target); },
        .parse_id = parse_target,
        .add_job_variables = sge::add_job_variables,
    };
    return functions;
}
