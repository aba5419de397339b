#include "core/placement/schedule.hpp"

#include <algorithm>
#include <array>
#include <tuple>

#include "core/jobs/attempts.hpp"
#include "core/jobs/gangs.hpp"
#include "core/jobs/lifecycle.hpp"
#include "core/placement/fit.hpp"
#include "core/placement/reservations.hpp"

namespace drover::core {
namespace {

// A worker holds about this much work ahead: enough to cover a slow sync, too little to notice.
constexpr std::int64_t lease_horizon_us = 100'000;
constexpr std::int64_t max_leased_task_wall_us = 50'000;
constexpr std::uint64_t max_leases_per_slot = 128;
constexpr std::uint64_t max_leases_per_worker = 4096;

// After this many, the first of the other jobs has its turn, or a stream of them would starve it.
constexpr std::uint32_t max_terminal_starts_in_a_row = 8;

std::uint64_t lease_depth(const Worker& worker, const Request& request) {
    const TaskRate& rate = worker.rate;
    if (rate.streak == 0 || rate.request != request ||
        rate.mean_wall_us > max_leased_task_wall_us) {
        return 0;
    }
    const std::uint64_t slots = worker.settings.offer.cpus / std::max(request.cpus, 1U);
    const auto per_slot =
        static_cast<std::uint64_t>(lease_horizon_us / std::max<std::int64_t>(rate.mean_wall_us, 1));
    // The number of leases grows with the number of short tasks that the worker has finished.
    return std::min(
        {slots * std::min(per_slot, max_leases_per_slot), rate.streak, max_leases_per_worker});
}

class Pass {
public:
    explicit Pass(World& world)
        : world_(&world), next_worker_(world.workers.begin()), reservations_(world) {}

    void run() {
        std::vector<Needs> put_off;
        ReadyQueue::Scan scan(world_->ready);
        while (const auto head = scan.peek()) {
            if (head->needs->is_for_terminal &&
                world_->terminal_starts_in_a_row >= max_terminal_starts_in_a_row) {
                put_off.push_back(*head->needs);
                scan.pass_lane(*head);
            } else if (!try_to_start(head->place, *head->needs) && !try_to_lease_first(*head)) {
                if (has_blocked_ && is_full()) return;
                pass_blocked(scan, *head);
            }
        }
        for (const Needs& needs : put_off) {
            while (!world_->ready.lane(needs).empty() &&
                   try_to_start(QueuePlace(*world_->ready.lane(needs).begin()), needs)) {
            }
        }
    }

    [[nodiscard]] const Reservations& reservations() const { return reservations_; }

private:
    // Starts at the worker that was chosen last, so that filling many costs one round of them.
    template <class Accept>
    Worker* find_worker(const Accept& accept) {
        for (std::size_t left = world_->workers.size(); left > 0; --left, ++next_worker_) {
            if (next_worker_ == world_->workers.end()) next_worker_ = world_->workers.begin();
            if (accept(next_worker_->second)) return &next_worker_->second;
        }
        return nullptr;
    }

    // The emptiest workers are taken, or a node could be left with room that no gang can use.
    template <class Accept>
    std::vector<Destination> find_gang(std::uint32_t nodes, const Accept& accept) {
        std::vector<Worker*> candidates;
        for (auto& [id, worker] : world_->workers) {
            if (accept(worker)) candidates.push_back(&worker);
        }
        std::ranges::stable_sort(candidates, {}, [](const Worker* worker) {
            return std::tuple(worker->allocation, -worker->free.cpus(),
                              worker->record.machine.node_index);
        });
        std::vector<Destination> gang;
        for (const std::size_t position :
             choose_gang({candidates.begin(), candidates.end()}, nodes))
            gang.push_back({candidates[position]});
        return gang;
    }

    bool is_full() {
        return !world_->ready.has_job_without_cpus() && find_worker([](const Worker& worker) {
                                                            return worker.connected &&
                                                                   worker.free.cpus() > 0;
                                                        }) == nullptr;
    }

    void pass_blocked(ReadyQueue::Scan& scan, const ReadyQueue::Head& head) {
        // The first lane of a family reserves for the rest, which ask for much the same.
        if (head.is_first_of_family) reservations_.add_blocked(head.place.job, *head.needs);
        const Needs& least = *head.least_of_family;
        const Worker* roomy = find_worker([&](const Worker& worker) {
            return has_room_now(*world_, worker, least) &&
                   (!was_only_reserved_ || reservations_.in_the_way(worker, least) == nullptr);
        });
        roomy != nullptr ? scan.pass_lane(head) : scan.pass_family(head);
    }

