"""The tests' real Slurm and Grid Engine, each on SLOTS slots, for benchmarks that run as root.

Each comes with a Drover of the tests' harness, which runs commands on the login node as an
ordinary user.
"""

import functools
import importlib
import io
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from rig import SLOTS, seconds_taken

TESTS = Path(__file__).resolve().parents[1] / "tests" / "e2e"
SLURM_CONTROLLER = Path("/usr/sbin/slurmctld")
GRID_ENGINE_MASTER = Path("/usr/lib/gridengine/sge_qmaster")
SLURM_TASKS = 500  # its rate does not depend on the count
DRAIN_TIMEOUT_S = 300

# With the test cluster's own scheduler settings, these are the fastest that are known for Slurm.
FAST_SLURM = """
PriorityType=priority/basic
MinJobAge=2
MaxArraySize=100000
MaxJobCount=100000
SlurmctldDebug=error
SlurmdDebug=error
"""


def obstacle(needed: Path) -> str | None:
    """What a row says instead of a figure, if a cluster that needs this file cannot run."""
    if not needed.exists():
        return f"not measured: {needed.name} is not installed"
    return None if os.geteuid() == 0 else "not measured: a test cluster needs root"


@contextmanager
def cluster(prefix: Path, kind: str, **options: object) -> Iterator[Any]:
    if str(TESTS) not in sys.path:
        sys.path.append(str(TESTS))
    harness, clusters = map(importlib.import_module, ["harness", "clusters"])
    prefix.parent.chmod(0o755)
    with tempfile.TemporaryDirectory() as root, redirect_stdout(io.StringIO()):  # their logs
        drover = harness.Drover(prefix, Path(root), harness.ordinary_user())
        try:
            with getattr(clusters, kind)(drover, **options) as site:
                yield site
        finally:
            drover.close()


@contextmanager
def slurm(prefix: Path) -> Iterator[Any]:
    with cluster(prefix, "SlurmCluster", nodes=SLOTS, cpus=1, extra=FAST_SLURM,
                 marked=False) as site:
        yield site


@contextmanager
def grid_engine(prefix: Path) -> Iterator[Any]:
    with cluster(prefix, "GridEngineCluster", nodes=1, slots=SLOTS) as site:
        yield site


def await_empty(listing: Callable[[], object]) -> None:
    """Asks seldom, so as to take little of the site's CPU time."""
    deadline = time.monotonic() + DRAIN_TIMEOUT_S
    while jobs := listing():
        assert time.monotonic() < deadline, jobs
        time.sleep(0.25)


@functools.cache
def slurm_array_rate(prefix: Path) -> float:
    """Empty tasks a second. It is measured once, however many benchmarks ask."""
    with slurm(prefix) as site:
        def submit_and_wait() -> None:
            site.drover.execute(["sbatch", f"--array=1-{SLURM_TASKS}", "-o", "/dev/null",
                                 "--wrap", "true"])
            await_empty(lambda: site.admin("squeue", "-h"))

        return SLURM_TASKS / seconds_taken(submit_and_wait)
