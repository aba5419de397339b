"""A job's processes and files go with it, and nothing else does."""

import os
import signal
import uuid
from collections import Counter
from pathlib import Path

import pytest

from harness import is_alive, kill_and_wait, wait_until
from leftovers import existing, kill_all_of_drover, kill_shepherd, kill_together, kill_worker

PYTHON = "/usr/bin/python3"
SHARING = """
import multiprocessing, os, time
from multiprocessing import shared_memory
queue = multiprocessing.get_context("spawn").Queue()
block = shared_memory.SharedMemory(create=True, size=4096)
names = [block.name] + ["sem." + lock._semlock.name[1:]
                        for lock in (queue._rlock, queue._wlock, queue._sem)]
print(os.getpid(), multiprocessing.resource_tracker._resource_tracker._pid, *names, flush=True)
time.sleep(999)
"""
LIST_IPC = "ls -A /dev/shm; tail -qn +2 /proc/sysvipc/*"
# In a new session, with no environment and no parent, as a daemon would be.
DAEMON = ("(setsid env -i sh -c 'echo $$ >daemon; exec sleep 999' &); "
          "until [ -s daemon ]; do sleep 0.01; done")

both_modes = pytest.mark.parametrize("isolation", ["plain", "sealed"])


@pytest.fixture
def strangers_file(drover):
    path = Path(f"/dev/shm/stranger-{uuid.uuid4().hex}")
    path.write_bytes(bytes(4096))
    yield drover.own(path)
    path.unlink(missing_ok=True)


def start_sharing(drover, isolation):
    job = drover.submit("--isolation", isolation, "--output", "out", "--", PYTHON, "-c", SHARING)
    pid, tracker, *names = drover.await_line("out").split()
    return job, [int(pid), int(tracker)], [Path("/dev/shm", name) for name in names]


def test_a_detached_process_ends_with_its_task(drover):
    assert drover.finish(drover.shell(DAEMON))["state"] == "succeeded"
    assert not is_alive(int(drover.read("daemon")))


def test_cancel_ends_a_detached_process(drover):
    job = drover.shell("setsid sleep 999 & echo $! >pid; wait")
    pid = int(drover.await_line("pid"))
    drover("cancel", job)
    assert drover.finish(job)["state"] == "cancelled"
    assert not is_alive(pid)


@pytest.mark.parametrize("kill", [kill_shepherd, kill_worker, kill_all_of_drover])
def test_a_lost_attempt_is_gone_before_it_runs_again(drover, kill):
    drover.configure('kill_grace = "1s"\n')
    job = drover.shell(f"""
        if [ $DROVER_ATTEMPT = 1 ]; then
            trap '' TERM; {DAEMON}; touch $TMPDIR/file; echo $TMPDIR >tmp; echo $$ >pid; sleep 999
        fi
        ! grep -s 'State:.[^Z]' /proc/$(cat daemon)/status /proc/$(cat pid)/status | grep . &&
            test ! -e $(cat tmp)""")
    kill(drover, int(drover.await_line("pid")))
    history = drover.finish(job)["attempt_history"]
    assert [(attempt["state"], attempt["cause"]) for attempt in history] == [
        ("failed", "worker_lost"), ("succeeded", None)]


def test_a_dead_shepherd_does_not_take_a_restarted_server_or_a_neighbour_with_it(drover):
    drover.configure("[local]\ncpus = 2\n")
    victim = drover.shell("echo $$ >pid; sleep 999", "--no-rerun")
    neighbour = drover.shell(drover.gate())
    pid = int(drover.await_line("pid"))
    drover.await_state(neighbour, "running")
    kill_and_wait(drover.server_pid())
    wait_until(lambda: any("--role=server" in words for words in drover.processes().values()))
    server = drover.server_pid()
    kill_shepherd(drover, pid)
    assert drover.finish(victim)["cause"] == "worker_lost"
    drover.open_gate()
    assert (drover.finish(neighbour)["attempts"], drover.server_pid()) == (1, server)


