"""A task gets the CPUs, memory, devices and time that it asked for, and no more."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import wait_until

PYTHON = "/usr/bin/python3"
MIB = 1 << 20
CPUS = sorted(os.sched_getaffinity(0))
SHOW_CPUS = [PYTHON, "-c",
             "import os; print(os.getenv('OMP_NUM_THREADS'), *sorted(os.sched_getaffinity(0)))"]

needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")


def touch(mebibytes, then="pass"):
    return f"import os, time; block = b'x' * ({mebibytes} << 20); {then}"


def threads_and_cpus(drover, *options, **keywords):
    threads, *cpus = drover("run", *options, "--", *SHOW_CPUS, **keywords).stdout.split()
    return threads, [int(cpu) for cpu in cpus]


def only_worker(drover):
    drover.worker_pid()
    return drover.json("status")["workers"][0]


def test_the_worker_offers_only_what_its_allocation_has(drover):
    drover.execute(["taskset", "-c", CPUS[0], drover.program, "server", "start"],
                   env={"SLURM_JOB_ID": "7", "SLURM_MEM_PER_NODE": "1024"})
    worker = only_worker(drover)
    assert (worker["cpus"], worker["memory_bytes"]) == (1, 1024 * MIB)


@needs_two_cpus
def test_tasks_that_state_their_cpus_are_pinned_apart(drover):
    first = drover.shell("sleep 999", "--cpus", "1")
    drover.await_state(first, "running")
    threads, cpus = threads_and_cpus(drover, "--cpus", "1")
    assert threads == "1" and len(cpus) == 1
    assert drover.show(first + 1)["granted"]["cpu_ids"] == cpus
    assert drover.show(first)["granted"]["cpu_ids"] != cpus


@needs_two_cpus
@pytest.mark.parametrize("config, options, threads", [
    ("", [], "None"),
    ("[local]\npin = false\n", ["--cpus", "1"], "1"),
    (f"[local]\ncpus = {len(CPUS) + 1}\n", ["--cpus", "1"], "1"),
], ids=["unstated", "turned-off", "oversubscribed"])
def test_other_tasks_are_not_pinned(drover, config, options, threads):
    drover.configure(config)
    drover("server", "start")
    assert threads_and_cpus(drover, *options) == (threads, CPUS)


def test_a_task_keeps_its_own_thread_count(drover):
    assert threads_and_cpus(drover, "--cpus", "1", env={"OMP_NUM_THREADS": "7"})[0] == "7"


def test_gpus_and_named_resources_are_handed_out_by_id(drover):
    drover.configure('[local]\ncpus = 4\n[local.resources]\ngpus = 3\nlicence = 4\n'
                     'port = ["a", "b"]\n')
    show = 'echo "[$CUDA_VISIBLE_DEVICES]" $DROVER_RESOURCE_PORT $DROVER_RESOURCE_LICENCE'
    drover.shell(f"{show}; sleep 999", "--gpus", "2", "--resource", "port=1", "--output", "out")
    assert drover.await_line("out") == "[0,1] a"
    second = drover("run", "--gpus", "1", "--resource", "port=1", "--resource", "licence=3",
                    "--", "sh", "-c", show)
    assert second.stdout == "[2] b 3\n"
    none = drover("run", "--", "printenv", "CUDA_VISIBLE_DEVICES",
                  env={"CUDA_VISIBLE_DEVICES": "0"})
    assert none.stdout == "\n"


def test_memory_is_limited_in_a_child_of_the_script(drover):
    job = drover.finish(drover.shell(f'{PYTHON} -c "{touch(200, "time.sleep(999)")}"; true',
                                     "--mem", "50M"))
    assert (job["cause"], job["signal"]) == ("out_of_memory", "SIGKILL")
    assert job["used"]["peak_memory_bytes"] > 50 * MIB
    assert "limit of 50 MiB" in job["detail"]


def test_memory_is_summed_over_the_tree_detached_processes_too(drover):
    one = f'(setsid {PYTHON} -c "{touch(40, "time.sleep(999)")}" &)'
    job = drover.shell(f"{one}; {one}; {one}; sleep 999", "--mem", "100M")
    assert drover.finish(job)["cause"] == "out_of_memory"


def test_shared_pages_count_once(release_drover):
    program = touch(100, "[os.fork() for _ in range(3)]; time.sleep(0.7)")
    job = release_drover.finish(release_drover.submit("--mem", "200M", "--", PYTHON, "-c", program))
    assert job["state"] == "succeeded"
    assert 100 * MIB < job["used"]["peak_memory_bytes"] < 200 * MIB


def test_memory_that_is_only_reserved_does_not_count(drover):
    drover("run", "--mem", "50M", "--", PYTHON, "-c",
           "import mmap, time; block = mmap.mmap(-1, 1 << 30); time.sleep(0.2)")


def test_pages_of_a_mapped_file_do_not_count(drover):
    if subprocess.check_output(["stat", "-f", "-c", "%T", drover.work]) == b"tmpfs\n":
        pytest.skip("files in tmpfs are memory")
    with drover.write("index", "").open("wb") as file:
        file.truncate(100 * MIB)
    drover("run", "--mem", "50M", "--", PYTHON, "-c",
           "import mmap, time; file = open('index', 'r+b'); pages = mmap.mmap(file.fileno(), 0); "
           "pages.find(b'x'); time.sleep(0.3)")


@pytest.mark.skipif(not shutil.which("java", path="/usr/bin"), reason="needs Java")
def test_a_jvm_runs_in_a_gigabyte(drover):
    drover("run", "--mem", "1G", "--", "java", "-version")


def test_a_task_with_too_little_memory_can_grow(drover):
    job = drover.finish(drover.submit("--mem", "64M", "--grow-mem", "2", "--", PYTHON, "-c",
                                      touch(90, "time.sleep(0.5)")))
    history = [(attempt["cause"], attempt["granted"]["memory_bytes"])
               for attempt in job["attempt_history"]]
    assert history == [("out_of_memory", 64 * MIB), (None, 128 * MIB)]


def test_there_is_no_hidden_memory_limit(drover):
    available_kib = int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0])
    if available_kib < 10 << 20:
        pytest.skip("needs 10 GiB of free memory")
    job = drover.finish(drover.submit("--", PYTHON, "-c", touch(6144)))
    assert job["state"] == "succeeded" and job["used"]["peak_memory_bytes"] > 6144 * MIB


def test_a_task_with_no_limit_counts_at_its_measured_use(drover):
    drover.configure('[local]\ncpus = 2\nmemory = "300M"\n')
    unlimited = drover.submit("--", PYTHON, "-c", touch(200, "time.sleep(999)"))
    wait_until(lambda: only_worker(drover)["unreserved_memory_bytes"] > 180 * MIB, "a measurement")
    job = drover.submit("--mem", "200M", "--", "true")
    assert drover.show(job)["waiting_for"]["resource"] == "memory"
    drover("cancel", unlimited)
    assert drover.finish(job)["state"] == "succeeded"


def test_nothing_starts_while_the_machine_is_short_of_memory(drover):
    drover.configure('[local]\nmin_free_memory = "1000T"\n')
    job = drover.submit("--", "true")
    wait_until(lambda: "memory" in drover("why", job).stdout, "the reason")
    assert only_worker(drover)["short_of_memory"] and drover.show(job)["state"] == "queued"
    drover.configure("")
    assert drover.finish(job)["state"] == "succeeded"


def test_usage_covers_detached_processes_and_not_the_shepherd(drover):
    burn = "import time\nwhile time.process_time() < 0.3: pass"
    job = drover.finish(drover.shell(f"(setsid {PYTHON} -c '{burn}' &) | cat"))
    assert job["used"]["cpu_s"] >= 0.3
    assert 0 < drover.finish(drover.submit("--", "true"))["used"]["peak_memory_bytes"] < 4 * MIB


def test_a_time_limit_sends_sigterm_first(drover):
    job = drover.finish(drover.shell("trap 'echo saved >&2; exit 0' TERM; sleep 999 & wait",
                                     "--time", "1s"))
    assert (job["cause"], job["error_tail"]) == ("time_limit", "saved\n")
    assert job["used"]["wall_s"] >= 0.99


def test_suspension_stops_the_whole_tree_and_its_clock(drover):
    drover.configure("[local]\ncpus = 2\n")
    job = drover.shell(f"setsid sleep 999 & echo $! >pid; {drover.gate()}", "--time", "4s")
    status = Path(f"/proc/{drover.await_line('pid')}/status")
    drover("suspend", job)
    wait_until(lambda: "stopped" in status.read_text(), "the detached process to stop")
    assert drover.finish(drover.shell("sleep 999", "--time", "4s"))["cause"] == "time_limit"
    drover.open_gate()
    drover("resume", job)
    assert drover.finish(job)["state"] == "succeeded"
