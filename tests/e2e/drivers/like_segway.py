"""Uses DRMAA as Segway does: threads that share a session and poll with untimed waits, each with
one template that it submits again, with more memory, whenever its job dies of SIGKILL."""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import drmaa

MEMORY_STEPS_MB = [32, 64, 256, 512]
SPECIFICATIONS = {
    "SGE": " -j n -w n -l mem_requested={0}M -l h_vmem={0}M -l h_stack=8M",
    "SLURM": (" --cpus-per-task=1 --mincpus=1 --nodes=1 --ntasks-per-node=1 --requeue --share"
              " --mem={0}"),
    "Torque": "-l mem={0}mb -l vmem={0}mb",
}


def await_result(session, job):
    while True:
        try:
            return session.wait(job, session.TIMEOUT_NO_WAIT)
        except drmaa.ExitTimeoutException:
            time.sleep(0.02)


def run_until_it_fits(session, driver, number, needed_mb):
    colon = "" if driver == "Torque" else ":"
    template = session.createJobTemplate()
    template.jobName = f"emt0.0.{number}.traindir.0f3a"
    template.remoteCommand = "/usr/bin/env"
    # It holds the memory long enough to be seen with it.
    template.args = ["python3", "-c", f"import time; x = b'x' * ({needed_mb} << 20); time.sleep(2)"]
    template.jobEnvironment = {k: v for k, v in os.environ.items() if not k.startswith("BASH_FUNC")}
    template.workingDirectory = os.getcwd()
    template.blockEmail = True
    template.outputPath = f"{colon}/dev/null"
    template.errorPath = f"{colon}{os.getcwd()}/{number}.err"
    history = []
    for memory_mb in MEMORY_STEPS_MB:
        template.nativeSpecification = SPECIFICATIONS[driver].format(memory_mb)
        assert str(memory_mb) in template.nativeSpecification and template.args[0] == "python3"
        result = await_result(session, session.runJob(template))
        if not result.hasSignal:
            assert result.hasExited and not result.wasAborted, result
            assert float(result.resourceUsage["maxvmem"]) >= needed_mb << 20, result
            assert float(result.resourceUsage["cpu"]) > 0, result
            return history + [result.exitStatus]
        history.append(result.terminatedSignal)
    return history


with drmaa.Session() as first_session:
    driver = next(name for name in SPECIFICATIONS if first_session.drmsInfo.startswith(name))
with drmaa.Session() as session, ThreadPoolExecutor(16) as pool:
    runs = [pool.submit(run_until_it_fits, session, driver, *job)
            for job in enumerate(json.loads(sys.argv[1]))]
    print(json.dumps({"driver": driver, "histories": [run.result() for run in runs]}))
