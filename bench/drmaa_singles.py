"""Runs jobs one at a time from a connected client, and prints the seconds of each as JSON.

Usage: drmaa_singles.py JOBS IDLE_SECONDS
The clock stops when the client has heard of the job's end, which is then on disk.
"""

import importlib
import json
import sys
import time


def main() -> None:
    drmaa = importlib.import_module("drmaa")  # it has no type annotations
    times_s = []
    with drmaa.Session() as session:
        template = drmaa.JobTemplate(remoteCommand="/bin/true", outputPath=":/dev/null",
                                     joinFiles=True)
        for _ in range(int(sys.argv[1])):
            time.sleep(float(sys.argv[2]))
            start = time.perf_counter()
            job = session.runJob(template)
            session.synchronize([job], session.TIMEOUT_WAIT_FOREVER, False)
            times_s.append(time.perf_counter() - start)
            assert session.jobStatus(job) == drmaa.JobState.DONE
    print(json.dumps(times_s))


if __name__ == "__main__":
    main()
