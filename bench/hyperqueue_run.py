"""Times HyperQueue on one piece of work, read as JSON, and prints the seconds of each repeat.

It runs in the environment where HyperQueue is installed. HyperQueue's own wait looks once a second,
so the clock stops when a last task, which writes to a named pipe, has ended.
"""

import importlib
import json
import multiprocessing
import os
import select
import signal
import sys
import time
from multiprocessing.connection import Connection
from typing import Any

hyperqueue = importlib.import_module("hyperqueue")
END_PIPE = os.path.abspath("end")


def make_job(parents: list[list[int]], is_last: bool) -> Any:
    job = hyperqueue.Job()
    tasks: list[Any] = []
    for own in parents:
        tasks.append(job.program(["/bin/true"], deps=[tasks[at] for at in own], stdout=None,
                                 stderr=None))
    if is_last:
        # The priority puts it behind the other jobs, on which a task cannot depend.
        leaves = set(range(len(tasks))).difference(*parents)
        job.program(["/bin/true"], deps=[tasks[at] for at in leaves], stdout=END_PIPE, stderr=None,
                    priority=-1)
    return job


def seconds_for(client: Any, parents: list[list[int]], as_separate_jobs: bool,
                idle_s: float = 0) -> float:
    others = parents[1:]
    jobs = ([*(make_job([[]], False) for _ in others), make_job([], True)] if as_separate_jobs
            else [make_job(parents, True)])
    end = os.open(END_PIPE, os.O_RDONLY | os.O_NONBLOCK)
    time.sleep(idle_s)
    start = time.perf_counter()
    submitted = [client.submit(job) for job in jobs]
    select.select([end], [], [])
    elapsed_s = time.perf_counter() - start
    os.close(end)
    client.wait_for_jobs(submitted)  # It raises unless every task succeeded.
    return elapsed_s


def serve(slots: int, connection: Connection) -> None:
    worker = importlib.import_module("hyperqueue.cluster").WorkerConfig(slots)
    with hyperqueue.LocalCluster(worker_config=worker) as cluster:
        connection.send(cluster.cluster.server_dir)
        signal.pause()


def main() -> None:
    work = json.load(sys.stdin)
    os.mkfifo(END_PIPE)
    ours, theirs = multiprocessing.Pipe()
    # The worker forks for each task, which the client's memory would slow in the same process.
    cluster = multiprocessing.Process(target=serve, args=(work["slots"], theirs))
    cluster.start()
    try:
        client = hyperqueue.Client(ours.recv())
        seconds_for(client, [[]], True)  # The worker has connected once this has run.
        print(json.dumps([seconds_for(client, work["parents"], work["as_separate_jobs"],
                                      work["idle_s"])
                          for _ in range(work["repeats"])]))
    finally:
        cluster.kill()  # It outlives SIGTERM.


if __name__ == "__main__":
    main()