def test_a_result_outlives_both_the_server_and_the_worker(drover):
    job = drover.shell(f"echo $$ >>runs; {drover.gate()}; exit 7")
    pid = int(drover.await_line("runs"))
    worker = drover.worker_pid()
    drover("server", "stop")
    drover.open_gate()
    wait_until(lambda: not is_alive(worker), "the worker to leave")
    assert (drover.finish(job)["exit_code"], drover.read("runs")) == (7, f"{pid}\n")


def test_every_extra_run_of_a_leased_task_is_a_recorded_loss(drover):
    drover.configure("[local]\ncpus = 2\n")
    job = drover.shell("echo {index} >>runs", "--array", "1-1500", "--output", "/dev/null")
    for runs_before_kill in (200, 400):
        wait_until(lambda: drover.read("runs").count("\n") >= runs_before_kill, "some runs")
        kill_and_wait(drover.worker_pid())
    assert drover.finish(job)["tasks"]["succeeded"] == 1500
    runs = Counter(drover.read("runs").split())
    assert len(runs) == 1500 and runs.total() <= 1500 + 2 * 2
    for index, count in runs.items():
        assert count == 1 or drover.show(f"{job}.{index}")["attempts"] >= count


def test_a_terminated_worker_ends_its_tasks(drover):
    job = drover.shell(f"{DAEMON}; sleep 999", "--no-rerun")
    pid = int(drover.await_line("daemon"))
    kill_and_wait(drover.worker_pid(), signal.SIGTERM)
    assert not is_alive(pid)
    assert "SIGTERM" in drover.finish(job)["detail"]


def test_deleting_the_state_directory_ends_everything(drover):
    drover.shell(f"{DAEMON}; sleep 999")
    pid = int(drover.await_line("daemon"))
    drover.execute(["rm", "-r", drover.home])
    wait_until(lambda: not drover.processes() and not is_alive(pid), "everything to end")
    assert existing([drover.home]) + list(drover.tmp.iterdir()) == []


def test_cancel_ends_a_job_that_ignores_sigterm(drover):
    drover.configure('kill_grace = "1s"\n')
    job = drover.shell("trap '' TERM; echo >ready; while :; do sleep 1; done")
    drover.await_line("ready")
    drover("cancel", job)
    shown = drover.finish(job)
    assert (shown["state"], shown["signal"]) == ("cancelled", "SIGKILL")


def test_cancel_lets_a_suspended_job_clean_up(drover):
    job = drover.shell("trap 'echo >cleaned; exit' TERM; echo $$ >pid; sleep 999 & wait")
    status = Path(f"/proc/{drover.await_line('pid')}/status")
    drover("suspend", job)
    wait_until(lambda: "stopped" in status.read_text(), "the job to stop")
    drover("cancel", job)
    assert drover.finish(job)["state"] == "cancelled"
    assert drover.read("cleaned") == "\n"


def test_idle_shepherds_leave_with_their_directories(drover):
    drover.finish(drover.submit("--cpus", "0", "--array", "1-20", "--", "true"))
    wait_until(lambda: len(drover.processes()) == 2, "only the server and the worker")
    assert list(drover.tmp.iterdir()) == []


@both_modes
def test_a_cancelled_python_job_leaves_no_shared_memory(drover, isolation):
    job, _, paths = start_sharing(drover, isolation)
    assert existing(paths) == (paths if isolation == "plain" else [])
    drover("cancel", job)
    assert drover.finish(job)["notes"] == []
    assert existing(paths) == []


def test_a_sealed_python_job_that_is_killed_outright_leaves_nothing(drover):
    job, pids, paths = start_sharing(drover, "sealed")
    kill_together(pids)
    assert drover.finish(job)["signal"] == "SIGKILL"
    assert existing(paths) == []
    assert drover("run", "--isolation", "sealed", "--", "sh", "-c", LIST_IPC).stdout == ""


@pytest.mark.parametrize("make", ["ipcmk -M 4096", "ipcmk -S 1", "ipcmk -Q", "touch /dev/shm/file"])
def test_the_next_sealed_task_finds_nothing_of_the_last(drover, make):
    drover.configure("[local]\ncpus = 1\n")
    job = drover.shell(f"echo $PPID >>shepherds; ({LIST_IPC}) >before{{index}}; {make}; "
                       f"({LIST_IPC}) >after{{index}}; readlink /proc/self/ns/ipc >namespace",
                       "--isolation", "sealed", "--array", "1-2")
    assert drover.finish(job)["state"] == "succeeded"
    assert drover.read("after1") != "" and drover.read("before2") == ""
    assert drover.await_line("namespace") != os.readlink("/proc/self/ns/ipc")
    assert len(set(drover.read("shepherds").split())) == 1


