"""Ways to end a running job, and to see what it had."""

import os
import signal
from pathlib import Path

from harness import is_alive, wait_until


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def shepherd_of(drover, pid):
    worker = drover.worker_pid()
    while (parent := parent_of(pid)) != worker:
        pid = parent
    return pid


def kill_together(pids):
    """All are stopped first, so that none sees another die and cleans up."""
    for signal_number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in pids:
            os.kill(pid, signal_number)
    wait_until(lambda: not any(map(is_alive, pids)), "the processes to end")


def kill_shepherd(drover, pid):
    kill_together([shepherd_of(drover, pid)])


def kill_worker(drover, pid):
    kill_together([drover.worker_pid()])


def kill_all_of_drover(drover, pid):
    # A stopped process whose parent dies may be woken, so children go first.
    kill_together([shepherd_of(drover, pid), drover.worker_pid(), drover.server_pid()])


def shared_files_of(pid):
    """What a process has mapped from /dev/shm, and has not deleted."""
    names = (line.split(maxsplit=5)[-1]
             for line in Path(f"/proc/{pid}/maps").read_text().splitlines())
    return {Path(name) for name in names
            if name.startswith("/dev/shm/") and not name.endswith(" (deleted)")}


def existing(paths):
    return [path for path in paths if os.path.lexists(path)]
