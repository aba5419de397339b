"""Low limits, clients that stop reading, files that vanish, and a new binary."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from faults import pids_in_role
from harness import is_alive, kill_and_wait, wait_until

# In a user namespace of its own, the limit on processes counts none of another test's.
OWN_COUNT = ["unshare", "--map-current-user"]

HOARDER = """
import os, sys, time
reader, writer = os.pipe()
try:
    while os.fork():
        pass
    os.close(writer)
    os.read(reader, 1)
    os._exit(0)
except BlockingIOError:
    print("full", flush=True)
    while not os.path.exists("gate"):
        time.sleep(0.02)
"""


def start_with_limits(drover, *limits):
    if drover.execute([*OWN_COUNT, "true"], status=None).returncode != 0:
        assert not os.environ.get("CI")
        pytest.skip("needs user namespaces")
    drover.execute([*OWN_COUNT, "prlimit", *limits, "drover", "server", "start"])


@pytest.mark.parametrize("limit", ["--nofile=40", "--nproc=32"])
def test_low_limits_slow_the_queue_and_fail_nothing(release_drover, limit):
    drover = release_drover
    drover.configure("[local]\ncpus = 64\n")
    start_with_limits(drover, limit)
    job = drover.finish(drover.submit("--array", "1-100", "--output", "/dev/null", "--",
                                      "sleep", "0.05"))
    assert (job["tasks"]["succeeded"], job["attempts"]) == (100, 100)
    assert "tasks run at once" in drover("doctor").stdout


def test_the_queue_outlasts_a_job_that_takes_every_process(release_drover):
    drover = release_drover
    drover.configure("[local]\ncpus = 4\n")
    start_with_limits(drover, "--nproc=32")
    drover.submit("--output", "hoard", "--", "prlimit", "--nproc=32", "python3", "-c", HOARDER)
    drover.await_line("hoard")
    unwanted = drover.shell("touch unwanted")
    drover.await_state(unwanted, "running")
    job = drover.submit("--array", "1-50", "--output", "/dev/null", "--", "true")
    drover("cancel", unwanted)
    assert drover.finish(unwanted)["state"] == "cancelled"
    drover.open_gate()
    assert drover.finish(job)["tasks"]["succeeded"] == 50
    assert not (drover.work / "unwanted").exists()


@pytest.mark.parametrize("limit", ["--nofile=8", "--nproc=2", "--nproc=1"])
def test_limits_too_low_for_a_server_are_named(release_drover, limit):
    drover = release_drover
    start_with_limits(drover)
    drover("server", "stop")
    result = drover.execute([*OWN_COUNT, "prlimit", limit, "drover", "submit", "--", "true"],
                            status=2)
    assert "Too many open files" in result.stderr or "temporarily unavailable" in result.stderr
    assert drover.finish(drover.shell("true"))["id"] == 1


def test_more_waiting_clients_than_descriptors_shut_nobody_out(release_drover):
    drover = release_drover
    start_with_limits(drover, "--nofile=40")
    server = drover.server_pid()
    job = drover.shell(drover.gate())
    drover.await_state(job, "running")
    with ExitStack() as stack:
        waits = [stack.enter_context(drover.start("wait", "--quiet", job)) for _ in range(40)]
        stack.callback(drover.open_gate)
        wait_until(lambda: "take turns" in (drover.home / "server.log").read_text(), "a crowd")
        kill_and_wait(drover.worker_pid())
        drover("run", "--cpus", "0", "--", "true")
        drover.open_gate()
        assert [wait.wait() for wait in waits] == [0] * len(waits)
    assert drover.server_pid() == server


def resident_kib(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0])


DEAF_CLIENT = """
import msgpack, socket, struct, sys
def frame(message):
    payload = msgpack.packb(message)
    return struct.pack(">I", len(payload)) + payload
peer = socket.socket(socket.AF_UNIX)
peer.connect(sys.argv[1])
peer.sendall(frame({"protocol": 1}) + frame({"list": {}}))
print("asked", flush=True)
sys.stdin.readline()
try:
    for _ in range(100_000):
        peer.sendall(frame({"list": {}}))
except OSError:
    print("dropped")
