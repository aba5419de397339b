import json
import os
import sys

import dask_jobqueue
from distributed import Client


def main(cluster, options, touch_bytes):
    with getattr(dask_jobqueue, cluster)(
        processes=1,
        nanny=False,
        scheduler_options={"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0",
                           "dashboard": False},
        worker_extra_args=["--host", "127.0.0.1", "--no-dashboard",
                           "--dashboard-address", "127.0.0.1:0"],
        **options,
    ) as workers, Client(workers) as client:
        workers.scale(jobs=1)
        client.wait_for_workers(1, timeout=90)
        squares = client.map(lambda number: number * number, range(10))
        return {
            "sum_of_squares": client.submit(sum, squares).result(),
            "touched_bytes": client.submit(lambda: len(b"x" * touch_bytes)).result(),
            "environment": client.submit(lambda: dict(os.environ)).result(),
        }


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1]))))
