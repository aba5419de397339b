#include "worker/enclosing_job.hpp"

#include "base/files.hpp"
#include "base/text.hpp"
#include "model/limits.hpp"

namespace drover::worker {
namespace {

// Zero means "all of it" to Slurm, and "not counted" to Drover.
std::optional<std::uint32_t> positive_variable(const Environment& environment,
                                               std::string_view name) {
    const auto number = parse_number<std::uint32_t>(find_variable(environment, name).value_or(""));
    return number > 0U ? number : std::nullopt;
}

EnclosingJob slurm_job(const Environment& environment) {
    EnclosingJob job{"Slurm", positive_variable(environment, "SLURM_CPUS_ON_NODE")};
    const auto per_cpu_mib = positive_variable(environment, "SLURM_MEM_PER_CPU");
    if (const auto per_node_mib = positive_variable(environment, "SLURM_MEM_PER_NODE")) {
        job.memory_bytes = *per_node_mib * mebibyte;
    } else if (per_cpu_mib && job.cpus) {
        job.memory_bytes = *per_cpu_mib * mebibyte * *job.cpus;
    }
    if (const auto end_s = positive_variable(environment, "SLURM_JOB_END_TIME")) {
        job.ends_at = *end_s * ms_per_s;
    }
    return job;
}

// NSLOTS counts the slots on all hosts. The host file has lines of "HOST SLOTS QUEUE BINDING".
EnclosingJob grid_engine_job(const Environment& environment, std::string_view host) {
    if (!find_variable(environment, "JOB_ID")) return {};
    const auto short_name = [](std::string_view name) { return name.substr(0, name.find('.')); };
    const std::string path(find_variable(environment, "PE_HOSTFILE").value_or(""));
    const std::string hosts = try_read_file(path).value_or("");
    std::uint32_t slots = 0;
    for (const std::string_view line : split(hosts, '\n')) {
        const auto words = split_on_spaces(line);
        if (words.size() < 2 || short_name(words[0]) != short_name(host)) continue;
        slots += parse_number<std::uint32_t>(words[1]).value_or(0);
    }
    return {"Grid Engine", slots > 0 ? slots : positive_variable(environment, "NSLOTS")};
}

EnclosingJob pbs_job(const Environment& environment) {
    if (!find_variable(environment, "PBS_JOBID")) return {};
    const auto torque_cpus = positive_variable(environment, "PBS_NUM_PPN");
    return {"PBS", torque_cpus ? torque_cpus : positive_variable(environment, "NCPUS")};
}

EnclosingJob drover_job(const Environment& environment) {
    return {"Drover", positive_variable(environment, "DROVER_CPUS"),
            parse_number<std::uint64_t>(
                find_variable(environment, "DROVER_MEMORY_BYTES").value_or(""))};
}

}  // namespace

std::vector<EnclosingJob> enclosing_jobs(const Environment& environment, const std::string& host) {
    std::vector jobs{slurm_job(environment), grid_engine_job(environment, host),
                     pbs_job(environment), drover_job(environment)};
    std::erase_if(jobs, [](const EnclosingJob& job) {
        return !job.cpus && !job.memory_bytes && !job.ends_at;
    });
    return jobs;
}

}  // namespace drover::worker
