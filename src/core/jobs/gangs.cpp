#include "core/jobs/gangs.hpp"

#include <algorithm>
#include <utility>

#include "base/format.hpp"
#include "core/allocations/attempt_hooks.hpp"
#include "core/jobs/attempts.hpp"

namespace drover::core {
namespace {

GangPart& part_on(Attempt& attempt, WorkerId worker) {
    return *std::ranges::find(attempt.parts, worker,
                              [](const GangPart& part) { return part.placement.worker; });
}

void send_part(World& world, Attempt& attempt, std::uint32_t node) {
    Assignment assignment{attempt.id, attempt.job, attempt.index, attempt.number(),
                          attempt.request};
    for (const GangPart& part : attempt.parts) assignment.hosts.push_back(part.placement.host);
    assignment.node_index = node;
    // The task's time is the first node's to keep, since it starts last.
    if (node > 0) assignment.request.time_limit_s.reset();
    GangPart& part = attempt.parts[node];
    part.stage = PartStage::sent;
    assignment.gpus = gpus_of(part.placement);
    world.effects.orders[part.placement.worker].assignments.push_back(std::move(assignment));
}

void close_part(World& world, const Attempt& attempt, GangPart& part) {
    let_go(world.workers.at(part.placement.worker), attempt);
    part.stage = PartStage::over;
    world.may_have_room = true;
}

// What ends one part makes the others fail too, so the verdict goes to the likeliest first cause.
int blame_of(const GangPart& part, bool is_first) {
    if (!part.result) return 0;
    if (part.result->outcome.detail == given_up_detail) return 6;  // the user must hear of it
    const std::optional<Cause> cause = part.result->outcome.cause;
    if (is_for_memory(cause) || cause == Cause::could_not_start) return 5;
    if (cause == Cause::time_limit) return part.was_cut_short ? 3 : 4;
    if (cause == Cause::worker_lost) return 2;
    return is_first ? 1 : 0;
}

void conclude_gang(World& world, Attempt& attempt) {
    const GangPart& first = attempt.parts.front();
    const GangPart& blamed = *std::ranges::max_element(
        attempt.parts, {}, [&](const GangPart& part) { return blame_of(part, &part == &first); });
    if (!first.result && (!blamed.result || blamed.result->outcome.cause != Cause::could_not_start))
        return return_attempt(world, attempt.id);

    AttemptResult result = first.result.value_or(AttemptResult{.ended_at = world.now});
    for (const GangPart& part : std::span(attempt.parts).subspan(1)) {
        if (!part.result) continue;
        result.usage.add_node(part.result->usage);
        for (const Note& note : part.result->notes) add_note(result.notes, note);
    }
    if (&blamed != &first) {
        std::string error_tail = std::move(result.outcome.error_tail);
        result.outcome = blamed.result->outcome;
        result.outcome.error_tail = std::move(error_tail);
    }
    if (&blamed != &first || result.outcome.cause == Cause::worker_lost ||
        is_for_memory(result.outcome.cause))
        result.outcome.detail = format("On {}: {}", blamed.placement.host, result.outcome.detail);
    record_result(world, attempt.id, std::move(result), blamed.was_cut_short);
}

}  // namespace

std::vector<std::size_t> choose_gang(const std::vector<const Worker*>& candidates,
                                     std::uint32_t nodes) {
    std::map<AllocationId, std::vector<std::size_t>> groups;
    std::set<std::pair<AllocationId, std::string_view>> hosts;
    for (std::size_t position = 0; position < candidates.size(); ++position) {
        const Worker& worker = *candidates[position];
        if (!hosts.emplace(worker.allocation, worker.record.machine.host).second) continue;
        std::vector<std::size_t>& group = groups[worker.allocation];
        group.push_back(position);
        if (group.size() == nodes) return group;
    }
    return {};
}

void send_other_parts(World& world, Attempt& attempt) {
    for (std::uint32_t node = 1; node < attempt.parts.size(); ++node)
        send_part(world, attempt, node);
}

void start_part(World& world, Attempt& attempt, WorkerId worker, const AttemptStarted& start) {
    GangPart& part = part_on(attempt, worker);
    part.stage = PartStage::started;
    part.placement = placement_on(world.workers.at(worker), start);
    world.changed_attempts.insert(attempt.id);
    if (worker == attempt.worker) return start_attempt(world, attempt, start);
    ++world.workers.at(worker).started_count;
    if (attempt.request.cpus == 0) world.may_have_room = true;

    const auto is_ready = [](const GangPart& other) { return other.stage == PartStage::started; };
    if (attempt.parts.front().stage != PartStage::planned ||
        !std::ranges::all_of(std::span(attempt.parts).subspan(1), is_ready))
        return;
    const Worker& first = world.workers.at(attempt.worker);
    if (!first.connected || first.recalled.contains(attempt.id) || attempt.cancelling)
        return end_part(world, attempt, attempt.worker, std::nullopt);
    send_part(world, attempt, 0);
}

void end_part(World& world, Attempt& attempt, WorkerId worker,
              std::optional<AttemptResult> result) {
    const bool is_first_to_end = !is_breaking_up(attempt);
    GangPart& part = part_on(attempt, worker);
    if (result && part.stage != PartStage::planned) {
        part.was_cut_short =
            settle_with_allocation(world, world.workers.at(worker), attempt, *result);
        part.result = std::move(result);
    }
    close_part(world, attempt, part);
    if (GangPart& first = attempt.parts.front(); first.stage == PartStage::planned)
        close_part(world, attempt, first);
    world.changed_attempts.insert(attempt.id);
    if (holders_of(attempt).empty()) return conclude_gang(world, attempt);
    if (is_first_to_end) world.command(attempt, AttemptCommand{.action = AttemptAction::cancel});
}

void note_usage_of_part(Attempt& attempt, WorkerId worker, const LiveUsage& used) {
    part_on(attempt, worker).used_so_far = used;
    LiveUsage sum = attempt.parts.front().used_so_far;
    sum.id = attempt.id;
    for (const GangPart& part : std::span(attempt.parts).subspan(1)) {
        sum.usage.add_node(part.used_so_far.usage);
        sum.memory_bytes += part.used_so_far.memory_bytes;
    }
    attempt.used_so_far = sum;
}

bool is_breaking_up(const Attempt& attempt) {
    return std::ranges::count(attempt.parts, PartStage::over, &GangPart::stage) > 0;
}

}  // namespace drover::core
