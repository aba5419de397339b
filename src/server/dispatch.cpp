#include "server/dispatch.hpp"

#include <map>
#include <set>
#include <utility>

#include "model/limits.hpp"

namespace drover::server {
namespace {

constexpr std::size_t max_orders_bytes = 16 * mebibyte;

std::size_t total_bytes(const std::vector<std::string>& texts) {
    std::size_t bytes = 0;
    for (const std::string& text : texts) bytes += text.size();
    return bytes;
}

class OrdersBuilder {
public:
    OrdersBuilder(Store& store, Orders first) : store_(&store) {
        parts_.push_back(std::move(first));
    }

    void add(Assignment assignment) {
        if (bytes_ > max_orders_bytes) start_part();
        const JobTemplate& job = template_of(assignment.job);
        if (job.spec.has_lines) assignment.line = store_->line(job.id, assignment.index);
        bytes_ += assignment.line.size();
        parts_.back().assignments.push_back(std::move(assignment));
    }

    std::vector<Orders> take() { return std::move(parts_); }

private:
    void start_part() {
        parts_.emplace_back();
        job_positions_.clear();
        contexts_.clear();
        bytes_ = 0;
    }

    const JobTemplate& template_of(JobId id) {
        Orders& part = parts_.back();
        const auto [position, is_new] = job_positions_.try_emplace(id, part.jobs.size());
        if (!is_new) return part.jobs[position->second];
        JobTemplate& job = part.jobs.emplace_back(store_->job_template(id));
        job.spec.dependencies.clear();
        bytes_ +=
            job.script.size() + total_bytes(job.spec.command) + total_bytes(job.spec.variables);
        if (contexts_.insert(job.context).second) {
            part.contexts.push_back({job.context, store_->context(job.context)});
            bytes_ += total_bytes(part.contexts.back().context.environment);
        }
        return job;
    }

    Store* store_;
    std::vector<Orders> parts_;
    std::map<JobId, std::size_t> job_positions_;
    std::set<ContextId> contexts_;
    std::size_t bytes_ = 0;
};

}  // namespace

std::vector<Orders> complete_orders(Store& store, const core::World& /*world*/, WorkerId /*worker*/,
                                    Orders orders) {
    std::vector<Assignment> assignments = std::exchange(orders.assignments, {});
    // A command may concern any of the assignments, so it goes last.
    std::vector<AttemptCommand> commands = std::exchange(orders.commands, {});
    OrdersBuilder builder(store, std::move(orders));
    for (Assignment& assignment : assignments) builder.add(std::move(assignment));
    std::vector<Orders> parts = builder.take();
    parts.back().commands = std::move(commands);
    return parts;
}

}  // namespace drover::server
