"""What limits, pinning and sealing cost an empty task.

The differences are smaller than a virtual machine drifts in a minute, so short arrays take turns.
"""

import statistics
from collections.abc import Iterator

from rig import Figure, Rig, seconds_taken, spread

TASKS = 3000
TURNS_PER_ROUND = 4
LIMITS = ["--cpus", "1", "--mem", "100M", "--time", "1h"]
BARE = "bare"
OPTIONS: dict[str, list[str]] = {
    BARE: [],
    "with `--cpus`, `--mem` and `--time`": LIMITS,
    "with those and sealed": [*LIMITS, "--isolation", "sealed"],
}


def measure(rig: Rig) -> Iterator[Figure]:
    times_s: dict[str, list[float]] = {name: [] for name in OPTIONS}
    with rig.drover() as drover:
        for _ in range(rig.rounds * TURNS_PER_ROUND):
            for name, options in OPTIONS.items():
                times_s[name].append(seconds_taken(lambda: drover("wait", drover(
                    "submit", "--array", f"1-{TASKS}", "--output", "/dev/null", *options,
                    "--", "/bin/true"))))
    for name in OPTIONS:
        if name != BARE:
            ratios = [bare / other for bare, other in zip(times_s[BARE], times_s[name])]
            yield Figure(f"Rate of empty tasks {name}, against none", spread(ratios),
                         "at least 0.9", statistics.median(ratios) >= 0.9)
