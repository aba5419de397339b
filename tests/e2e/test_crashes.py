"""Jobs run once, or again on record, while processes are killed and the disk fails."""

import random
import shutil
import signal
import time

import pytest

from faults import SCALE, Load, pids_in_role, preload, send, shepherd_pids
from harness import wait_until
from real_clients import DRIVERS

KILLS = round(200 * SCALE)
JOBS_PER_KILL = 100
SECTOR_BYTES = 512
STORE_FILES = ["store.db", "store.db-wal"]


def run_with_faults(drover, rounds, cause_fault):
    with Load(drover) as load:
        for number in range(rounds):
            load.await_runs((number - 2) * JOBS_PER_KILL)
            load.allow(JOBS_PER_KILL)
            time.sleep(random.uniform(0, 0.12))  # picks the moment; nothing is waited for
            cause_fault()
    assert len(load.acknowledged) == rounds * JOBS_PER_KILL
    return load


def kill_server(drover):
    send(wait_until(lambda: pids_in_role(drover, "server"), "a server"), signal.SIGKILL)


@pytest.mark.timeout(300 + 5 * KILLS)
def test_every_job_runs_once_while_the_server_is_killed(release_drover):
    drover = release_drover
    drover.configure("[local]\ncpus = 4\n")
    run_with_faults(drover, KILLS, lambda: kill_server(drover)).check_each_ran_once()
    assert (drover.home / "server.log").read_text().count("is serving") > KILLS / 2


@pytest.mark.timeout(300 + 5 * KILLS)
def test_every_run_is_on_record_while_anything_is_killed(release_drover):
    drover = release_drover
    drover.configure("[local]\ncpus = 4\n")

    def kill_some():
        victims = [shepherd_pids(drover), pids_in_role(drover, "worker"),
                   pids_in_role(drover, "server")]
        send(sum(random.sample(victims, random.randint(1, 3)), []), signal.SIGKILL)
        # With server and worker both dead, only a command starts them, and the clients may be idle.
        drover("status", status=None)

    assert run_with_faults(drover, KILLS, kill_some).check_each_run_is_recorded() > 0


class FaultyDisk:
    """See drivers/faulty_disk.c. Only this starts servers, so that none starts during a cut."""

    def __init__(self, drover):
        self.drover = drover
        self.folder = drover.directory(drover.root / "disk")
        drover.configure("auto_start = false\n[local]\ncpus = 4\n")
        drover("server", "start")
        drover("server", "stop")
        for name in STORE_FILES:
            drover.write(self.folder / name, (drover.home / name).read_bytes())
        preload(drover, DRIVERS / "faulty_disk.c")
        drover.env["FAULTY_DISK"] = str(self.folder)
        drover("server", "start")

    def fail_syncs(self, count):
        self.drover.write(self.folder / "failures", "x" * count)

    def daemons(self):
        return [pid for role in ("server", "worker", "shepherd")
                for pid in pids_in_role(self.drover, role)]

    def cut_power(self, chance):
        """Each sector that was not synced has this chance to last. The journal is never synced."""
        while pids := pids_in_role(self.drover, "server") + pids_in_role(self.drover, "worker"):
            send(pids, signal.SIGKILL)
        wait_until(lambda: not self.daemons(), "the shepherds to end their tasks")
        for journal in self.drover.home.glob("*.journal"):
            journal.unlink()
        for name in STORE_FILES:
            image = bytearray((self.folder / name).read_bytes())
            cache = (self.drover.home / name).read_bytes()
            if random.random() < chance:
                image = image[:len(cache)].ljust(len(cache), b"\0")
            for start in range(0, min(len(image), len(cache)), SECTOR_BYTES):
                end = min(start + SECTOR_BYTES, len(image), len(cache))
                if random.random() < chance:
                    image[start:end] = cache[start:end]
            (self.folder / name).write_bytes(image)
            (self.folder / f"{name}.dirty").unlink(missing_ok=True)
            shutil.copyfile(self.folder / name, self.drover.home / name)
        self.drover("server", "start")


@pytest.mark.timeout(300 + 5 * KILLS)
def test_every_run_is_on_record_through_power_cuts(release_drover):
    disk = FaultyDisk(release_drover)
    load = run_with_faults(release_drover, max(KILLS // 5, 2), lambda: (
        disk.cut_power(random.choice([0, 0.5, 0.99])), release_drover("wait", "--all")))
    load.check_each_run_is_recorded()


@pytest.mark.parametrize("failures", [1, 2, 3])
def test_nothing_is_acknowledged_on_top_of_a_failed_sync(release_drover, failures):
    drover = release_drover
    disk = FaultyDisk(drover)
    jobs = [drover.shell("true", "--hold")]
    server = drover.server_pid()
    disk.fail_syncs(failures)
    with drover.start("submit", "--hold", "--", "true") as client:
        wait_until(lambda: server not in disk.daemons(), "the server to give up")
        assert client.poll() is None
        wait_until(lambda: drover("server", "start", status=None).returncode == 0, "a server")
        jobs.append(int(client.communicate()[0]))
    jobs.append(drover.shell("true", "--hold"))
    assert "cannot sync" in (drover.home / "server.log").read_text()
    disk.cut_power(chance=0)
    assert [job["id"] for job in drover.json("list")] == jobs == [1, 2, 3]


def test_a_disk_that_never_syncs_gets_no_job(release_drover):
    drover = release_drover
    disk = FaultyDisk(drover)
    drover.configure("")
    disk.fail_syncs(100_000)
    assert "Input/output error" in drover.refused("submit", "--", "touch", "ran")
    assert not (drover.work / "ran").exists()
    disk.fail_syncs(0)
    drover("run", "--", "true")