def test_a_posix_message_queue_does_not_outlast_a_sealed_task(drover):
    drover.configure("[local]\ncpus = 1\n")
    make = ("import ctypes, os, sys; flags = os.O_CREAT | os.O_EXCL; "
            "sys.exit(ctypes.CDLL('librt.so.1').mq_open(b'/queue', flags, 0o600, None) < 0)")
    job = drover.submit("--isolation", "sealed", "--array", "1-2", "--", PYTHON, "-c", make)
    assert drover.finish(job)["state"] == "succeeded"


def test_a_sealed_task_is_its_usual_user_with_no_privileges(drover):
    result = drover("run", "--isolation", "sealed", "--", "sh", "-c",
                    "id -u; grep CapEff /proc/self/status")
    assert result.stdout.split() == [str(drover.user.pw_uid), "CapEff:", "0" * 16]


def test_a_strangers_shared_memory_is_named_but_never_removed(drover, strangers_file):
    job = drover.submit("--output", "out", "--", PYTHON, "-c", f"""
import mmap, time
file = open("{strangers_file}", "r+b")
mapping = mmap.mmap(file.fileno(), 0)
print(flush=True)
time.sleep(999)""")
    drover.await_line("out")
    drover("cancel", job)
    assert str(strangers_file) in drover.finish(job)["notes"][0]
    assert strangers_file.exists()


@both_modes
def test_cleaning_follows_no_link_and_copes_with_read_only_folders(drover, isolation):
    thesis = drover.write(Path(drover.env["HOME"], "thesis"), "years of work")
    job = drover.shell("""echo $TMPDIR >tmp; cd $TMPDIR; mkdir -p a/b; touch a/b/file
                          ln -s $HOME home; ln -s $HOME a/home; ln $HOME/thesis hard
                          chmod 0 a/b; chmod 500 a .""", "--isolation", isolation)
    assert drover.finish(job)["state"] == "succeeded"
    assert existing([drover.await_line("tmp")]) == []
    assert thesis.read_text() == "years of work"


def test_a_link_in_place_of_the_temporary_directory_is_not_followed(drover):
    thesis = drover.write(Path(drover.env["HOME"], "thesis"), "")
    drover("run", "--", "sh", "-c", "echo $TMPDIR >tmp; rmdir $TMPDIR; ln -s $HOME $TMPDIR")
    assert existing([drover.await_line("tmp"), thesis]) == [thesis]


def test_cleaning_crosses_no_mount(drover):
    """This Drover runs in namespaces of its own, in which its jobs may mount."""
    data = drover.write(drover.directory("data") / "file", "")
    drover.execute(["unshare", "--map-root-user", "--mount", drover.program, "server", "start"])
    job = drover.finish(drover.shell(
        "echo $TMPDIR >tmp; touch $TMPDIR/own; mkdir $TMPDIR/data; mount --bind data $TMPDIR/data"))
    assert job["state"] == "succeeded" and "could not be removed" in job["notes"][0]
    assert os.listdir(drover.await_line("tmp")) == ["data"]
    assert data.exists()


@pytest.mark.parametrize("ending", ["exit", "drover"])
def test_a_nested_drover_ends_with_its_job(drover, ending):
    inner = "echo $TMPDIR $OMPI_MCA_btl_vader_backing_directory $$ >inner; sleep 999"
    job = drover.shell(f"echo $$ >pid; DROVER_HOME=$PWD/nested drover submit -- sh -c '{inner}'; "
                       + drover.gate(), "--no-rerun")
    *paths, pid = drover.await_line("inner").split()
    assert existing(paths) == paths
    if ending == "exit":
        drover.open_gate()
    else:
        kill_all_of_drover(drover, int(drover.read("pid")))
    drover.finish(job)
    assert not is_alive(int(pid)) and existing(paths) == []
    assert not any(str(drover.work / "nested") in words for words in drover.processes().values())
