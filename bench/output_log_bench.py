"""Tasks that each print a line to an output log: their rate, and the time to read one back."""

import json
import statistics
from collections.abc import Iterator

from rig import Figure, Rig, seconds_taken, spread

TASKS = 20_000
LEAST_RATIO = 0.7
PROGRAM = "/bin/echo"


def run_array(rig: Rig) -> tuple[float, float]:
    """Tasks a second, and the milliseconds that `logs` then takes for one of them."""
    with rig.drover() as drover:
        answers = []

        def submit_and_wait() -> None:
            drover("submit", "--array", f"1-{TASKS}", "--output-log", "logs", "--",
                   PROGRAM, "{index}")
            answers.append(json.loads(drover("wait", "--all", "--json")))

        elapsed_s = seconds_taken(submit_and_wait)
        assert answers[0]["tasks"]["succeeded"] == TASKS, answers
        assert drover("logs", 1).split() == [str(index) for index in range(1, TASKS + 1)]
        return TASKS / elapsed_s, 1000 * seconds_taken(lambda: drover("logs", f"1.{TASKS // 2}"))


def measure(rig: Rig) -> Iterator[Figure]:
    ratios, like_ratios, reads_ms = [], [], []
    for _ in range(rig.rounds):
        floor = rig.floor_rate(TASKS)
        rate, read_ms = run_array(rig)
        ratios.append(rate / floor)
        like_ratios.append(rate / rig.floor_rate(TASKS, (PROGRAM, "1")))
        reads_ms.append(read_ms)
    yield Figure(f"Array of {TASKS:,} tasks that each print a line to `--output-log`, against the "
                 "floor", spread(ratios), f"at least {LEAST_RATIO}",
                 statistics.median(ratios) >= LEAST_RATIO)
    yield Figure("The same, against a floor that runs the same program", spread(like_ratios))
    yield Figure("`drover logs` for one of those tasks, ms", spread(reads_ms, 1))
