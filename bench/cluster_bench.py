"""Drover on a real Slurm against Slurm's own arrays, and the use of allocations in simulation."""

import importlib
import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from rig import Figure, Rig, seconds_taken

REPOSITORY = Path(__file__).resolve().parents[1]
TASKS = 5000
SLURM_TASKS = 1000  # its rate does not depend on the count, and 5,000 would take minutes
SEEDS = range(11, 21)

# With the test cluster's own scheduler settings, these are the fastest that are known for Slurm.
FAST_SLURM = """
PriorityType=priority/basic
MinJobAge=2
MaxArraySize=100000
MaxJobCount=100000
SlurmctldDebug=error
SlurmdDebug=error
"""


def prepare(prefix: Path) -> None:
    build = REPOSITORY / "build" / "release"
    subprocess.run(["cmake", "--build", build, "--target", "allocation_use"], check=True,
                   stdout=subprocess.DEVNULL)
    (prefix / "allocation_use").write_bytes((build / "bin" / "allocation_use").read_bytes())
    (prefix / "allocation_use").chmod(0o755)


def slurm_array_rate(drover: Any, site: Any) -> float:
    def submit_and_wait() -> None:
        drover.execute(["sbatch", f"--array=1-{SLURM_TASKS}", "-o", "/dev/null", "--wrap", "true"])
        while site.admin("squeue", "-h"):
            time.sleep(0.25)

    return SLURM_TASKS / seconds_taken(submit_and_wait)


def drover_on_slurm_rate(drover: Any) -> float:
    def add_submit_and_wait() -> None:
        drover("engine", "add", "slurm")
        job = drover.submit("--array", f"1-{TASKS}", "--output", "/dev/null", "--", "/bin/true")
        drover("wait", job)

    return TASKS / seconds_taken(add_submit_and_wait)


def measure_as_root(rig: Rig) -> Iterator[Figure]:
    what = f"{TASKS:,} empty tasks on Slurm, start-up included, against a Slurm array"
    if os.geteuid() != 0:
        yield Figure(what, "not measured: a test cluster needs root")
        return
    sys.path.append(str(REPOSITORY / "tests" / "e2e"))
    harness, clusters = map(importlib.import_module, ["harness", "clusters"])
    rig.scratch.chmod(0o755)
    with tempfile.TemporaryDirectory() as root:
        drover = harness.Drover(rig.prefix, Path(root), harness.ordinary_user())
        with redirect_stdout(io.StringIO()):  # the cluster's logs
            with clusters.SlurmCluster(drover, nodes=2, cpus=1, extra=FAST_SLURM,
                                       marked=False) as site:
                slurm_rate = slurm_array_rate(drover, site)
                rate = drover_on_slurm_rate(drover)
            drover.close()
    yield Figure(what, f"{rate / slurm_rate:.0f} ({rate:,.0f} against {slurm_rate:.0f} a second)",
                 "at least 20", rate >= 20 * slurm_rate)


def measure(rig: Rig) -> Iterator[Figure]:
    days = []
    for seed in SEEDS:
        held, used, failed = subprocess.run([rig.prefix / "allocation_use", str(seed)], check=True,
                                            stdout=subprocess.PIPE, text=True).stdout.split()
        assert failed == "0"
        days.append((float(used), float(held)))
    share = sum(used for used, _ in days) / sum(held for _, held in days)
    shares = [used / held for used, held in days]
    yield Figure(f"Core time used, of that held, over {len(days)} simulated days",
                 f"{share:.0%} (days from {min(shares):.0%} to {max(shares):.0%})", "at least 85%",
                 share >= 0.85)
