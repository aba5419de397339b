"""The same work on Drover and on HyperQueue, in turn. Only Drover syncs anything to disk."""

import json
import random
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from rig import SLOTS, Figure, Rig, seconds_taken, spread

TASKS = 5000
CHAIN_TASKS = 1000
GRAPH_PARENTS = 3
GRAPH_ROOTS = 10
SINGLE_JOBS = 20
LEAST_RATIO = 1.1
IDLE_S = 0.1  # HyperQueue leaves a gap between two runs of its scheduler, which this outlasts.


@dataclass
class Work:
    parents: list[list[int]]  # for each task, the positions of those that it waits for
    as_separate_jobs: bool = False
    repeats: int = 1
    from_connected_client: bool = False  # as HyperQueue's always is


def prepare(prefix: Path) -> None:
    subprocess.run(["/usr/bin/python3", "-m", "venv", prefix / "hyperqueue"], check=True)
    subprocess.run([prefix / "hyperqueue/bin/pip", "install", "--quiet", "hyperqueue"], check=True)
    for name in ("hyperqueue_run.py", "drmaa_singles.py"):
        shutil.copy(Path(__file__).with_name(name), prefix)


def hyperqueue_seconds(rig: Rig, work: Work) -> float:
    with tempfile.TemporaryDirectory(dir=rig.scratch) as home:
        output = subprocess.run(
            [rig.prefix / "hyperqueue/bin/python", rig.prefix / "hyperqueue_run.py"],
            input=json.dumps({**asdict(work), "slots": SLOTS, "idle_s": IDLE_S}),
            cwd=home, check=True, text=True,
            env={"PATH": "/usr/bin:/bin", "HOME": home, "TMPDIR": home, "TQDM_DISABLE": "1"},
            stdout=subprocess.PIPE).stdout
    return float(statistics.median(json.loads(output.splitlines()[-1])))


def drover_seconds(rig: Rig, work: Work) -> float:
    with rig.drover() as drover:
        drover("run", "--", "/bin/true")  # The worker has started once this has run.
        if work.from_connected_client:
            drover.env["DRMAA_LIBRARY_PATH"] = str(rig.prefix / "lib/drover/libdrmaa.so.1")
            return float(statistics.median(json.loads(drover.execute(
                "/usr/bin/python3", rig.prefix / "drmaa_singles.py", work.repeats, IDLE_S))))
        if len(work.parents) == 1:
            commands = [["run", "--", "/bin/true"]]
        elif work.as_separate_jobs or any(work.parents):
            drover.write_jobs("jobs", ({"command": ["/bin/true"], "name": f"j{at}",
                                        "after": [f"j{parent}" for parent in own]}
                                       for at, own in enumerate(work.parents)))
            commands = [["submit", "--jobs", "jobs"], ["wait", "--all"]]
        else:
            commands = [["submit", "--array", f"1-{len(work.parents)}", "--output", "/dev/null",
                         "--", "/bin/true"], ["wait", "--all"]]
        return statistics.median(seconds_taken(lambda: [drover(*words) for words in commands])
                                 for _ in range(work.repeats))


def measure(rig: Rig) -> Iterator[Figure]:
    chance = random.Random(1)
    for title, work in {
        f"An array of {TASKS:,} empty tasks": Work([[]] * TASKS),
        f"{TASKS:,} separate jobs": Work([[]] * TASKS, as_separate_jobs=True),
        f"A chain of {CHAIN_TASKS:,}": Work([[], *([at] for at in range(CHAIN_TASKS - 1))]),
        f"A random graph of {TASKS:,}": Work([
            chance.sample(range(at), GRAPH_PARENTS) if at >= GRAPH_ROOTS else []
            for at in range(TASKS)]),
        "One job on an idle server, from a connected client": Work([[]], True, SINGLE_JOBS, True),
        "One job on an idle server, with `drover run`": Work([[]], True, SINGLE_JOBS),
    }.items():
        rounds = [(drover_seconds(rig, work), hyperqueue_seconds(rig, work))
                  for _ in range(rig.rounds)]
        ratios = [theirs / ours for ours, theirs in rounds]
        ours_ms, theirs_ms = (1000 * statistics.median(times) for times in zip(*rounds))
        yield Figure(f"{title}: Drover's rate against HyperQueue's",
                     f"{spread(ratios)}: {ours_ms:,.1f} against {theirs_ms:,.1f} ms",
                     f"at least {LEAST_RATIO}", statistics.median(ratios) >= LEAST_RATIO)
