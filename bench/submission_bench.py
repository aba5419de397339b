"""How fast DRMAA submissions are acknowledged: against Grid Engine, and on a slow disk.

The jobs are held, so that running them takes neither CPU time nor syncs.
"""

import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sites
from rig import Figure, Rig, spread

BENCH = Path(__file__).resolve().parent
GRID_ENGINE_LIBRARY = Path("/usr/lib/gridengine-drmaa/lib/libdrmaa.so.1.0")
JOBS = 2000  # in each round, against Grid Engine
SYNC_MS = 2
THREADS = 16
SLOW_JOBS_A_THREAD = 500
SYNC_SLACK = 0.1  # the store's checkpoints sync too


def prepare(prefix: Path) -> None:
    libraries = {"drover": prefix / "lib/drover/libdrmaa.so.1", "grid_engine": GRID_ENGINE_LIBRARY}
    for name, library in libraries.items():
        if library.exists():
            subprocess.run(["cc", "-O2", "-pthread", "-o", prefix / f"submit_to_{name}",
                            BENCH / "drmaa_submit.c", f"-I{prefix}/include/drover", library,
                            f"-Wl,-rpath,{library.parent}"], check=True)
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", f"-DSYNC_MS={SYNC_MS}", "-o",
                    prefix / "slow_sync.so", BENCH / "slow_sync.c"], check=True)


def rates_in_turn(rig: Rig, site: Any) -> tuple[float, float]:
    """Drover's and Grid Engine's. Each is left with an empty queue."""
    drover = site.drover
    drover("server", "start")
    ours = drover.execute([rig.prefix / "submit_to_drover", 1, JOBS])
    assert len(drover.json("list", "--state", "held")) == JOBS
    drover("cancel", "--all")
    theirs = drover.execute([rig.prefix / "submit_to_grid_engine", 1, JOBS])
    assert len(site.jobs()) == JOBS
    site.admin("qdel", "-u", drover.user.pw_name)
    sites.await_empty(site.jobs)
    return float(ours.stdout), float(theirs.stdout)


def measure_as_root(rig: Rig) -> Iterator[Figure]:
    what = f"{JOBS:,} held DRMAA submissions from one thread, against Grid Engine's"
    if obstacle := sites.obstacle(sites.GRID_ENGINE_MASTER) or sites.obstacle(GRID_ENGINE_LIBRARY):
        yield Figure(what, obstacle)
        return
    with sites.grid_engine(rig.prefix) as site:
        rounds = [rates_in_turn(rig, site) for _ in range(rig.rounds)]
    ratios = [ours / theirs for ours, theirs in rounds]
    ours, theirs = map(statistics.median, zip(*rounds))
    yield Figure(what, f"{spread(ratios)}: {ours:,.0f} against {theirs:,.0f} a second",
                 "at least 2", statistics.median(ratios) >= 2)


def on_slow_disk(rig: Rig, threads: int) -> tuple[float, float]:
    """Submissions a second, and the syncs of all of Drover's processes for each."""
    with rig.drover() as drover:
        drover("server", "stop", "--all")
        tally = drover.work / "syncs"
        tally.touch()
        drover.env.update(LD_PRELOAD=str(rig.prefix / "slow_sync.so"), SYNC_TALLY=str(tally))
        drover("server", "start")
        syncs_before = tally.stat().st_size
        rate = float(drover.execute(rig.prefix / "submit_to_drover", threads, SLOW_JOBS_A_THREAD))
        return rate, (tally.stat().st_size - syncs_before) / (threads * SLOW_JOBS_A_THREAD)


def measure(rig: Rig) -> Iterator[Figure]:
    rounds = [(*on_slow_disk(rig, 1), on_slow_disk(rig, THREADS)[0]) for _ in range(rig.rounds)]
    what = f"DRMAA with each sync slowed to {SYNC_MS} ms"
    syncs = [syncs for _, syncs, _ in rounds]
    yield Figure(f"{what}, one thread: syncs a submission", spread(syncs),
                 f"1 to {1 + SYNC_SLACK}", 1 <= statistics.median(syncs) <= 1 + SYNC_SLACK)
    ratios = [many / one for one, _, many in rounds]
    one, _, many = map(statistics.median, zip(*rounds))
    yield Figure(f"{what}, {THREADS} threads against one",
                 f"{spread(ratios, 1)}: {many:,.0f} against {one:,.0f} a second", "at least 6",
                 statistics.median(ratios) >= 6)
