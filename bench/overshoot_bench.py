"""How far past --mem a task gets before sampling ends it, when it grows as fast as it can."""

import json
from collections.abc import Iterator

from rig import Figure, Rig, spread

MIB = 1 << 20
LIMITS_MIB = [50, 1000, 4000]
# The pause lets sampling slow to its resting rate first. The kernel then counts the true peak.
GROW = "import time; time.sleep({pause_s}); block = b'x' * ({size_mib} << 20); time.sleep(9)"


def measure(rig: Rig) -> Iterator[Figure]:
    with rig.drover() as drover:
        for limit_mib in LIMITS_MIB:
            overshoots_mib = []
            for round_number in range(rig.rounds):
                program = GROW.format(pause_s=2 + round_number / 7, size_mib=limit_mib + 1000)
                job = drover("submit", "--mem", f"{limit_mib}M", "--",
                             "/usr/bin/python3", "-c", program).strip()
                drover.execute("sh", "-c", f"! drover wait {job} >/dev/null 2>&1")
                shown = json.loads(drover("show", "--json", job))
                assert shown["cause"] == "out_of_memory", shown
                overshoots_mib.append(shown["used"]["peak_memory_bytes"] / MIB - limit_mib)
            yield Figure(f"Peak over --mem {limit_mib}M, MiB", spread(overshoots_mib, 0))
