"""Drives an installed drover as an ordinary user, in a state directory of its own."""

import json
import os
import pwd
import signal
import subprocess
import time
from pathlib import Path

TIMEOUT_S = 120


def ordinary_user():
    """Who the tests run Drover as: nobody when they run as root."""
    return pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())


def wait_until(condition, what="a condition", timeout_s=TIMEOUT_S / 2):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return value


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] not in "ZX"
    except OSError:
        return False


def kill_and_wait(pid, signal_number=signal.SIGKILL):
    os.kill(pid, signal_number)
    wait_until(lambda: not is_alive(pid), f"process {pid} to end")


class Drover:
    """One user's Drover. Commands start in `work`; `home` is the state directory."""

    def __init__(self, prefix, root, user):
        self.prefix = prefix
        self.root = root
        self.user = user
        self.program = str(prefix / "bin" / "drover")
        self.home = root / "state"
        self.host = None  # where commands run, if that is a host of clusters.py
        self.own(root)
        self.work = self.directory(root / "work")
        self.tmp = self.directory(root / "tmp")
        self.reports = self.directory(root / "sanitizer-reports")
        self.env = {
            "PATH": f"{prefix / 'bin'}:/usr/bin:/bin",
            "HOME": str(self.directory(root / "home")),
            "USER": user.pw_name,
            "LANG": "C.UTF-8",
            "TMPDIR": str(self.tmp),
            "DROVER_HOME": str(self.home),
            # Marks every process that this test starts.
            "TEST_ROOT": str(root),
            "ASAN_OPTIONS": f"log_path={self.reports}/asan:handle_sigill=1",  # UBSan traps
            "TSAN_OPTIONS": f"log_path={self.reports}/tsan",
        }

    def own(self, path):
        os.chown(path, self.user.pw_uid, self.user.pw_gid)
        return path

    def directory(self, path):
        path = self.work / path if isinstance(path, str) else path
        path.mkdir(exist_ok=True)
        return self.own(path)

    def write(self, name, content, mode=0o644):
        path = self.work / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(mode)
        return self.own(path)

    def read(self, name):
        """A file's text, or "" while it does not exist."""
        path = self.work / name
        return path.read_text(errors="surrogateescape") if path.exists() else ""

    def configure(self, content):
        self.directory(self.home)
        self.write(self.home / "config.new", content).rename(self.home / "config.toml")

    def spawn(self, command, env=None, **options):
        """Starts any command as the user. A variable set to None is left out."""
        if host := options.pop("host", self.host):
            command = [*host.entry(self.user, options.get("cwd", self.work)), *command]
        elif os.geteuid() != self.user.pw_uid:
            options.update(user=self.user.pw_uid, group=self.user.pw_gid, extra_groups=[])
        defaults = dict(cwd=self.work, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                        stderr=subprocess.PIPE, encoding="utf-8", errors="surrogateescape")
        variables = {k: v for k, v in {**self.env, **(env or {})}.items() if v is not None}
        return subprocess.Popen([str(word) for word in command], env=variables,
                                **{**defaults, **options})

    def execute(self, command, status=0, input=None, **options):
        """Runs any command as the user, and checks its exit status unless that is None."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        with self.spawn(command, **options) as process:
            try:
                stdout, stderr = process.communicate(input, timeout=TIMEOUT_S)
            finally:
                process.kill()
        assert status in (None, process.returncode), (process.returncode, stdout, stderr)
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def __call__(self, *arguments, **options):
        return self.execute([self.program, *arguments], **options)

    def start(self, *arguments, **options):
        return self.spawn([self.program, *arguments], **options)

    def use_dialect(self, dialect):
        """Does `eval "$(drover env DIALECT)"` for every later command."""
        names = ["PATH", "DROVER_DIALECT", "DRMAA_LIBRARY_PATH"]
        script = f'eval "$(drover env {dialect})" && printenv {" ".join(names)}'
        self.env.update(zip(names, self.execute(["sh", "-c", script]).stdout.splitlines()))
        return self

    def json(self, command, *arguments, **options):
        return json.loads(self(command, "--json", *arguments, **options).stdout)

    def submit(self, *arguments, **options):
        return int(self("submit", *arguments, **options).stdout)

    def shell(self, script, *options, **keywords):
        """Submits a line of sh."""
        return self.submit(*options, "--", "sh", "-c", script, **keywords)

    def refused(self, *arguments, **options):
        """The one line with which a command is refused."""
        result = self(*arguments, status=2, **options)
        assert result.stdout == "" and result.stderr.count("\n") == 1, result
        return result.stderr

    def show(self, target):
        return self.json("show", target)

    def finish(self, target):
        """Waits for a job to end, and shows it."""
        assert self("wait", target, status=None).returncode in (0, 1)
        return self.show(target)

    def await_state(self, target, state):
        wait_until(lambda: self.show(target)["state"] == state, f"{target} to be {state}")

    def await_line(self, name):
        """Waits for a file to end in a whole line, and returns its text without the newline."""
        wait_until(lambda: self.read(name).endswith("\n"), f"a line in {name}")
        return self.read(name)[:-1]

    def gate(self, name="gate"):
        """Shell text that blocks until open_gate(name)."""
        return f"until [ -e {self.work / name} ]; do sleep 0.02; done"

    def open_gate(self, name="gate"):
        self.write(name, "")

    def server_pid(self):
        return self.json("status")["server"]["pid"]

    def worker_pid(self):
        return wait_until(lambda: self.json("status")["workers"], "a worker")[0]["pid"]

    def processes(self):
        """The command lines of the live processes that this test started, by id."""
        mark = f"TEST_ROOT={self.root}".encode()
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            try:
                if mark in (entry / "environ").read_bytes().split(b"\0"):
                    words = (entry / "cmdline").read_bytes().decode(errors="replace")
                    found[int(entry.name)] = words.rstrip("\0").split("\0")
            except OSError:
                continue
        return found

    def close(self):
        """Stops everything, and fails if a process or a sanitizer's report is left."""
        try:
            if self.processes():
                self("server", "stop", "--all", status=None)
            wait_until(lambda: not self.processes(), "every process to end", timeout_s=30)
        finally:
            for pid, command in self.processes().items():
                print("left behind:", pid, command)
                os.kill(pid, signal.SIGKILL)
            for log in sorted(self.home.glob("*.log")):
                print(f"--- {log.name}\n{log.read_text(errors='replace')[-4000:]}")
        reports = [path.read_text() for path in self.reports.iterdir()]
        assert not reports, "\n".join(reports)
