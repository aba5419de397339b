"""What the compatible commands cost: qsub against `drover submit`, and a long listing."""

import json
import statistics
import subprocess
import threading
from collections.abc import Iterator

from rig import Figure, Instance, Rig, resident_bytes, seconds_taken, spread

SUBMISSIONS = 100
FEW_JOBS = 10_000
MANY_JOBS = 100_000
MIB = 2**20
SUBMIT_LINES = {"sge": ["qsub", "-h", "-cwd", "-l", "h_vmem=1G,h_rt=1::"],
                "torque": ["qsub", "-h", "-l", "mem=1gb,walltime=1:00:00"],
                "pbs": ["qsub", "-h", "-l", "select=1:mem=1gb,walltime=1:00:00"],
                "slurm": ["sbatch", "-H", "--mem=1G", "--time=60"]}
# Torque's qstat is the same program as PBS's.
LISTERS = {"sge": "qstat", "pbs": "qstat", "slurm": "squeue"}


def command(drover: Instance, dialect: str, name: str) -> str:
    return str(drover.prefix / "libexec" / "drover" / dialect / name)


def submission_ratios(rig: Rig, dialect: str) -> list[float]:
    ratios = []
    with rig.drover() as drover:
        (drover.work / "job.sh").write_text("#!/bin/sh\ntrue\n")
        name, *options = SUBMIT_LINES[dialect]
        qsub = command(drover, dialect, name)
        for _ in range(rig.rounds):
            native_s, qsub_s = [], []
            for _ in range(SUBMISSIONS):
                native_s.append(seconds_taken(lambda: drover(
                    "submit", "--hold", "--mem", "1G", "--time", "1h", "--script", "job.sh")))
                qsub_s.append(seconds_taken(lambda: drover.execute(qsub, *options, "job.sh")))
            ratios.append(statistics.median(qsub_s) / statistics.median(native_s))
    return ratios


def add_held_jobs(drover: Instance, count: int) -> None:
    line = json.dumps({"command": ["/bin/true"], "hold": True})
    (drover.work / "jobs.jsonl").write_text(f"{line}\n" * count)
    drover("submit", "--jobs", "jobs.jsonl")


def listing_peak_bytes(drover: Instance, dialect: str, jobs: int) -> int:
    """Reads a whole listing, and samples qstat's memory as it comes."""
    peak_bytes = lines = 0
    with subprocess.Popen([command(drover, dialect, LISTERS[dialect])], env=drover.env,
                          stdout=subprocess.PIPE) as qstat:
        assert qstat.stdout
        while block := qstat.stdout.read(1 << 16):
            lines += block.count(b"\n")
            try:
                peak_bytes = max(peak_bytes, resident_bytes(qstat.pid))
            except KeyError:  # it has ended
                continue
    assert qstat.returncode == 0 and lines > jobs, (qstat.returncode, lines)
    return peak_bytes


def run_times_ms(drover: Instance, listing: threading.Thread) -> list[float]:
    """Of empty jobs, one after another for as long as the listing takes."""
    listing.start()
    times_ms: list[float] = []
    while listing.is_alive() or not times_ms:
        times_ms.append(1000 * seconds_taken(lambda: drover("run", "--", "/bin/true")))
    return times_ms


def listing_figures(rig: Rig, dialect: str) -> Iterator[Figure]:
    with rig.drover() as drover:
        add_held_jobs(drover, FEW_JOBS)
        few_bytes = listing_peak_bytes(drover, dialect, FEW_JOBS)
        add_held_jobs(drover, MANY_JOBS - FEW_JOBS)
        many_bytes = listing_peak_bytes(drover, dialect, MANY_JOBS)
        listings_s, slowest_ms = [], []
        for _ in range(rig.rounds):
            listings_s.append(seconds_taken(lambda: listing_peak_bytes(drover, dialect, MANY_JOBS)))
            listing = threading.Thread(target=listing_peak_bytes, args=(drover, dialect, MANY_JOBS))
            slowest_ms.append(max(run_times_ms(drover, listing)))
    shares = [run_ms / 1000 / whole_s for run_ms, whole_s in zip(slowest_ms, listings_s)]
    yield Figure(f"`{LISTERS[dialect]}` ({dialect}) of {MANY_JOBS:,} jobs, s", spread(listings_s))
    yield Figure(f"Its memory ({many_bytes / MIB:.1f} MiB), against that for {FEW_JOBS:,} jobs",
                 f"{many_bytes / few_bytes:.2f}", "at most 1.2", many_bytes <= 1.2 * few_bytes)
    yield Figure("The slowest `drover run -- /bin/true` meanwhile, ms", spread(slowest_ms, 0))
    yield Figure("That run against the whole listing", spread(shares), "at most 0.2",
                 statistics.median(shares) <= 0.2)


def measure(rig: Rig) -> Iterator[Figure]:
    for dialect, (name, *_) in SUBMIT_LINES.items():
        ratios = submission_ratios(rig, dialect)
        yield Figure(f"`{name}` ({dialect}) against `drover submit`", spread(ratios), "at most 1.2",
                     statistics.median(ratios) <= 1.2)
    for dialect in LISTERS:
        yield from listing_figures(rig, dialect)
