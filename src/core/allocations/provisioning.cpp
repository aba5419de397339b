#include "core/allocations/provisioning.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/format.hpp"
#include "core/allocations/allocations.hpp"
#include "core/allocations/demand.hpp"
#include "core/allocations/engine_fit.hpp"
#include "model/units.hpp"

namespace drover::core {
namespace {

// Jobs that are submitted within this time are planned for together.
constexpr DurationMs gathering_ms = 100;
constexpr DurationMs provisioning_interval_ms = 1000;

// A queued allocation keeps its place through a gap this long between two batches of jobs.
constexpr DurationMs unneeded_patience_ms = 3000;
// A site that has room starts a job within this time.
constexpr DurationMs prompt_start_ms = 2000;
constexpr DurationMs probation_ms = 5000;
constexpr DurationMs connect_patience_ms = 600'000;
constexpr DurationMs cancel_repeat_ms = 60'000;

// A lane whose submissions fail takes another's place no more often than this.
constexpr DurationMs failed_lane_displacement_ms = 900'000;

// CPU use is stored once it has grown by this much for each CPU, so a crash loses little of it.
constexpr DurationMs unsaved_use_ms = 10'000;

// No planned time is further off, unless the clock has been set back.
constexpr DurationMs max_plan_ahead_ms = 300'000;

// Returns for how long `holds` has been true.
DurationMs track(std::optional<TimeMs>& since, bool holds, TimeMs now) {
    since = holds ? std::optional(std::min(since.value_or(now), now)) : std::nullopt;
    return holds ? now - *since : -1;
}

bool are_alike(const LiveAllocation& first, const LiveAllocation& second) {
    const auto purpose = [](const Allocation& record) {
        return std::tie(record.shape, record.is_sized_for_long_tasks,
                        record.least_task_memory_bytes);
    };
    return (first.requested_for && first.requested_for == second.requested_for) ||
           purpose(first.record) == purpose(second.record);
}

class ProvisioningPass {
public:
    ProvisioningPass(World& world, Engine& engine, const Demand& demand)
        : world_(&world), engine_(&engine), demand_(&demand) {
        for (auto& [id, allocation] : world.allocations) {
            if (allocation.record.engine == engine.name()) allocations_.push_back(&allocation);
        }
    }

    // Returns when it should look again, if it has any reason to.
    std::optional<TimeMs> run() {
        cap_planned_time(engine_->list_at);
        cap_planned_time(engine_->submit_at);
        const auto is_gone = [&](const auto& entry) {
            return world_->ready.lane(entry.first).empty();
        };
        std::erase_if(engine_->refusals, is_gone);
        std::erase_if(engine_->failed_at, is_gone);
        for (auto& [needs, refusal] : engine_->refusals) cap_planned_time(refusal.retry_at);
        for (LiveAllocation* allocation : allocations_) review(*allocation);

        const auto wanted = demand_->wanted.find(engine_->name());
        const bool wants_more = wanted != demand_->wanted.end() && !world_->is_closing;
        const bool is_full = allocations_.size() >= engine_->options().max_workers;
        if (wants_more && (is_full || engine_->is_at_job_limit)) make_room_for(wanted->second);
        const bool may_submit = wants_more && !is_full && !has_unsettled_submission();
        const TimeMs submit_at = may_submit ? submit_time(wanted->second) : never;
        if (!engine_->awaits_site && !cancel_due() && !list_if_due() && world_->now >= submit_at) {
            submit(wanted->second.allocation);
        }
        if (!wants_more && allocations_.empty()) {
            engine_->submit_complaint.clear();
            engine_->granted_length_s.clear();
            engine_->max_cpus.clear();
            if (engine_->refusals.empty()) return std::nullopt;
        }
        const TimeMs usual = world_->now + provisioning_interval_ms;
        return submit_at > world_->now ? std::min(usual, submit_at) : usual;
    }

private:
    [[nodiscard]] TimeMs submit_time(const NextAllocation& wanted) const {
        const bool is_untried = engine_->failed_submissions > 0 &&
                                !engine_->failed_at.contains(*wanted.allocation.requested_for);
        return std::min(engine_->submit_at, is_untried ? engine_->untried_submit_at : never);
    }

