"""Debian's python3-drmaa in a process of its own, run as the ordinary user."""

import json
import subprocess
from contextlib import ExitStack

from real_clients import DEBIAN_PYTHON, client_environment

ANY = "DRMAA_JOB_IDS_SESSION_ANY"
ALL = "DRMAA_JOB_IDS_SESSION_ALL"


class DrmaaError(Exception):
    pass


class Client:
    def __init__(self, drover, python):
        self.drover = drover
        self.process = drover.spawn([python, drover.root / "drivers" / "drmaa_shell.py"],
                                    env=client_environment(drover), stdin=subprocess.PIPE)

    def send(self, *call):
        print(json.dumps(call), file=self.process.stdin, flush=True)

    def receive(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        answer = json.loads(line)
        if "error" in answer:
            raise DrmaaError(answer["error"])
        return answer["value"]

    def __call__(self, *call):
        self.send(*call)
        return self.receive()

    def submit(self, script="true", bulk=None, **attributes):
        """A line of sh, in the test's directory. An attribute set to None is left out."""
        attributes = {"remoteCommand": "sh", "args": ["-c", script],
                      "workingDirectory": str(self.drover.work), **attributes}
        return self("submit", {k: v for k, v in attributes.items() if v is not None}, bulk)

    def hold(self, script="true", **keywords):
        return self.submit(script, jobSubmissionState="drmaa_hold", **keywords)

    def wait(self, job, timeout=60):
        return self("wait", job, timeout)

    def ending(self, job, timeout=60):
        """Reaps a job: its exit status, its signal's name, or "aborted"."""
        result = self.wait(job, timeout)
        assert result["hasExited"] + result["hasSignal"] + result["wasAborted"] == 1
        assert {"cpu", "wallclock", "maxvmem", "slots", "ru_utime"} <= set(result["resourceUsage"])
        if result["hasExited"]:
            return result["exitStatus"]
        return result["terminatedSignal"] if result["hasSignal"] else "aborted"

    def state(self, job):
        return self("jobStatus", job)

    def kill(self):
        """Also checks that the library has printed nothing."""
        if self.process.returncode is None:
            self.process.kill()
            assert self.process.communicate()[1] == ""


class Clients(ExitStack):
    """Opens sessions on one Drover, and ends their processes."""

    def __init__(self, drover):
        super().__init__()
        self.drover = drover

    def open(self, dialect="sge", contact=None, python=DEBIAN_PYTHON):
        client = Client(self.drover.use_dialect(dialect), python)
        self.callback(client.kill)
        client("initialize", contact)
        return client
