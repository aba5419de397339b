"""Makes timed-out waits, status calls and attribute reads from ten drmaa-python threads.

Usage: drmaa_polls.py CALLS library|control
Prints the resident bytes gained after a warm-up. The control makes the same Python objects and
exceptions, but only from calls that the library answers without keeping or sending anything.
"""

import importlib
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

THREADS = 10


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def main() -> None:
    drmaa = importlib.import_module("drmaa")  # it has no type annotations
    session = drmaa.Session()
    session.initialize()
    template = drmaa.JobTemplate(remoteCommand="true", args=["a", "b"],
                                 jobSubmissionState="drmaa_hold")
    job = session.runJob(template)

    def use_library() -> None:
        with suppress(drmaa.ExitTimeoutException):
            session.wait(job, 0)
        session.jobStatus(job)
        assert template.remoteCommand == "true"
        assert template.args == ["a", "b"]

    def control() -> None:
        with suppress(drmaa.InvalidArgumentException):
            session.wait(job, -2)
        assert session.version and session.drmsInfo and session.contact

    four_calls: Callable[[], None] = use_library if sys.argv[2] == "library" else control

    def repeat(calls: int) -> None:
        for _ in range(calls // 4):
            four_calls()

    calls = int(sys.argv[1])
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(repeat, [calls // THREADS // 10] * THREADS))
        before = resident_bytes()
        list(pool.map(repeat, [calls // THREADS] * THREADS))
        print(resident_bytes() - before)


if __name__ == "__main__":
    main()
