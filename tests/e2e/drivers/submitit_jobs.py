import json
import os
import sys
import time
from pathlib import Path

import submitit


def square(number):
    return number * number


def broken():
    raise RuntimeError("failing as asked")


def rank():
    return submitit.JobEnvironment().global_rank


def sleeper():
    Path("sleeping").touch()
    time.sleep(999)


class Resumable(submitit.helpers.Checkpointable):
    def __call__(self):
        if "SLURM_RESTART_COUNT" in os.environ:
            return "resumed"
        sleeper()


def started(executor, function):
    job = executor.submit(function)
    while not os.path.exists("sleeping"):
        time.sleep(0.05)
    os.remove("sleeping")
    return job


def final_state(job):
    while job.get_info(mode="force")["State"] in ("PENDING", "RUNNING"):
        time.sleep(0.2)
    return job.state.split()[0]


def main():
    executor = submitit.AutoExecutor("submitit-logs")
    executor.update_parameters(timeout_min=10, mem_gb=1)
    squares = executor.map_array(square, [2, 3])
    failing = executor.submit(broken)
    cancelled = started(executor, sleeper)
    cancelled.cancel()
    requeued = started(executor, Resumable())
    os.system(f"scancel {requeued.job_id} --signal USR2")
    executor.update_parameters(tasks_per_node=2)
    ranks = executor.submit(rank)
    return {
        "cluster": executor.cluster,
        "squares": [job.result() for job in squares],
        "ranks": ranks.results(),
        "requeued": requeued.result(),
        "failed": ["failing as asked" in str(failing.exception()), final_state(failing)],
        "cancelled": final_state(cancelled),
    }


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1]))))
