#include "simulation/run.hpp"

#include <algorithm>

#include "model/limits.hpp"
#include "simulation/site.hpp"
#include "simulation/users.hpp"

namespace drover::simulation {
namespace {

constexpr DurationMs max_run_ms = 3 * (3600 * ms_per_s);
constexpr std::uint64_t max_steps = 500'000;
constexpr DurationMs mending_interval_ms = 5000;
constexpr DurationMs max_clock_jump_ms = 1800 * ms_per_s;
constexpr DurationMs max_orphan_life_ms = 1000;

// Faults come with steps and not with time, so that they hit when much is going on.
constexpr std::uint64_t steps_between_mischief = 15;

std::vector<EngineSetup> draw_engines(Chance& chance) {
    const SiteQueue queue{
        "batch", chance.pick<std::int64_t>({40, 40, 120, 28'800}), {{4, 4, 16 * gibibyte, 2}}};
    const auto max_workers = static_cast<std::uint32_t>(chance.between(1, 3));
    std::vector<EngineSetup> engines(chance.pick<std::size_t>({0, 0, 0, 1, 1, 2}));
    for (std::size_t number = 0; number < engines.size(); ++number) {
        EngineSetup& setup = engines[number];
        setup.options = {.name = format("engine{}", number),
                         .max_workers = max_workers,
                         .idle_timeout_s = chance.pick<std::int64_t>({0, 2, 10})};
        if (chance.one_in(4)) setup.options.cpus = 4;
        if (chance.one_in(4)) setup.options.nodes = 3;
        setup.facts = {queue, {queue, queue, queue}};
        setup.facts.queues[1].name = "other";
        setup.facts.queues[2].name = closed_queue;
    }
    return engines;
}

class Run {
public:
    Run(std::uint64_t seed, Store& store, Tally& tally, bool is_traced)
        : stage_(seed, tally, is_traced),
          engines_(draw_engines(stage_.chance)),
          local_cpus_(static_cast<std::uint32_t>(stage_.chance.between(2, 3))),
          judge_(store),
          server_(stage_, store, judge_, engines_.empty() || stage_.chance.one_in(4)),
          site_(stage_, engines_.empty() ? 0 : engines_.front().options.max_workers,
                [this](WorkerPlan plan) -> Worker& { return start_worker(std::move(plan)); }) {
        server_.call_site = [this](const core::SiteCall& call, const Site::Answer& answer) {
            site_.take(call, answer);
        };
    }

    void play() {
        server_.start();
        start_local_worker();
        Users users(stage_, server_, judge_, engines_);
        plan_storm(users);
        for (std::uint64_t steps = 0; !is_over(users); ++steps) {
            const bool goes_on = stage_.step() && steps < max_steps && stage_.now_ms() < max_run_ms;
            if (!goes_on)
                throw Violation("once the faults stop, every job ends: " + describe_rest(users));
            if (!stage_.is_calm && stage_.chance.one_in(steps_between_mischief)) do_mischief();
        }
        judge_.check_end(*server_.world());
        stage_.tally->time_ms += stage_.now_ms();
    }

private:
    void plan_storm(Users& users) {
        Chance& chance = stage_.chance;
        const auto storm_ms = chance.pick<DurationMs>({1000, 10'000, 40'000, 90'000, 150'000});
        for (auto left = chance.between(4, 20); left > 0; --left) {
            stage_.after(chance.between(50, storm_ms), [&users] { users.ask_something(); });
        }
        for (int left = chance.pick({0, 1, 1, 2}); left > 0; --left) {
            stage_.after(chance.up_to(storm_ms), [this] { start_worker_by_hand(); });
        }
        stage_.after(storm_ms + chance.up_to(storm_ms), [this, &users] {
            stage_.trace("calm");
            stage_.is_calm = true;
            stage_.after(ms_per_s, [this, &users] { keep_mending(users); });
        });
    }

    void keep_mending(Users& users) {
        is_mending_ = true;
        users.let_all_go_on();
        stage_.after(mending_interval_ms, [this, &users] { keep_mending(users); });
    }

    Worker& start_worker(WorkerPlan plan) {
        return workers_.emplace_back(stage_, server_, judge_, std::move(plan));
    }

    void start_local_worker() {
        local_worker_ = &start_worker(
            {.name = "local",
             .machine = {.hardware = machine_with(local_cpus_, 8 * gibibyte, 2)},
             .disk = &disk_,
             .on_gone = [this](const std::optional<WorkerHello>&) {
                 stage_.after(stage_.chance.up_to(3000), [this] { start_local_worker(); });
             }});
    }

    void start_worker_by_hand() {
        Chance& chance = stage_.chance;
        WorkerPlan plan{.name = format("node{}", workers_.size()),
                        .machine = {.hardware = machine_with(2, 4 * gibibyte, 1)},
                        .options = {.max_silence_ms = chance.between(3000, 12'000)},
                        .on_gone = [](const std::optional<WorkerHello>&) {}};
        if (chance.one_in(4)) plan.options.time_s = chance.between(5, 60);
        start_worker(std::move(plan));
    }

    void do_mischief() {
        Chance& chance = stage_.chance;
        if (server_.world() != nullptr && stage_.strikes(fault::crash)) server_.crash();
        if (local_worker_->is_alive() && stage_.strikes(fault::reboot)) reboot();
        if (stage_.strikes(fault::clock_jump)) {
            const DurationMs size_ms = 1000 + chance.up_to(max_clock_jump_ms);
            const DurationMs by_ms = chance.one_in(2) ? size_ms : -size_ms;
            stage_.trace("by {} ms", by_ms);
            stage_.jump_clock(by_ms);
            if (by_ms > 0) site_.excuse_strays();
        }
        site_.preempt_one();
        if (chance.one_in(20)) server_.purge(chance.up_to(20'000));

        std::vector<Worker*> living;
        for (Worker& worker : workers_) {
            if (worker.is_alive()) living.push_back(&worker);
        }
        if (living.empty()) return;
        Worker& victim = *living[chance.below(living.size())];
        if (stage_.strikes(fault::cut_worker)) victim.cut_off();
        if (stage_.strikes(fault::killed_worker)) return victim.kill(max_orphan_life_ms);
        if (stage_.strikes(fault::signalled_worker)) victim.terminate();
    }

    // The journal is not synced, so any part of its end may be lost.
    void reboot() {
        server_.crash();
        local_worker_->kill(1);
        ++disk_.boot;
        disk_.entries.resize(stage_.chance.below(disk_.entries.size() + 1));
    }

    // The local worker is never forgotten, since it has a successor.
    [[nodiscard]] static bool is_remembered_in_vain(const core::Worker& worker) {
        return !worker.connected && !worker.record.is_local;
    }

    [[nodiscard]] bool is_over(const Users& users) const {
        const core::World* world = server_.world();
        return is_mending_ && world != nullptr && world->jobs.empty() &&
               world->allocations.empty() && users.are_answered() && site_.is_empty() &&
               !judge_.is_anything_running() && server_.is_at_rest() &&
               std::ranges::none_of(world->workers, [](const auto& entry) {
                   return is_remembered_in_vain(entry.second);
               });
    }

    [[nodiscard]] std::string describe_rest(const Users& users) const {
        const core::World* world = server_.world();
        if (world == nullptr) return "the server is down";
        std::string rest = format("at {} ms there are left", stage_.now_ms());
        for (const auto& [id, job] : world->jobs) rest += format(" job {},", id);
        for (const auto& [id, live] : world->allocations) {
            rest += format(" {} allocation {},", name_of(live.record.state), live.record.name);
        }
        for (const auto& [id, worker] : world->workers) {
            if (is_remembered_in_vain(worker)) rest += format(" absent worker {},", id);
        }
        if (!users.are_answered()) rest += " unanswered requests,";
        if (judge_.is_anything_running()) rest += " running tasks,";
        if (!server_.is_at_rest()) rest += " work for the server,";
        return rest + (site_.is_empty() ? " and nothing at the site" : " and jobs at the site");
    }

    Stage stage_;
    std::vector<EngineSetup> engines_;
    std::uint32_t local_cpus_;
    Judge judge_;
    Server server_;
    Site site_;
    LocalDisk disk_;
    std::deque<Worker> workers_;  // the dead too, since events may still refer to them
    Worker* local_worker_ = nullptr;
    bool is_mending_ = false;
};

}  // namespace

void run_seed(std::uint64_t seed, Store& store, Tally& tally, bool is_traced) {
    Run(seed, store, tally, is_traced).play();
}

}  // namespace drover::simulation
