#include "compat/slurm/step_signals.hpp"

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "dialects/rules.hpp"

namespace drover::compat::slurm {
namespace {

// The signal's number, and a token that tells one request from the next.
constexpr std::string_view step_signal_attribute = "step_signal";

}  // namespace

void leave_step_signal(Client& client, const JobInfo& job, int signal) {
    AlterRequest request{job.id, job.spec};
    set_attribute(request.spec, step_signal_attribute, format("{} {}", signal, random_token()));
    client.alter(request);
}

std::optional<int> StepMailbox::take() {
    const auto server = environment_value("DROVER_SERVER");
    const auto job = parse_number<JobId>(environment_value("DROVER_JOB_ID").value_or(""));
    if (!server || !job) refuse("DROVER_SERVER or DROVER_JOB_ID has been unset");
    const JobSpec spec = Client({.directory = StateDirectory(*server, true)}).show({*job}).job.spec;
    const std::string_view left = find_attribute(spec, step_signal_attribute).value_or("");
    if (left == last_) return std::nullopt;
    last_ = left;
    return parse_number<int>(split(left, ' ').front());
}

}  // namespace drover::compat::slurm
