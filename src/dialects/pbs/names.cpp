#include "dialects/pbs/names.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::pbs {

std::string_view imitated_version(Dialect dialect) {
    return dialect == Dialect::torque ? "6.1.3" : "23.06.06";
}

std::string_view default_queue(Dialect dialect) {
    return dialect == Dialect::torque ? "batch" : "workq";
}

std::string_view queue_of(Dialect dialect, const JobSpec& spec) {
    return spec.site.queue.empty() ? default_queue(dialect) : spec.site.queue;
}

std::string format_job_id(const Target& target, bool is_array) {
    if (target.task) return format("{}[{}].{}", target.job, *target.task, server_name);
    return format("{}{}.{}", target.job, is_array ? "[]" : "", server_name);
}

std::optional<JobName> parse_job_name(std::string_view text) {
    JobName name;
    for (const char mark : {'@', '.'}) {
        const std::size_t at = text.find(mark);
        if (at == std::string_view::npos) continue;
        name.is_ours = name.is_ours && text.substr(at + 1) == server_name;
        text = text.substr(0, at);
    }
    if (const std::size_t open = text.find('['); open != std::string_view::npos) {
        if (!text.ends_with(']')) return std::nullopt;
        const std::string_view index = text.substr(open + 1, text.size() - open - 2);
        name.has_brackets = true;
        name.target.task = parse_number<TaskIndex>(index);
        if (!index.empty() && !name.target.task) return std::nullopt;
        text = text.substr(0, open);
    }
    const auto job = parse_number<JobId>(text);
    if (!job) return std::nullopt;
    name.target.job = *job;
    return name;
}

Target parse_job_id(std::string_view text) {
    const auto name = parse_job_name(text);
    if (!name) refuse("illegally formed job identifier: {}", printable(text));
    if (!name->is_ours) fail(ErrorKind::not_found, "{} is another server's job", in_quotes(text));
    return name->target;
}

}  // namespace drover::pbs
