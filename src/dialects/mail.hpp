// The dialects' mail options, which choose when `notify` runs for a job.
#pragma once

#include "dialects/option_table.hpp"
#include "model/job_spec.hpp"

namespace drover {

// -m of Grid Engine, Torque and PBS: "abe".
void read_mail_letters(JobSpec& spec, const GivenOption& option);

// --mail-type of Slurm: "BEGIN,END".
void read_mail_types(JobSpec& spec, const GivenOption& option);

}  // namespace drover
