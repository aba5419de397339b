"""The server with a million jobs, and with a thousand workers that start no process.

DROVER_BENCH_JOBS sets another number of jobs.
"""

import json
import os
import resource
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rig import Figure, Instance, Rig, build_program, resident_bytes, seconds_taken, spread

JOBS = int(os.environ.get("DROVER_BENCH_JOBS", "1000000"))
FILES = 10
WORKERS = 1000
WORKER_SLOTS = 128
FLOOR_TASKS = 10_000
QUERIES = 200
LEAST_RATIO = 10
MAX_BYTES_A_JOB = 259


def prepare(prefix: Path) -> None:
    build_program("worker_swarm", prefix)


def run_nothing_locally(drover: Instance) -> None:
    (drover.home / "config.toml").write_text("[local]\ncpus = 0\n")


def write_jobs(drover: Instance) -> list[str]:
    """Each job has its own name and arguments, and they take turns among three requests."""
    names = [f"jobs{part}" for part in range(FILES)]
    for part, name in enumerate(names):
        (drover.work / name).write_text("".join(
            json.dumps({"name": f"sample{number}", "command": ["./align", f"in/{number}.fq"],
                        "mem": f"{100 * (1 + number % 3)}M"}) + "\n"
            for number in range(part, JOBS, FILES)))
    return names


@contextmanager
def swarm(rig: Rig, drover: Instance) -> Iterator[None]:
    command = [str(word) for word in (rig.prefix / "worker_swarm", drover.home, WORKERS,
                                      WORKER_SLOTS)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as workers:
        try:
            assert workers.stdout and workers.stdout.readline() == f"{WORKERS} joined\n"
            yield
        finally:
            workers.kill()


def swarm_rate(rig: Rig, drover: Instance, submissions: list[list[str]]) -> float:
    """From the first submission until every result is on disk."""
    def submit_and_wait() -> None:
        for submission in submissions:
            drover("submit", *submission)
        assert json.loads(drover("wait", "--all", "--json"))["tasks"]["succeeded"] == JOBS

    with swarm(rig, drover):
        return JOBS / seconds_taken(submit_and_wait)


def against_floor(rig: Rig, drover: Instance, what: str, submissions: list[list[str]]) -> Figure:
    floors = [rig.floor_rate(FLOOR_TASKS)]
    rate = swarm_rate(rig, drover, submissions)
    floors.append(rig.floor_rate(FLOOR_TASKS))
    ratio = rate / statistics.mean(floors)
    return Figure(f"{what} on {WORKERS:,} simulated workers, against the floor",
                  f"{ratio:.1f} ({rate:,.0f} a second)", f"at least {LEAST_RATIO}",
                  ratio >= LEAST_RATIO)


def queries(full: Instance, empty: Instance) -> Iterator[Figure]:
    times: dict[tuple[str, Instance], list[float]] = {}
    for turn in range(QUERIES):
        # Among the queued, which are the second million.
        jobs = {full: str(JOBS + 1 + turn * (JOBS // QUERIES)),
                empty: empty("submit", "--", "true").strip()}
        for drover, job in jobs.items():
            for command in (["status"], ["show", job], ["cancel", job]):
                times.setdefault((command[0], drover), []).append(
                    seconds_taken(lambda: drover(*command, stderr=subprocess.DEVNULL)))
    for name in ("status", "show", "cancel"):
        ratio = statistics.median(times[name, full]) / statistics.median(times[name, empty])
        yield Figure(f"`drover {name}` with {JOBS:,} queued and as many finished, against none",
                     f"{ratio:.2f}", "at most 2", ratio <= 2)


def restarts(rig: Rig, drover: Instance) -> Figure:
    ratios = []
    for _ in range(rig.rounds):
        drover("server", "stop")
        ratios.append(seconds_taken(drover.status) * rig.floor_rate(FLOOR_TASKS) / FLOOR_TASKS)
    return Figure(f"A restart with them, against the floor's time for {FLOOR_TASKS:,} tasks",
                  spread(ratios), "under 1", statistics.median(ratios) < 1)


def measure(rig: Rig) -> Iterator[Figure]:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with rig.drover() as drover:
        run_nothing_locally(drover)
        yield against_floor(rig, drover, f"An array of {JOBS:,} tasks",
                            [["--array", f"1-{JOBS}", "--", "true"]])
    with rig.drover() as drover, rig.drover() as empty:
        run_nothing_locally(drover)
        run_nothing_locally(empty)
        submissions = [["--jobs", name] for name in write_jobs(drover)]
        yield against_floor(rig, drover, f"{JOBS:,} separate jobs", submissions)
        drover("server", "stop")
        for submission in submissions:
            drover("submit", *submission)
        each_bytes = (resident_bytes(drover.server_pid())
                      - resident_bytes(empty.server_pid())) / JOBS
        yield Figure(f"Server memory for each of {JOBS:,} queued jobs, bytes", f"{each_bytes:.0f}",
                     f"at most {MAX_BYTES_A_JOB}", round(each_bytes) <= MAX_BYTES_A_JOB)
        yield from queries(drover, empty)
        yield restarts(rig, drover)