    void cap_planned_time(TimeMs& time) const {
        time = std::min(time, world_->now + max_plan_ahead_ms);
    }

    [[nodiscard]] bool is_idle(const LiveAllocation& allocation) const {
        return std::ranges::all_of(allocation.workers, [&](WorkerId id) {
            return world_->workers.at(id).attempts.empty();
        });
    }

    [[nodiscard]] bool has_unsettled_submission() const {
        return std::ranges::any_of(allocations_, [](const LiveAllocation* allocation) {
            return allocation->record.state == AllocationState::submitting;
        });
    }

    void give_up_on(LiveAllocation& allocation, const std::string& what) {
        allocation.record.site_message = "It " + what;
        count_failed_allocation(*world_, allocation.record, what);
        release_allocation(*world_, allocation);
    }

    void review(LiveAllocation& allocation) {
        Allocation& record = allocation.record;
        if (allocation.cancel_at) cap_planned_time(*allocation.cancel_at);
        cap_planned_time(allocation.absent_if_unlisted_at);
        if (record.used_cpu_ms - allocation.saved_used_cpu_ms >
            unsaved_use_ms * record.shape.cpus) {
            allocation.saved_used_cpu_ms = record.used_cpu_ms;
            world_->changed_allocations.insert(record.id);
        }
        const bool must_go = record.is_draining || world_->is_closing;
        if (record.state == AllocationState::queued) {
            const bool is_awaited =
                demand_->awaited.contains(record.id) && engine_->record.pause_reason.empty();
            if (must_go || track(allocation.unneeded_since, !is_awaited, world_->now) >=
                               unneeded_patience_ms) {
                release_allocation(*world_, allocation);
            }
        } else if (record.state == AllocationState::running) {
            review_running(allocation, must_go);
        }
    }

    void review_running(LiveAllocation& allocation, bool must_go) {
        const Allocation& record = allocation.record;
        const bool is_reachable = has_all_workers(*world_, allocation);
        const bool was_reachable = !allocation.unreachable_since;
        const DurationMs unreachable_ms =
            track(allocation.unreachable_since, !is_reachable, world_->now);
        if (was_reachable && !is_reachable) list_soon(*world_, *engine_);
        const bool is_awaited = demand_->awaited.contains(record.id);
        const DurationMs idle_ms =
            track(allocation.unneeded_since, is_idle(allocation) && !is_awaited, world_->now);
        if (!is_idle(allocation)) {
            if (unreachable_ms >= connect_patience_ms) review_lost_nodes(allocation);
            return;
        }
        if (must_go || idle_ms >= engine_->options().idle_timeout_s * ms_per_s ||
            (idle_ms >= 0 && is_reachable && may_hold_up_another(record))) {
            release_allocation(*world_, allocation);
        } else if (unreachable_ms >= connect_patience_ms) {
            give_up_on(allocation, format("ran for {} without a connection from its worker",
                                          format_duration(connect_patience_ms)));
        } else if (allocation.awaits_first_task && is_reachable && !record.site_id.empty()) {
            review_probation(allocation, is_awaited);
        }
    }

    // An allocation outlives all its workers but the first, and only its end proves that a lost
    // one's tasks are dead. So it is ended, once the nodes that still answer have nothing to do.
    void review_lost_nodes(LiveAllocation& allocation) {
        const Worker* lost = nullptr;
        bool is_any_connected = false;
        bool is_any_busy = false;
        for (const WorkerId id : allocation.workers) {
            const Worker& worker = world_->workers.at(id);
            is_any_connected = is_any_connected || worker.connected;
            // A gang that has a lost node waits for it, and is not at work.
            for (const AttemptId held : worker.attempts) {
                const Worker* absent = find_absent_holder(*world_, world_->attempts.at(held));
                is_any_busy = is_any_busy || absent == nullptr;
                if (absent != nullptr) lost = absent;
            }
        }
        if (lost == nullptr || !is_any_connected) return;
        Allocation& record = allocation.record;
        if (!std::exchange(record.is_draining, true)) world_->changed_allocations.insert(record.id);
        if (is_any_busy) return;
        record.site_message =
            format("Its worker on {} was out of reach for {}.", lost->record.machine.host,
                   format_duration(connect_patience_ms));
        release_allocation(*world_, allocation);
    }

