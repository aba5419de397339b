"""How fast empty tasks run, from submission to the last durable result, against the spawn floor."""

import json
import statistics
from collections.abc import Iterator

from rig import SLOTS, Figure, Rig, seconds_taken, spread

TASKS = 20_000
ARRAY = ["--array", f"1-{TASKS}", "--output", "/dev/null"]
COMMAND = ["--", "/bin/true"]
WORK = {
    "array": [*ARRAY, *COMMAND],
    "jobs": ["--jobs", "jobs.jsonl"],
}


def drover_rate(rig: Rig, submission: list[str]) -> float:
    with rig.drover() as drover:
        line = json.dumps({"command": ["/bin/true"], "output": "/dev/null"})
        (drover.work / "jobs.jsonl").write_text(f"{line}\n" * TASKS)
        answers = []

        def submit_and_wait() -> None:
            drover("submit", *submission)
            answers.append(json.loads(drover("wait", "--all", "--json")))

        elapsed_s = seconds_taken(submit_and_wait)
        assert answers[0]["tasks"]["succeeded"] == TASKS, answers
        return TASKS / elapsed_s


def measure(rig: Rig) -> Iterator[Figure]:
    rates: dict[str, list[float]] = {name: [] for name in ["floor", *WORK]}
    for _ in range(rig.rounds):
        rates["floor"].append(rig.floor_rate(TASKS))
        for name, submission in WORK.items():
            rates[name].append(drover_rate(rig, submission))

    def ratio(what: str, name: str, base: str, least: float) -> Figure:
        ratios = [rate / other for rate, other in zip(rates[name], rates[base])]
        return Figure(what, spread(ratios), f"at least {least}", statistics.median(ratios) >= least)

    yield Figure(f"Spawn floor on {SLOTS} slots, tasks a second", spread(rates["floor"], 0))
    yield ratio(f"Array of {TASKS:,} empty tasks, against the floor", "array", "floor", 0.8)
    yield ratio(f"{TASKS:,} separate jobs from `--jobs`, against the floor", "jobs", "floor", 0.7)

    with rig.drover() as drover:
        runs_ms = [1000 * seconds_taken(lambda: drover("run", "--", "/bin/true"))
                   for _ in range(40 * rig.rounds)]
    yield Figure("`drover run -- /bin/true` on an idle server, ms", spread(runs_ms, 1))
