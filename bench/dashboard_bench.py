"""What an open dashboard costs the dispatch rate, and how it does with a long history.

The page is open in Chromium on the same machine, so its drawing counts too. The differences are
smaller than a virtual machine drifts in a minute, so the arrays take turns.
"""

import json
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from chromium import chromium_tab
from rig import Figure, Instance, Rig, seconds_taken, spread

TASKS = 15_000
TURNS_PER_ROUND = 2
SETTLING_S = 1
HISTORY_JOBS = 1_000_000
JOBS_PER_SUBMISSION = 100_000

PAGE_TEXT = "document.body.textContent"
CLOSED = "closed"
PAGES = {CLOSED: "", "the overview": "#/", "the array's page": "#/jobs/{id}"}
SEARCHES = {
    "the first page": "",
    "a page from the middle": f"before={HISTORY_JOBS // 2}",
    "a common name": "search=sample",
    "a name that only the oldest has": "search=needle",
    "a state that none is in": "state=failed",
    "those with failures, of which there are none": "with_failures=true",
}


@contextmanager
def web_server(drover: Instance) -> Iterator[dict[str, str]]:
    with subprocess.Popen([drover.prefix / "bin" / "drover", "web", "--json"], env=drover.env,
                          stdout=subprocess.PIPE) as process:
        assert process.stdout
        try:
            yield json.loads(process.stdout.readline())
        finally:
            process.terminate()


def dispatch_rates(rig: Rig) -> Iterator[Figure]:
    times_s: dict[str, list[float]] = {name: [] for name in PAGES}
    with rig.drover() as drover, web_server(drover) as web, chromium_tab(drover.env) as tab:
        for _ in range(rig.rounds * TURNS_PER_ROUND):
            for name, place in PAGES.items():
                job = int(drover("submit", "--hold", "--array", f"1-{TASKS}",
                                 "--output", "/dev/null", "--", "/bin/true"))
                if place:
                    tab.go_to(web["url"] + place.format(id=job), ".tiles")
                time.sleep(SETTLING_S)
                shown = tab.evaluate(PAGE_TEXT)
                times_s[name].append(
                    seconds_taken(lambda: (drover("release", job), drover("wait", job))))
                assert (tab.evaluate(PAGE_TEXT) != shown) == bool(place), "the page was not live"
                tab.go_to("about:blank", "body")
    for name in PAGES:
        if name != CLOSED:
            ratios = [closed / other for closed, other in zip(times_s[CLOSED], times_s[name])]
            yield Figure(f"Rate of empty tasks with {name} open, against none", spread(ratios),
                         "at least 0.95", statistics.median(ratios) >= 0.95)


def full_page(web: dict[str, str], query: str) -> list[Any]:
    """As the dashboard does, it goes on while a page comes back short."""
    jobs: list[Any] = []
    place = ""
    while len(jobs) < 50:
        request = urllib.request.Request(f"{web['api']}/jobs?{query}{place}",
                                         headers={"Authorization": f"Bearer {web['token']}"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            page = json.load(reply)
        jobs += page["jobs"]
        if page["next_before"] is None:
            break
        place = f"&before={page['next_before']}"
    return jobs


def searches(rig: Rig) -> Iterator[Figure]:
    with rig.drover() as drover, web_server(drover) as web:
        drover("submit", "--name", "needle", "--hold", "--", "/bin/true")
        (drover.work / "jobs.jsonl").write_text("".join(
            json.dumps({"name": f"sample-{number}", "command": ["/bin/true"]}) + "\n"
            for number in range(JOBS_PER_SUBMISSION)))
        for _ in range(HISTORY_JOBS // JOBS_PER_SUBMISSION):
            drover("submit", "--hold", "--jobs", "jobs.jsonl")
            drover("cancel", "--all")
        assert [job["id"] for job in full_page(web, "search=needle")] == [1]
        for what, query in SEARCHES.items():
            times_ms = [1000 * seconds_taken(lambda: full_page(web, query))
                        for _ in range(rig.rounds)]
            yield Figure(f"Listing among {HISTORY_JOBS:,} jobs, ms: {what}", spread(times_ms, 0))


def measure(rig: Rig) -> Iterator[Figure]:
    yield from dispatch_rates(rig)
    yield from searches(rig)
