"""A million separate jobs with retention on: nothing may grow, and nothing may slow down.

DROVER_SOAK_JOBS sets another number. A machine's speed drifts by more than the target, so the last
tenth is timed in turns with the second tenth of another, young, Drover.
"""

import json
import os
import statistics
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rig import SLOTS, Figure, Instance, Rig, resident_bytes, seconds_taken

JOBS = int(os.environ.get("DROVER_SOAK_JOBS", "1000000"))
BATCH_JOBS = 500  # over before an idle shepherd would retire
BATCHES_PER_TENTH = max(JOBS // BATCH_JOBS // 10, 1)
TOLERANCE = 0.05
MAX_STATE_MB = 32
MB = 1_000_000

Samples = dict[str, list[float]]


def state_bytes(home: Path) -> int:
    total = 0
    for path in home.rglob("*"):
        with suppress(FileNotFoundError):
            total += path.lstat().st_size
    return total


class Soak:
    def __init__(self, drover: Instance) -> None:
        self.drover = drover
        (drover.home / "config.toml").write_text(f'retention = "2s"\n[local]\ncpus = {SLOTS}\n')
        line = json.dumps({"command": ["/bin/true"], "output": "/dev/null"})
        (drover.work / "jobs").write_text(f"{line}\n" * BATCH_JOBS)
        status = drover.status()
        self.server, self.worker = status["server"]["pid"], status["workers"][0]["pid"]
        self.batches = 0
        self.shepherds: set[int] = set()

    def run_batch(self, samples: Samples) -> None:
        self.batches += 1
        self.drover.env["BATCH"] = str(self.batches)  # an environment to store, and to purge
        samples["seconds"].append(seconds_taken(
            lambda: (self.drover("submit", "--jobs", "jobs"), self.drover("wait", "--all"))))
        samples["state"].append(state_bytes(self.drover.home))
        children = Path(f"/proc/{self.worker}/task/{self.worker}/children").read_text().split()
        self.shepherds.update(map(int, children))
        for role, pids in (("Server", [self.server]), ("Worker", [self.worker]),
                           ("Shepherd", map(int, children))):
            for pid in pids:
                with suppress(OSError, KeyError):  # a shepherd may be retiring
                    samples[f"{role} memory, MB"].append(resident_bytes(pid) / MB)
                    samples[f"{role} descriptors"].append(len(os.listdir(f"/proc/{pid}/fd")))

    def run_tenth(self) -> Samples:
        samples: Samples = defaultdict(list)
        for _ in range(BATCHES_PER_TENTH):
            self.run_batch(samples)
        return samples


def rate(samples: Samples) -> float:
    return BATCH_JOBS * len(samples["seconds"]) / sum(samples["seconds"])


def measure(rig: Rig) -> Iterator[Figure]:
    last: Samples = defaultdict(list)
    young_second: Samples = defaultdict(list)
    with rig.drover() as old_drover, rig.drover() as young_drover:
        old, young = Soak(old_drover), Soak(young_drover)
        young.run_tenth()
        tenths = [old.run_tenth() for _ in range(9)]
        for _ in range(BATCHES_PER_TENTH):
            old.run_batch(last)
            young.run_batch(young_second)
    second = tenths[1]
    jobs = old.batches * BATCH_JOBS
    for what in sorted(second.keys() - {"seconds", "state"}):
        # A heap rests now at its peak and now well below it, so a median would jump between them.
        early, late = (statistics.quantiles(tenth[what], n=10)[-1] for tenth in (second, last))
        yield Figure(f"{what}, 90th percentile: second and last tenth of {jobs:,} jobs",
                     f"{early:.4g}, {late:.4g}", "at most 5% more", late <= early * (1 + TOLERANCE))
    yield Figure("Shepherds that ran them", str(len(old.shepherds)))
    yield Figure("Jobs a second: second and last tenth", f"{rate(second):,.0f}, {rate(last):,.0f}")
    ratio = rate(last) / rate(young_second)
    yield Figure("The last tenth's rate, against a second tenth run in turns with it",
                 f"{ratio:.3f}", "at least 0.95", ratio >= 1 - TOLERANCE)
    peaks = [max(tenth["state"]) / MB for tenth in (*tenths, last)]
    yield Figure("The state directory's peak in each tenth, logs included, MB",
                 ", ".join(f"{peak:.1f}" for peak in peaks), f"under {MAX_STATE_MB}",
                 max(peaks) < MAX_STATE_MB)