"""


def test_clients_that_stop_reading_hold_up_nobody(release_drover):
    drover = release_drover
    line = json.dumps({"command": ["echo", "x" * 500], "hold": True})
    drover("submit", "--jobs", "-", input=f"{line}\n" * 3000)
    server = drover.server_pid()
    drover("list", "--json")
    before_kib = resident_kib(server)
    with (drover.start("list", "--json") as listing,
          drover.start("run", "--", "sh", "-c", "seq 500000; touch printed") as run,
          drover.spawn(["python3", "-c", DEAF_CLIENT, drover.home / "socket"],
                       stdin=subprocess.PIPE) as deaf):
        assert deaf.stdout.readline() == "asked\n"
        wait_until((drover.work / "printed").exists, "a job whose output nobody reads")
        drover("run", "--", "true")
        assert deaf.communicate("\n")[0] == "dropped\n"
        assert resident_kib(server) < before_kib + 20_000
        drover("server", "stop")
        drover("server", "start")
        assert len(json.load(listing.stdout)) >= 3000
        assert run.stdout.read().split() == [str(number) for number in range(1, 500_001)]


def test_a_deleted_log_costs_no_job(drover):
    running = drover.shell(drover.gate())
    drover.await_state(running, "running")
    server = drover.server_pid()
    log = drover.home / "store.db-wal"
    log.unlink()
    wait_until(lambda: not is_alive(server) and log.exists(), "a server with a new log")
    later = drover.shell("true", "--after", running)
    kill_and_wait(drover.server_pid())
    drover.open_gate()
    drover("wait", later)
    assert drover.show(running)["attempts"] == 1


def test_a_store_that_is_put_back_is_not_mixed_with_the_running_one(drover):
    drover("run", "--", "true")
    drover("server", "stop")
    backup = drover.own(shutil.copy(drover.home / "store.db", drover.root / "backup"))
    drover("run", "--", "true")
    os.rename(backup, drover.home / "store.db")
    wait_until(lambda: not drover.processes(), "the server to leave")
    assert [job["id"] for job in drover.json("list", "--all")] == [1]


def test_a_new_state_directory_in_place_of_a_deleted_one_starts_afresh(drover):
    job = drover.shell("echo $$ >pid; exec sleep 999")
    task = int(drover.await_line("pid"))
    with drover.start("wait", "--progress", job) as wait:
        wait.stderr.readline()
        shutil.rmtree(drover.home)
        assert drover("run", "--", "echo", "new").stdout == "new\n"
        assert wait.wait() == 2 and "the store in" in wait.stderr.read()
    wait_until(lambda: not is_alive(task), "the old task to end")
    assert [job["command"] for job in drover.json("list", "--all")] == [["echo", "new"]]


def test_deleted_claims_make_no_second_worker(drover):
    job = drover.shell(f"echo >>started; {drover.gate()}")
    drover.await_state(job, "running")
    server = drover.server_pid()
    shutil.rmtree(drover.home / "owners")
    wait_until(lambda: not is_alive(server), "the server to leave")
    drover("run", "--cpus", "0", "--", "true")
    wait_until(lambda: len(pids_in_role(drover, "worker")) == 1, "one worker")
    drover.open_gate()
    ended = drover.finish(job)
    assert ended["state"] == "succeeded" and ended["attempts"] >= len(drover.read("started"))


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_a_new_binary_takes_over_while_tasks_run(release_drover, ending):
    drover = release_drover
    new = Path(drover.program)
    program = shutil.copytree(drover.prefix, drover.root / "prefix", symlinks=True) / "bin/drover"
    drover.program = str(program)
    drover.configure("[local]\ncpus = 2\n")
    job = drover.shell(f"echo {{index}} >>ran; {drover.gate()}", "--array", "1-6")
    wait_until(lambda: len(drover.read("ran").split()) == 2, "two tasks")
    old_server, old_worker = drover.server_pid(), drover.worker_pid()

    program.unlink()
    shutil.copy(new, program)
    kill_and_wait(old_server, ending)
    assert os.path.samefile(f"/proc/{drover.server_pid()}/exe", program)
    assert drover("run", "--cpus", "0", "--", "echo", "new").stdout == "new\n"
    assert drover.worker_pid() == old_worker
    drover.open_gate()
    assert drover.finish(job)["attempts"] == 6
    assert sorted(drover.read("ran").split()) == list("123456")
    drover("server", "stop")
    assert os.path.samefile(f"/proc/{drover.worker_pid()}/exe", program)
