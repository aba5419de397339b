// The two dialects' rows, and the variables that their jobs see.
#include <algorithm>

#include "base/format.hpp"
#include "dialects/dialect.hpp"
#include "dialects/pbs/chunks.hpp"
#include "dialects/pbs/names.hpp"
#include "dialects/pbs/submission.hpp"
#include "dialects/rules.hpp"
#include "model/placeholders.hpp"

namespace drover {
namespace pbs {
namespace {

class VariableWriter {
public:
    VariableWriter(const Dispatch& dispatch, Assignment& assignment)
        : dispatch_(&dispatch), assignment_(&assignment) {}

    template <class Value>
    void set(std::string_view name, const Value& value) {
        assignment_->variables.push_back(format("{}={}", name, value));
    }

    template <class Value>
    void set_unless_submitted(std::string_view name, const Value& value) {
        if (find_variable(dispatch_->spec.variables, name)) return;
        if (!find_variable(dispatch_->context.environment, name)) set(name, value);
    }

    void add_node_file(std::uint64_t lines_per_host) {
        std::string lines;
        const auto add = [&](std::string_view host) {
            for (std::uint64_t line = 0; line < std::max<std::uint64_t>(lines_per_host, 1);
                 ++line) {
                lines.append(host).append("\n");
            }
        };
        add(dispatch_->host);
        std::ranges::for_each(dispatch_->other_hosts, add);
        assignment_->files.push_back({"PBS_NODEFILE", std::move(lines)});
    }

private:
    const Dispatch* dispatch_;
    Assignment* assignment_;
};

// The PBS_O_* variables are in the spec, since only the submitter knew them.
VariableWriter add_common_variables(const Dispatch& dispatch, Assignment& assignment) {
    const JobSpec& spec = dispatch.spec;
    Target target{assignment.job};
    if (spec.is_array()) target.task = assignment.index;
    VariableWriter variables(dispatch, assignment);
    variables.set("PBS_JOBID", format_job_id(target));
    variables.set("PBS_QUEUE", queue_of(spec.dialect, spec));
    variables.set("PBS_ENVIRONMENT", spec.stream.empty() ? "PBS_BATCH" : "PBS_INTERACTIVE");
    variables.set("PBS_JOBCOOKIE", format("{:016X}{:016X}", dispatch.submitted_at, assignment.id));
    variables.set("PBS_MOMPORT", 15003);
    variables.set("PBS_NODENUM", 0);
    variables.set("PBS_TASKNUM", 1);
    return variables;
}

void add_torque_variables(const Dispatch& dispatch, Assignment& assignment) {
    const JobSpec& spec = dispatch.spec;
    const Request& request = assignment.request;
    const std::uint32_t cpus = std::max(request.cpus, 1U);
    VariableWriter variables = add_common_variables(dispatch, assignment);
    variables.set("PBS_JOBNAME",
                  spec.is_array() ? format("{}-{}", spec.name, assignment.index) : spec.name);
    if (spec.is_array()) variables.set("PBS_ARRAYID", assignment.index);
    variables.set("PBS_NP", cpus * request.nodes);
    variables.set("PBS_NUM_NODES", request.nodes);
    variables.set("PBS_NUM_PPN", cpus);
    variables.set("PBS_VNODENUM", 0);
    variables.set("PBS_VERSION", format("TORQUE-{}", imitated_version(Dialect::torque)));
    if (request.time_limit_s) variables.set("PBS_WALLTIME", *request.time_limit_s);
    variables.add_node_file(cpus);
    // Numbered as the job sees them, after CUDA_VISIBLE_DEVICES.
    std::string gpu_lines;
    for (std::uint64_t gpu = 0; gpu < request.amount_of(gpus_resource); ++gpu) {
        gpu_lines += format("{}-gpu{}\n", dispatch.host, gpu);
    }
    if (gpu_lines.empty()) {
        variables.set("PBS_GPUFILE", "/dev/null");
    } else {
        assignment.files.push_back({"PBS_GPUFILE", std::move(gpu_lines)});
    }
    variables.set("PBS_MICFILE", "/dev/null");
}

void add_pbs_variables(const Dispatch& dispatch, Assignment& assignment) {
    const JobSpec& spec = dispatch.spec;
    // On several nodes, the assignment has one node's share.
    const std::uint32_t nodes = assignment.request.nodes;
    const std::vector<Chunk> chunks =
        chunks_of(spec, nodes > 1 ? spec.request : assignment.request);
    const Chunk& first = chunks.front();
    const std::uint64_t ranks = (sum_of(chunks).ranks.value_or(1) + nodes - 1) / nodes;
    const std::uint64_t threads =
        std::max<std::uint64_t>(first.threads.value_or(first.cpus.value_or(1)), 1);
    VariableWriter variables = add_common_variables(dispatch, assignment);
    variables.set("PBS_JOBNAME", spec.name);
    if (spec.is_array()) {
        variables.set("PBS_ARRAY_ID", format_job_id({assignment.job}, true));
        variables.set("PBS_ARRAY_INDEX", assignment.index);
    }
    variables.set(
        "PBS_JOBDIR",
        expand_placeholders(spec.directory,
                            task_values(spec, assignment.job, assignment.index, assignment.line)));
    if (!spec.site.account.empty()) variables.set("PBS_ACCOUNT", spec.site.account);
    if (spec.stream.empty()) variables.set("ENVIRONMENT", "BATCH");
    variables.set("NCPUS", threads);
    first.threads ? variables.set("OMP_NUM_THREADS", threads)
                  : variables.set_unless_submitted("OMP_NUM_THREADS", threads);
    variables.add_node_file(ranks);
    // An Open MPI that was built without PBS does not read the node file.
    if (first.ranks && ranks > 0) {
        variables.set_unless_submitted("OMPI_MCA_orte_set_default_slots", ranks);
        variables.set_unless_submitted("PRTE_MCA_prte_set_default_slots", ranks);
    }
}

template <Dialect dialect>
constexpr DialectFunctions functions_row{
    .directive_prefix = "#PBS",
    .read_native_specification =
        [](NewJob job, std::string_view text, const Submitter& submitter) {
            return read_native_specification(dialect, std::move(job), text, submitter);
        },
    .apply_directives =
        [](Submission& submission, std::string_view name, const Submitter& submitter) {
            apply_directives(dialect, submission, name, submitter);
        },
    .options_of = [](const JobSpec& spec) { return options_of(dialect, spec); },
    .format_id = [](const Target& target, std::string_view) { return format_job_id(target); },
    .parse_id = parse_job_id,
    .add_job_variables = dialect == Dialect::torque ? add_torque_variables : add_pbs_variables,
};

}  // namespace
}  // namespace pbs

const DialectFunctions& torque_functions() {
    return pbs::functions_row<Dialect::torque>;
}

const DialectFunctions& pbs_functions() {
    return pbs::functions_row<Dialect::pbs>;
}

}  // namespace drover
