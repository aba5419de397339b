"""What a huge array and an idle server cost."""

import statistics
import time
from collections.abc import Iterator

from rig import Figure, Rig, resident_bytes, seconds_taken, wake_ups

IDLE_S = 10
MB = 1_000_000


def array_submission(rig: Rig) -> Iterator[Figure]:
    sizes = (10, 10_000_000)
    times: dict[int, list[float]] = {size: [] for size in sizes}
    memory: dict[int, int] = {}
    with rig.drover() as small, rig.drover() as huge:
        for _ in range(20 * rig.rounds):
            for size, drover in zip(sizes, (small, huge)):
                times[size].append(seconds_taken(
                    lambda: drover("submit", "--hold", "--array", f"1-{size}", "--", "true")))
        for size, drover in zip(sizes, (small, huge)):
            memory[size] = resident_bytes(drover.server_pid())
    time_ratio = statistics.median(times[sizes[1]]) / statistics.median(times[sizes[0]])
    memory_ratio = memory[sizes[1]] / memory[sizes[0]]
    what = "Submitting arrays of 10 million tasks, against arrays of 10"
    yield Figure(f"{what}: time", f"{time_ratio:.2f}", "1, within 0.1", time_ratio <= 1.1)
    yield Figure(f"{what}: server memory", f"{memory_ratio:.2f}", "1, within 0.1",
                 memory_ratio <= 1.1)


def idleness(rig: Rig) -> Iterator[Figure]:
    with rig.drover() as drover:
        drover("submit", "--array", "1-20000", "--output", "/dev/null", "--", "true")
        drover("wait", "--all")
        status = drover.status()
        pids = [status["server"]["pid"], status["workers"][0]["pid"]]
        time.sleep(2)
        before = [wake_ups(pid) for pid in pids]
        time.sleep(IDLE_S)
        server_woke, worker_woke = (wake_ups(pid) - count for pid, count in zip(pids, before))
        server_mb = resident_bytes(pids[0]) / MB
    yield Figure("Idle server after 20,000 tasks, resident MB", f"{server_mb:.1f}", "under 20",
                 server_mb < 20)
    yield Figure(f"Wake-ups in {IDLE_S} idle seconds: server, worker",
                 f"{server_woke}, {worker_woke}", "none", server_woke == worker_woke == 0)


def measure(rig: Rig) -> Iterator[Figure]:
    yield from array_submission(rig)
    yield from idleness(rig)