    // One that overtook the waiting allocation is not in its way, unless the site caps the user.
    [[nodiscard]] bool may_hold_up_another(const Allocation& idle) const {
        return std::ranges::any_of(allocations_, [&](const LiveAllocation* other) {
            const Allocation& waiting = other->record;
            return waiting.state == AllocationState::queued &&
                   demand_->awaited.contains(waiting.id) &&
                   world_->now - waiting.submitted_at >= prompt_start_ms &&
                   (other->is_capped ||
                    (idle.id < waiting.id && idle.shape.site.queue == waiting.shape.site.queue));
        });
    }

    // Without this, a site that grants less than it is asked would be asked again without end.
    void review_probation(LiveAllocation& allocation, bool is_awaited) {
        const Allocation& record = allocation.record;
        if (!is_awaited) {
            allocation.awaits_first_task = false;
            if (record.shortfall.empty()) clear_failed_allocations(*world_, *engine_);
        } else if (world_->now - *record.started_at >= probation_ms) {
            give_up_on(allocation,
                       "could not take the tasks that it was asked for: " +
                           (record.shortfall.empty() ? "it had too little time or free memory"
                                                     : record.shortfall));
        }
    }

    // An allocation that no task needs is given back at once. Otherwise one may have to give way.
    void make_room_for(const NextAllocation& wanted) {
        if (std::ranges::any_of(allocations_, [](const LiveAllocation* allocation) {
                return allocation->record.state == AllocationState::leaving;
            })) {
            return;
        }
        for (LiveAllocation* allocation : allocations_) {
            if (allocation->record.state != AllocationState::submitting &&
                allocation->unneeded_since &&
                (allocation->record.state == AllocationState::queued ||
                 has_all_workers(*world_, *allocation))) {
                return release_allocation(*world_, *allocation);
            }
        }
        LiveAllocation* giving_way =
            wanted.has_none ? allocation_to_displace(wanted) : outgrown_by(wanted.allocation);
        if (giving_way == nullptr) return;
        if (giving_way->record.state == AllocationState::queued) {
            return release_allocation(*world_, *giving_way);
        }
        if (std::ranges::none_of(allocations_, [](const LiveAllocation* allocation) {
                return allocation->record.is_draining;
            })) {
            giving_way->record.is_draining = true;
            world_->changed_allocations.insert(giving_way->record.id);
        }
    }

    // Chooses an allocation to give up for tasks that have none. It must be one of several that are
    // alike, unless those tasks are first in the queue. The newest queued one is preferred, and
    // then the newest.
    [[nodiscard]] LiveAllocation* allocation_to_displace(const NextAllocation& wanted) const {
        const Needs& needs = *wanted.allocation.requested_for;
        const auto refusal = engine_->refusals.find(needs);
        const auto failure = engine_->failed_at.find(needs);
        if ((failure != engine_->failed_at.end() &&
             world_->now - failure->second < failed_lane_displacement_ms) ||
            (refusal != engine_->refusals.end() && refusal->second.count_at_minimum > 0)) {
            return nullptr;
        }
        LiveAllocation* spared = nullptr;
        for (LiveAllocation* allocation : allocations_) {
            const Allocation& record = allocation->record;
            if (record.is_draining || record.state == AllocationState::submitting) continue;
            const auto alike =
                std::ranges::count_if(allocations_, [&](const LiveAllocation* other) {
                    return !other->record.is_draining && are_alike(*other, *allocation);
                });
            // Two lanes would otherwise take each other's place without end.
            const bool is_spare = alike > 1 && !demand_->indispensable.contains(record.id);
            if ((is_spare || wanted.is_first) &&
                (spared == nullptr || record.state <= spared->record.state)) {
                spared = allocation;
            }
        }
        return spared;
    }

