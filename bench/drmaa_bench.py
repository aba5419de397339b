"""Whether libdrmaa and the server stay flat while a program submits and polls for a long time."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rig import Figure, Instance, Rig, resident_bytes

BENCH = Path(__file__).resolve().parent
# Two rounds warm up, the third lets the queue grow as long as it likes, and two show what is left.
ROUND_JOBS = (10_000, 10_000, 160_000, 10_000, 10_000)
POLLS = 1_000_000
TEMPLATES = 100_000
TEMPLATE_STRING_BYTES = 32
PAGE_SLACK_BYTES = 64 * 1024


def prepare(prefix: Path) -> None:
    library = prefix / "lib" / "drover"
    subprocess.run(["cc", "-O2", "-pthread", "-o", prefix / "drmaa_load", BENCH / "drmaa_load.c",
                    f"-I{prefix}/include/drover", f"-L{library}", f"-Wl,-rpath,{library}",
                    "-ldrmaa"], check=True)
    shutil.copy(BENCH / "drmaa_polls.py", prefix)


class Load:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process

    def order(self, verb: str, count: int) -> int:
        """Returns the heap bytes in use afterwards."""
        assert self.process.stdin and self.process.stdout
        print(verb, count, file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())


@contextmanager
def load_on(drover: Instance) -> Iterator[Load]:
    with subprocess.Popen([drover.prefix / "drmaa_load"], env=drover.env, cwd=drover.work,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Load(process)


@dataclass
class Sample:
    """After one round, when all of its jobs have ended."""
    cpu_ticks_a_job: float  # of client, server and worker; unlike elapsed time, all their own
    client_bytes: int
    server_bytes: int
    descriptors: tuple[int, ...]


def cpu_ticks(pid: int) -> int:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) + int(fields[12])


def run_round(drover: Instance, load: Load, verb: str, jobs: int) -> Sample:
    status = drover.status()
    client, server = load.process.pid, status["server"]["pid"]
    pids = (client, server, status["workers"][0]["pid"])
    ticks_before = sum(map(cpu_ticks, pids))
    load.order(verb, jobs)
    drover("wait", "--all")  # it fails unless every job succeeded
    time.sleep(0.1)  # for the server to close the command's connection
    return Sample((sum(map(cpu_ticks, pids)) - ticks_before) / jobs,
                  resident_bytes(client), resident_bytes(server),
                  tuple(len(os.listdir(f"/proc/{pid}/fd")) for pid in (client, server)))


def many_jobs(rig: Rig, verb: str, how: str) -> Iterator[Figure]:
    with rig.drover() as drover, load_on(drover) as load:
        samples = [run_round(drover, load, verb, jobs) for jobs in ROUND_JOBS]
    first, last = samples[1], samples[-1]
    client = (last.client_bytes - first.client_bytes) / sum(ROUND_JOBS[2:])
    server = (last.server_bytes - first.server_bytes) / sum(ROUND_JOBS[2:])
    costs = [sample.cpu_ticks_a_job for sample in samples]
    slowing = sum(costs[-2:]) / sum(costs[:2])
    what = f"DRMAA, {sum(ROUND_JOBS):,} jobs, {how}"
    yield Figure(f"{what}: client growth, bytes a job", f"{client:.2f}", "under 1", client < 1)
    yield Figure(f"{what}: server growth, bytes a job", f"{server:.2f}", "under 10", server < 10)
    yield Figure(f"{what}: descriptors of client and server",
                 f"{first.descriptors}, then {last.descriptors}", "constant",
                 first.descriptors == last.descriptors)
    yield Figure(f"{what}: CPU time a job, last tenth against first", f"{slowing:.2f}",
                 "1, within 0.2", slowing <= 1.2)


def forgotten_templates(rig: Rig) -> Iterator[Figure]:
    with rig.drover() as drover, load_on(drover) as load:
        before = load.order("templates", 1)
        overhead = (load.order("templates", TEMPLATES) - before) / TEMPLATES - TEMPLATE_STRING_BYTES
    yield Figure("DRMAA, a template that is never deleted: bytes beyond its strings",
                 f"{overhead:.0f}", "at most 300", overhead <= 300)


def python_polls(rig: Rig) -> Iterator[Figure]:
    with rig.drover() as drover:
        drover.env["DRMAA_LIBRARY_PATH"] = str(rig.prefix / "lib" / "drover" / "libdrmaa.so.1")
        library, control = (
            int(drover.execute("/usr/bin/python3", rig.prefix / "drmaa_polls.py", POLLS, mode))
            for mode in ("library", "control"))
    yield Figure(f"DRMAA, {POLLS:,} polls from Python: growth, bytes", f"{library:,}",
                 f"the control's {control:,}, within 64 KiB", library <= control + PAGE_SLACK_BYTES)


def measure(rig: Rig) -> Iterator[Figure]:
    yield from forgotten_templates(rig)
    yield from many_jobs(rig, "submit", "never waiting")
    yield from many_jobs(rig, "reap", "waiting for each")
    yield from python_polls(rig)
