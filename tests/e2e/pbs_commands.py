"""Runs the commands of the torque and pbs dialects."""

import re
import shlex

DIALECTS = ["torque", "pbs"]


class Pbs:
    def __init__(self, drover, dialect):
        drover.configure("[local]\ncpus = 4\nmemory = '16G'\n")
        self.drover = drover.use_dialect(dialect)
        self.is_torque = dialect == "torque"

    def pick(self, torque, pbs):
        return torque if self.is_torque else pbs

    def __call__(self, line, *words, **options):
        """The output of a command that succeeds, and so must leave stderr empty."""
        result = self.drover.execute([*shlex.split(line), *words], **options)
        assert result.stderr == ""
        return result.stdout

    def refused(self, status, line, *words, **options):
        return self.drover.execute([*shlex.split(line), *words], status=status, **options).stderr

    def qsub(self, options, script="true", *words, **keywords):
        """Submits a script on stdin, and returns the job's number."""
        output = self(f"qsub {options}", *words, input=script + "\n", **keywords)
        return int(re.fullmatch(r"(\d+)(\[\])?\.drover\n", output)[1])

    def output_of(self, options, script, *words, **keywords):
        job = self.qsub(f"{options} -j oe -o out", script, *words, **keywords)
        assert self.drover.finish(job)["state"] == "succeeded", self.drover.read("out")
        return self.drover.read("out")

    def start(self, options="", prelude=":"):
        """Submits a job that runs until the gate opens, and waits until its script runs."""
        script = f"{prelude}; echo >$PBS_O_WORKDIR/$PBS_JOBID; {self.drover.gate()}"
        job = self.qsub(options, script)
        self.drover.await_line(f"{job}.drover")
        self.drover.await_state(job, "running")
        return job

    def attributes(self, job):
        text = self(self.pick("qstat -f -1", "qstat -x -f -w"), job)
        return dict(line[4:].split(" = ", 1) for line in text.splitlines()[1:-1])

    def state(self, job):
        return self.attributes(job)["job_state"]

    def exit_status(self, job):
        self.drover.finish(job)
        return int(self.attributes(job)[self.pick("exit_status", "Exit_status")])

    def rows(self, line):
        """The ids and states in the usual table."""
        return {row.split()[0]: row.split()[4] for row in self(line).splitlines()[2:]}