    // Returns an allocation that is far smaller than the demand now calls for, but only if the site
    // has been granting all that it was asked.
    [[nodiscard]] LiveAllocation* outgrown_by(const LiveAllocation& wanted) const {
        LiveAllocation* smallest = nullptr;
        for (LiveAllocation* allocation : allocations_) {
            const Allocation& record = allocation->record;
            if (allocation->awaits_first_task || engine_->is_at_job_limit) return nullptr;
            if (!record.is_sized_for_long_tasks &&
                belongs_in(*world_, *allocation, *wanted.requested_for) &&
                2 * record.held_cpus() <= wanted.record.shape.cpus &&
                (smallest == nullptr || record.held_cpus() <= smallest->record.held_cpus())) {
                smallest = allocation;
            }
        }
        return smallest;
    }

    void call(SiteCall site_call) {
        site_call.engine = engine_->name();
        site_call.at = world_->now;
        engine_->awaits_site = true;
        world_->effects.site_calls.push_back(std::move(site_call));
    }

    bool cancel_due() {
        std::vector<std::string> ids = std::exchange(engine_->strays, {});
        for (LiveAllocation* allocation : allocations_) {
            if (!allocation->cancel_at || world_->now < *allocation->cancel_at ||
                allocation->record.site_id.empty()) {
                continue;
            }
            allocation->cancel_at = world_->now + cancel_repeat_ms;
            ids.push_back(allocation->record.site_id);
        }
        if (ids.empty()) return false;
        call({.kind = SiteCallKind::cancel, .site_ids = std::move(ids)});
        return true;
    }

    bool list_if_due() {
        if (allocations_.empty() || world_->now < engine_->list_at) return false;
        SiteCall listing{.kind = SiteCallKind::list};
        for (const LiveAllocation* allocation : allocations_) {
            const std::string& site_id = allocation->record.site_id;
            if (!site_id.empty()) listing.site_ids.push_back(site_id);
        }
        call(std::move(listing));
        return true;
    }

    // The record is on disk before the site hears of it, so no job there is ever without one.
    void submit(LiveAllocation allocation) {
        Allocation& record = allocation.record;
        record.id = world_->counters.allocation++;
        record.name = world_->allocation_prefix + std::to_string(record.id);
        record.submitted_at = world_->now;
        allocation.awaits_first_task = true;
        allocation.has_site_answered = allocation.is_known_to_site = false;
        call({.kind = SiteCallKind::submit, .allocation = record});
        const AllocationId id = record.id;
        world_->changed_allocations.insert(id);
        allocations_.push_back(
            &world_->allocations.emplace(id, std::move(allocation)).first->second);
    }

    World* world_;
    Engine* engine_;
    const Demand* demand_;
    std::vector<LiveAllocation*> allocations_;
};

void forget_removed_engines(World& world) {
    std::erase_if(world.engines, [&](const auto& entry) {
        const auto& [name, engine] = entry;
        if (!engine.record.is_removed || engine.awaits_site ||
            count_allocations(world, engine) > 0) {
            return false;
        }
        world.changed_engines.erase(name);
        world.effects.changes.forgotten_engines.push_back(name);
        return true;
    });
}

}  // namespace

std::optional<TimeMs> provision_allocations(World& world) {
    if (world.engines.empty()) return std::nullopt;
    const bool is_overplanned =
        world.provision_at != never && world.provision_at > world.now + provisioning_interval_ms;
    if (std::exchange(world.demand_may_have_changed, false) || is_overplanned) {
        world.provision_at = std::min(world.provision_at, world.now + gathering_ms);
    }
    if (world.now >= world.provision_at) {
        world.provision_at = never;
        const Demand demand = assess_demand(world);
        for (auto& [name, engine] : world.engines) {
            world.provision_at = std::min(
                world.provision_at, ProvisioningPass(world, engine, demand).run().value_or(never));
        }
        forget_removed_engines(world);
    }
    return world.provision_at == never ? std::nullopt : std::optional(world.provision_at);
}

}  // namespace drover::core
