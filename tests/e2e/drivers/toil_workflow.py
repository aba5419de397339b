import json
import os
import sys

from toil.common import Toil
from toil.job import Job
from toil.leader import FailedJobsException


def work(marker, fails):
    with open(marker, "a") as file:
        file.write("ran\n")
    if fails:
        raise RuntimeError("failing as asked")
    return dict(os.environ)


def main(batch_system, fails):
    options = Job.Runner.getDefaultOptions(os.path.abspath("toil-store"))
    options.batchSystem = batch_system
    options.clean = "always"
    options.retryCount = 0
    options.disableProgress = True
    job = Job.wrapFn(work, os.path.abspath("toil-ran.txt"), fails, memory="1G", cores=1, disk="10M")
    try:
        with Toil(options) as toil:
            return {"failed_jobs": 0, "environment": toil.start(job)}
    except FailedJobsException as failure:
        return {"failed_jobs": failure.numberOfFailedJobs, "environment": None}


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1]))))
