"""Slurm's commands for the tests, typed as in a shell."""

from harness import wait_until

CONFIG = 'kill_grace = "1s"\n[local]\ncpus = 4\nmemory = "16G"\n'


class Slurm:
    def __init__(self, drover):
        drover.configure(CONFIG)
        self.drover = drover.use_dialect("slurm")

    def run(self, line, **options):
        return self.drover.execute(["bash", "-c", line], **options)

    def __call__(self, line, **options):
        """The output of a line that succeeds and writes nothing to stderr."""
        result = self.run(line, **options)
        assert result.stderr == "", result
        return result.stdout

    def fails(self, line, status=1, **options):
        result = self.run(line, status=status, **options)
        assert result.stdout == "", result
        return result.stderr

    def submit(self, arguments, **options):
        return int(self(f"sbatch --parsable {arguments}", **options))

    def batch(self, script, arguments="", status=0, **options):
        """Runs lines of bash as a job, and returns what it wrote."""
        self.drover.write("batch.sh", f"#!/bin/bash\n{script}\n")
        job = int(self(f"sbatch --parsable -W {arguments} batch.sh", status=status, **options))
        return self.drover.read(f"slurm-{job}.out")

    def await_output(self, line, expected):
        wait_until(lambda: self(line) == expected, f"{line} to print {expected!r}")


def variables(text):
    return dict(line.split("=", 1) for line in text.splitlines() if "=" in line)
