// Engines coming and going, and what follows for the rest of the server.
#include "base/codec.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "core/allocations.hpp"
#include "core/engine_fit.hpp"
#include "model/engine_limits.hpp"
#include "server/server.hpp"

namespace drover::server {
namespace {

// A cluster's backlog must not fall on its login node by surprise.
void refuse_to_strand_jobs(const core::World& world, const std::string& name) {
    for (const auto& [other, engine] : world.engines) {
        if ((other == name) == engine.record.is_removed) return;
    }
    if (const std::size_t count = core::count_waiting_jobs(world);
        count > 0 && world.engines.contains(name)) {
        refuse("{} would then run on this machine; hold or cancel what waits, or give --force",
               count_of(count, "job"));
    }
}

}  // namespace

void Server::handle(PeerId id, EngineRequest request) {
    ledger_.answer_once(id, request.key, [&] {
        require_working_order();
        core::World& world = ledger_.world();
        const std::string name = request.setup.options.name;
        bool changed = true;
        if (request.action == EngineAction::add) {
            validate(request.setup);
            listen_on_network();
            core::add_engine(world, std::move(request.setup));
        } else if (request.action == EngineAction::remove) {
            if (!request.force && !settings_.get().local.cpus) refuse_to_strand_jobs(world, name);
            core::remove_engine(world, name);
        } else {
            changed = core::resume_engine(world, name);
        }
        log_line("engine {}: {}", name, name_of(request.action));
        configure_local_workers();
        configure_engines();
        return encode_message(Done{changed});
    });
}

void Server::configure_engines() {
    core::World& world = ledger_.world();
    const auto& sections = settings_.get().engines;
    for (auto& [name, engine] : world.engines) {
        const auto section = sections.find(name);
        core::set_default_task_memory(
            world, engine,
            section == sections.end() ? std::nullopt : section->second.default_task_memory_bytes);
    }
    try {
        if (!world.engines.empty()) listen_on_network();
    } catch (const Error&) {
        network_.refresh(settings_.get().network);  // which keeps the problem for `drover status`
    }
}

// With an engine, this machine is a login node.
WorkerSettings Server::own_worker_settings(const Machine& machine) {
    WorkerSettings settings = local_worker_settings(settings_.get(), machine);
    if (!settings_.get().local.cpus && core::has_engines(ledger_.world())) settings.offer.cpus = 0;
    return settings;
}

}  // namespace drover::server
