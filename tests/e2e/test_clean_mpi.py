"""However a real MPI job ends, its processes, shared memory and temporary files go with it."""

import os
import signal
from pathlib import Path

import pytest

from harness import is_alive
from leftovers import (existing, kill_all_of_drover, kill_shepherd, kill_together, kill_worker,
                       parent_of, shared_files_of, shepherd_of)
from mpi_programs import LIBRARIES, await_ranks, install_sleeper

CONFIG = 'kill_grace = "1s"\n[local]\ncpus = 3\n'
KILLS = {"shepherd": kill_shepherd, "worker": kill_worker, "drover": kill_all_of_drover}
VERDICTS = {
    "cancel": ("cancelled", None),
    "time_limit": ("failed", "time_limit"),
    "ctrl_c": ("cancelled", None),
    "mpirun": ("failed", "signal"),
    **{victim: ("failed", "worker_lost") for victim in KILLS},
}


def mpi_command(drover, sleepers, library):
    return [f"mpirun.{library}", "-np", "2", install_sleeper(drover, sleepers, library)]


def with_ancestors_below(ancestor, pids):
    found = []
    for pid in pids:
        while pid != ancestor and pid not in found:
            found.append(pid)
            pid = parent_of(pid)
    return found


def private_directories_of(pid):
    entries = Path(f"/proc/{pid}/environ").read_text().split("\0")
    return {Path(entry.partition("=")[2]) for entry in entries
            if entry.startswith(("TMPDIR=", "OMPI_MCA_btl_vader_backing_directory="))}


def test_outside_drover_a_killed_open_mpi_job_leaks(drover, sleepers):
    command = mpi_command(drover, sleepers, "openmpi")
    with drover.spawn(command, env={"OMPI_MCA_rmaps_base_oversubscribe": "1"}) as mpirun:
        ranks = await_ranks(drover)
        segments = shared_files_of(ranks[0]) | shared_files_of(ranks[1])
        kill_together([*ranks, mpirun.pid])
    leaked = existing(segments)
    for path in leaked:
        path.unlink()
    assert len(leaked) == 2
    assert list(drover.tmp.iterdir())


@pytest.mark.parametrize("ending", VERDICTS)
@pytest.mark.parametrize("isolation", ["plain", "sealed"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_nothing_remains(drover, sleepers, library, isolation, ending):
    drover.configure(CONFIG)
    options = ["--cpus", "2", "--no-rerun", "--isolation", isolation]
    if ending == "time_limit":
        options += ["--time", "8s"]
    with drover.start("run" if ending == "ctrl_c" else "submit", *options, "--",
                      *mpi_command(drover, sleepers, library)) as client:
        ranks = await_ranks(drover)
        paths = shared_files_of(ranks[0]) | private_directories_of(ranks[0])
        processes = with_ancestors_below(shepherd_of(drover, ranks[0]), ranks)
        if library == "openmpi":
            assert sum("vader_segment" in path.name for path in paths) == 2
            assert isolation == "sealed" or existing(paths) == list(paths)
        if ending == "ctrl_c":
            client.send_signal(signal.SIGINT)
        client.communicate()

    if ending == "cancel":
        drover("cancel", 1)
    elif ending == "mpirun":
        kill_together(processes)
    elif ending in KILLS:
        KILLS[ending](drover, ranks[0])
    job = drover.finish(1)

    assert (job["state"], job["cause"]) == VERDICTS[ending]
    assert not any(map(is_alive, processes))
    assert existing(paths) == []
    assert list(drover.tmp.iterdir()) == []
    assert job["notes"] == []


@pytest.mark.parametrize("cpus", [1, 3])
@pytest.mark.parametrize("library", LIBRARIES)
def test_mpirun_starts_a_rank_for_each_cpu(drover, library, cpus):
    drover.configure(CONFIG)
    result = drover("run", "--cpus", cpus, "--", f"mpirun.{library}", "echo", "rank")
    assert result.stdout.split() == ["rank"] * cpus


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_open_mpi_ranks_stay_on_the_cpus_of_their_job(drover):
    first = drover.shell("sleep 999", "--cpus", "1")
    drover.await_state(first, "running")
    job = drover.submit("--cpus", "1", "--output", "out", "--", "mpirun.openmpi",
                        "grep", "Cpus_allowed_list", "/proc/self/status")
    granted = drover.finish(job)["granted"]["cpu_ids"]
    assert [int(drover.read("out").split()[1])] == granted