    bool try_to_start(const QueuePlace& place, const Needs& needs) {
        // Room only shrinks in a pass, so each lease need not ask every worker again.
        if (without_room_ == needs) return false;
        was_only_reserved_ = false;
        const auto can_start = [&](const Worker& candidate) {
            if (!fits_now(*world_, candidate, needs)) return false;
            was_only_reserved_ = true;
            return reservations_.in_the_way(candidate, needs) == nullptr;
        };
        chosen_.clear();
        if (needs.request.nodes > 1) {
            chosen_ = find_gang(needs.request.nodes, can_start);
        } else if (Worker* worker = find_worker(can_start)) {
            chosen_.push_back({worker});
        }
        if (chosen_.empty()) {
            without_room_ = needs;
            return false;
        }
        bool has_overtaken = false;
        for (Destination& node : chosen_) {
            node.gpus = reservations_.choose_gpus(*node.worker, needs);
            has_overtaken = reservations_.take_room(*node.worker, needs, node.gpus);
        }
        if (needs.is_for_terminal) {
            ++world_->terminal_starts_in_a_row;
        } else if (!has_overtaken) {
            world_->terminal_starts_in_a_row = 0;
        }
        const AttemptId id = assign(*world_, place, chosen_, false);
        if (chosen_.size() > 1) send_other_parts(*world_, world_->attempts.at(id));
        return true;
    }

    // Only the first job that waits for room gets leases, since they take room as it comes free.
    bool try_to_lease_first(const ReadyQueue::Head& head) {
        if (has_blocked_ || find_worker([&](const Worker& worker) {
                                return worker.connected &&
                                       could_ever_fit(*world_, worker, *head.needs);
                            }) == nullptr) {
            return false;
        }
        recall_lesser_leases(head);
        has_blocked_ = head.needs->is_for_terminal || !try_to_lease(head);
        if (!has_blocked_) world_->terminal_starts_in_a_row = 0;
        return !has_blocked_;
    }

    bool try_to_lease(const ReadyQueue::Head& head) {
        // After a reboot nobody knows whether a lease had started, and such a task could only fail.
        const Job& job = world_->jobs.at(head.place.job);
        if (!job.policy->rerun_when_lost || head.needs->request.nodes > 1) return false;
        // Its devices could not be chosen until it starts.
        if (head.needs->request.amount_of(gpus_resource) > 0) return false;
        // A lease could start after the failure that is to stop its array.
        if (job.progress->recent_failures > 0) return false;
        Worker* worker = find_worker([&](const Worker& candidate) {
            if (!candidate.connected || candidate.memory.available_bytes_when_short) return false;
            const Request request = request_on(*world_, candidate, *head.needs);
            return candidate.leases.size() < lease_depth(candidate, request) &&
                   could_ever_fit(*world_, candidate, *head.needs) &&
                   would_fit_soon(candidate, request);
        });
        if (worker != nullptr) assign(*world_, head.place, std::array{Destination{worker}}, true);
        return worker != nullptr;
    }

    // A lease waits only behind tasks like itself, on a worker with no CPU left for another job to
    // use, and never for memory that the worker does not count as taken.
    bool would_fit_soon(const Worker& worker, const Request& request) const {
        if (worker.attempts.empty() ||
            world_->attempts.at(*worker.attempts.rbegin()).request != request) {
            return false;
        }
        Amounts room = worker.free;
        room.add(request, static_cast<std::int64_t>(worker.leases.size()));
        if (room.cpus() > 0) return false;
        room.add(request);
        return room.covers(request) &&
               (!request.memory_bytes || worker.memory.unreserved_bytes == 0);
    }

    void recall_lesser_leases(const ReadyQueue::Head& head) {
        if (checked_leases_) return;
        checked_leases_ = true;
        for (auto& [worker_id, worker] : world_->workers) {
            // Leases go out in order of priority, so the lesser ones are last.
            for (auto id = worker.leases.rbegin(); id != worker.leases.rend(); ++id) {
                if (worker.recalled.contains(*id)) continue;
                const Attempt& lease = world_->attempts.at(*id);
                if (rank_of(world_->jobs.at(lease.job)) <= head.place.rank) break;
                world_->command(lease, AttemptAction::recall);
            }
        }
    }

    World* world_;
    std::map<WorkerId, Worker>::iterator next_worker_;
    std::vector<Destination> chosen_;
    std::optional<Needs> without_room_;
    Reservations reservations_;
    bool was_only_reserved_ = false;  // the last job that could not start had room somewhere
    bool has_blocked_ = false;
    bool checked_leases_ = false;
};

}  // namespace

void schedule(World& world) {
    release_due_jobs(world);
    if (!world.may_have_room && world.now < world.reservation_lapses_at) return;
    Pass pass(world);
    pass.run();
    world.reservation_lapses_at = pass.reservations().first_lapse();
    world.may_have_room = false;
    world.demand_may_have_changed = true;
}

}  // namespace drover::core
