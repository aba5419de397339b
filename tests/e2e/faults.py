"""What the tests of faults share: a load of jobs that count their runs, and Drover's processes."""

import json
import os
import random
import subprocess
import threading
from collections import Counter
from contextlib import suppress

from harness import wait_until
from leftovers import parent_of

# 1 is 20,000 jobs and 200 kills.
SCALE = float(os.environ.get("DROVER_TEST_FAULT_SCALE", "0.2"))

COUNTING_JOB = {"command": ["sh", "-c", "echo {id} $DROVER_ATTEMPT >>ran"], "output": "/dev/null"}


def pids_in_role(drover, role):
    """Found without a command, which could itself start a server."""
    return [pid for pid, words in drover.processes().items() if f"--role={role}" in words]


def shepherd_pids(drover):
    """Not their children, which look the same until they have executed their task."""
    workers, found = pids_in_role(drover, "worker"), []
    for pid in pids_in_role(drover, "shepherd"):
        with suppress(OSError):
            found += [pid] * (parent_of(pid) in workers)
    return found


def send(pids, signal_number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal_number)


def preload(drover, source):
    """Builds a library from C, and has every later command load it."""
    library = drover.root / f"{source.stem}.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    drover.env["LD_PRELOAD"] = str(library)


class Load:
    """Several clients that submit counting jobs, a few at a time, as many as they are allowed."""

    def __init__(self, drover, clients=4):
        self.drover = drover
        self.acknowledged = []
        self.failures = []
        self.allowed = 0
        self.closed = False
        self.change = threading.Condition()
        self.clients = [threading.Thread(target=self.keep_submitting) for _ in range(clients)]

    def __enter__(self):
        for client in self.clients:
            client.start()
        return self

    def __exit__(self, kind, *_):
        with self.change:
            self.closed = True
            self.allowed *= kind is None
            self.change.notify_all()
        for client in self.clients:
            client.join()
        assert not self.failures, self.failures

    def allow(self, jobs):
        with self.change:
            self.allowed += jobs
            self.change.notify_all()

    def keep_submitting(self):
        while True:
            with self.change:
                self.change.wait_for(lambda: self.allowed or self.closed)
                count = min(self.allowed, random.randint(1, 30))
                self.allowed -= count
            if count == 0:
                return
            result = self.drover("submit", "--jobs", "-", status=None,
                                 input=f"{json.dumps(COUNTING_JOB)}\n" * count)
            self.acknowledged.extend(map(int, result.stdout.split()))
            if result.returncode != 0:
                self.failures.append(result.stderr)

    def await_runs(self, count):
        wait_until(lambda: self.failures or self.drover.read("ran").count("\n") >= count,
                   f"{count} runs")
        assert not self.failures, self.failures

    def runs(self):
        """Each is a job and the number of its attempt."""
        return [tuple(map(int, line.split())) for line in self.drover.read("ran").splitlines()]

    def check_each_ran_once(self):
        self.drover("wait", "--all")
        assert sorted(self.runs()) == [(job, 1) for job in sorted(self.acknowledged)]

    def check_each_run_is_recorded(self):
        """Returns how many attempts were lost."""
        self.drover("wait", "--all")
        attempts = {job["id"]: job["attempts"] for job in self.drover.json("list", "--all")}
        runs = Counter(self.runs())
        assert sorted(attempts) == sorted(self.acknowledged)
        assert [run for run, count in runs.items() if count > 1 or run[1] > attempts[run[0]]] == []
        assert [last for last in attempts.items() if last not in runs] == []
        for job in [job for job, count in attempts.items() if count > 1][:20]:
            *lost, _ = self.drover.show(job)["attempt_history"]
            assert {attempt["cause"] for attempt in lost} == {"worker_lost"}
        return sum(attempts.values()) - len(attempts)
