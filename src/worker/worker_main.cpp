#include "worker/worker_main.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>

#include "base/clock.hpp"
#include "base/daemon.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
#include "config/ownership.hpp"
#include "model/units.hpp"
#include "shepherd/cgroup.hpp"
#include "shepherd/seal.hpp"
#include "worker/worker.hpp"

namespace drover::worker {
namespace {

// The holder of the role may be dying or leaving.
constexpr DurationMs max_role_wait_ms = 1000;
constexpr DurationMs role_retry_ms = 20;

std::optional<Ownership> await_role(const StateDirectory& directory, const std::string& role) {
    const DurationMs deadline_ms = steady_clock_ms() + max_role_wait_ms;
    for (;;) {
        auto ownership = Ownership::acquire(directory, role);
        if (ownership || steady_clock_ms() >= deadline_ms) return ownership;
        sleep_ms(role_retry_ms);
    }
}

void prepare_worker_process() {
    ::prctl(PR_SET_NAME, "drover-worker");
    if (::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) fail_system("cannot become a subreaper");
    ::signal(SIGCHLD, SIG_DFL);
    ::signal(SIGXFSZ, SIG_IGN);
    // Each shepherd takes a descriptor.
    if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        ::setrlimit(RLIMIT_NOFILE, &files);
    }
}

void work(const StateDirectory& directory, const std::string& role) {
    Discovery discovery = discover(own_vantage());
    Machine& machine = discovery.machine;
    std::optional<std::string> cgroup;
    if (const std::string& own = discovery.cgroup_limits.unified_directory; !own.empty()) {
        cgroup = shepherd::claim_delegated_cgroup(own, "/proc");
    }
    machine.memory_enforcement = cgroup ? "cgroup" : "sampling";
    machine.sealing_obstacle = shepherd::find_sealing_obstacle();
    if (!shepherd::new_marker()) {
        machine.remarks.emplace_back(
            "The hard limit on file locks (ulimit -Hx) is too low to mark processes, so a task's "
            "would survive the death of both its shepherd and the worker.");
    }
    log_line("started: CPUs {}, memory {} (enforced by {}), GPUs {}", machine.hardware.cpus,
             format_size(machine.hardware.memory_bytes), machine.memory_enforcement,
             discovery.gpus.ids.size());
    Worker(directory, role, std::move(discovery), cgroup.value_or("")).run();
}

}  // namespace
}  // namespace drover::worker

namespace drover {

int run_worker(const StateDirectory& directory) {
    DaemonStartup startup;
    try {
        log_to_file(directory.file("worker.log"));
        worker::prepare_worker_process();
        const std::string role = local_worker_role();
        auto ownership = worker::await_role(directory, role);
        startup.report_ready();
        if (!ownership) return 0;
        worker::work(directory, role);
        ownership->release();
        return 0;
    } catch (const std::exception& failure) {
        log_line("the worker failed: {}", failure.what());
        startup.report_failure(failure);
        return 1;
    }
}

}  // namespace drover
