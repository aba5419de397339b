// All about one job: qstat -j while it is unfinished, and qacct -j afterwards.
#pragma once

#include <string>
#include <vector>

#include "dialects/sge/text.hpp"
#include "model/job_info.hpp"

namespace drover::sge {

// `why` holds the sentences that say why it waits.
std::string format_job_report(const JobInfo& job, const Owner& owner,
                              const std::vector<std::string>& why);

// One <element> of <djob_info>.
std::string format_xml_job_report(const JobInfo& job, const Owner& owner);

// How one task ended.
struct TaskEnd {
    const JobInfo* job = nullptr;
    std::optional<TaskIndex> index;
    const Attempt* attempt = nullptr;  // its last, if it ever ran
    State state = State::succeeded;
    std::optional<Cause> cause;
    std::optional<int> signal;
    int exit_status = 0;  // as a shell gives it
};

std::string format_accounting_record(const TaskEnd& end, const Owner& owner);

// For one owner, or with an empty `user` for the whole system.
std::string format_accounting_total(const Usage& total, std::string_view user);

}  // namespace drover::sge
