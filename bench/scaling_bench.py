"""At ten times the usual size, time and memory must grow no more than in proportion."""

import json
import statistics
from collections.abc import Callable, Iterator

from rig import Figure, Instance, Rig, seconds_taken, status_number

FACTOR = 10
MAX_RATIO = 15  # a B-tree's depth and the caches add a little; a quadratic cost would give 100

Keys = dict[str, object]


def jobs_file(drover: Instance, jobs: list[Keys]) -> list[str]:
    (drover.work / "f").write_text("".join(
        json.dumps({"command": ["true"], "output": "/dev/null", **keys}) + "\n" for keys in jobs))
    return ["submit --jobs f"]


def held_jobs(drover: Instance, size: int) -> list[str]:
    return jobs_file(drover, [{"hold": True}] * size) + ["list --json", "cancel --all"]


def chain(drover: Instance, size: int) -> list[str]:
    links: list[Keys] = [{"name": f"j{n}", "after": f"j{n - 1}"} for n in range(1, size)]
    return jobs_file(drover, [{"name": "j0", "hold": True}, *links]) + ["cancel 1"]


def fan_in(drover: Instance, size: int) -> list[str]:
    parents: list[Keys] = [{"name": f"j{n}"} for n in range(size)]
    child: Keys = {"after": [parent["name"] for parent in parents]}
    return jobs_file(drover, [*parents, child]) + ["wait --all"]


def many_shapes(drover: Instance, size: int) -> list[str]:
    return jobs_file(drover, [{"time": f"{100 + n}s"} for n in range(size)]) + ["wait --all"]


def scattered_array(drover: Instance, size: int) -> list[str]:
    return jobs_file(drover, [{"array": list(range(0, 3 * size, 3))}]) + ["wait --all"]


def lines(drover: Instance, size: int) -> list[str]:
    (drover.work / "f").write_text("".join(f"/data/sample-{n}.fastq\n" for n in range(size)))
    return ["submit --hold --each-line f -- true", f"show 1.{size}"]


def script(drover: Instance, size: int) -> list[str]:
    (drover.work / "f").write_text("#!/bin/sh\nexit\n" + ("#" * 99 + "\n") * (size // 100))
    return ["run --script f"]


CASES: list[tuple[str, int, Callable[[Instance, int], list[str]]]] = [
    ("jobs submitted, listed and cancelled", 10_000, held_jobs),
    ("jobs in a chain that fails", 10_000, chain),
    ("jobs run, and one that depends on them all", 2_000, fan_in),
    ("jobs run, each with another request", 2_000, many_shapes),
    ("scattered indexes of an array run", 5_000, scattered_array),
    ("lines", 200_000, lines),
    ("bytes of script", 4_000_000, script),
]


def cost(rig: Rig, size: int, prepare: Callable[[Instance, int], list[str]]) -> tuple[float, int]:
    """Seconds, and the server's peak memory."""
    with rig.drover() as drover:
        commands = prepare(drover, size)
        seconds = seconds_taken(lambda: [drover(*command.split()) for command in commands])
        return seconds, status_number(drover.server_pid(), "VmHWM")


def measure(rig: Rig) -> Iterator[Figure]:
    for what, size, prepare in CASES:
        pairs = [(cost(rig, size, prepare), cost(rig, FACTOR * size, prepare))
                 for _ in range(rig.rounds)]
        time, memory = (statistics.median(large[part] / small[part] for small, large in pairs)
                        for part in (0, 1))
        yield Figure(f"{FACTOR * size:,} {what}, against a tenth of that: time, server memory",
                     f"{time:.1f}, {memory:.1f}", f"under {MAX_RATIO}",
                     max(time, memory) < MAX_RATIO)
