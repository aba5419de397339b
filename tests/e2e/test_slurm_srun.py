"""srun and salloc, inside and outside a job, and MPI programs under them."""

import os
import pty
import shutil
import signal
import subprocess

import pytest

from harness import is_alive, wait_until

LIBRARIES = ["openmpi", "mpich"]
WORLD = r"""
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, size, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc > 1 && rank == 1) {
        if (strcmp(argv[1], "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 5);
        _exit(6);
    }
    if (argc > 1) sleep(999);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("size %d sum %d\n", size, sum);
    return MPI_Finalize();
}
"""
# Writes a line for each SIGUSR1, and ends on SIGUSR2.
LISTENER = """#!/usr/bin/python3
import os, signal
signals = {signal.SIGUSR1, signal.SIGUSR2}
signal.pthread_sigmask(signal.SIG_BLOCK, signals)
with open("heard" + os.environ["SLURM_PROCID"], "w", buffering=1) as heard:
    print("ready", file=heard)
    while signal.sigwait(signals) == signal.SIGUSR1:
        print("USR1", file=heard)
"""


def sorted_lines(text):
    return sorted(text.splitlines())


def await_heard(drover, count):
    expected = ["ready\n" + "USR1\n" * count] * 2
    wait_until(lambda: [drover.read("heard0"), drover.read("heard1")] == expected, expected[0])


@pytest.fixture(scope="session")
def worlds(tmp_path_factory):
    directory = tmp_path_factory.mktemp("worlds")
    (directory / "world.c").write_text(WORLD)
    for library in LIBRARIES:
        subprocess.run([f"mpicc.{library}", "world.c", "-o", library], cwd=directory, check=True)
    return directory


@pytest.fixture
def mpi(release_slurm, worlds):
    for library in LIBRARIES:
        shutil.copy(worlds / library, release_slurm.drover.work)
    return release_slurm


def test_outside_a_job_srun_makes_one(slurm, drover):
    drover.directory("sub")
    line = "srun -n 3 -l --mem=1G -t 5 -D sub sh -c 'echo $SLURM_PROCID {id} ${PWD##*/}'"
    assert sorted_lines(slurm(line)) == [f"{rank}: {rank} {{id}} sub" for rank in range(3)]
    shown = drover.show(1)
    assert shown["name"] == "sh"
    assert shown["requested"].items() >= dict(cpus=3, memory_bytes=2**30, time_limit_s=300).items()
    assert not list(drover.work.glob("**/*.out"))


def test_the_status_is_the_highest_of_the_tasks(slurm):
    message = slurm.fails("srun -n 4 sh -c 'exit $((SLURM_PROCID / 2 * 3))'", 3)
    assert message.startswith("srun: error: ")
    assert message.endswith(": tasks 2-3: Exited with exit code 3\n")
    assert ": task 0: Killed\n" in slurm.fails("srun sh -c 'kill -9 $$'", 137)
    assert "execve(): nosuch: No such file or directory" in slurm.fails("srun nosuch", 2)
    slurm.fails("srun -K -n 2 sh -c '[ $SLURM_PROCID = 0 ] && exit 4; sleep 999'", 4)
    assert "Requested node configuration is not available" in slurm.fails("srun -n 5 true")
    assert "time" in slurm.fails("srun -t 0:01 sleep 999", 143)


def test_input_goes_to_every_task_or_to_the_chosen_one(slurm):
    assert slurm("seq 100000 | srun -n 2 wc -l") == "100000\n" * 2
    assert sorted_lines(slurm("seq 3 | srun -n 2 -l -i 1 wc -l")) == ["0: 0", "1: 3"]
    assert slurm("echo 'echo read' | srun -n1 --cpu-bind=q sh -s") == "read\n"
    # One that does not read must not hold up the one that does.
    script = f"if [ $SLURM_PROCID = 0 ]; then wc -l; touch gate; else {slurm.drover.gate()}; fi"
    assert slurm(f"seq 100000 | srun -n 2 sh -c '{script}'") == "100000\n"


def test_lines_of_tasks_do_not_mix_and_files_follow_patterns(slurm, drover):
    output = slurm.batch("""srun sh -c 'seq -f "$SLURM_PROCID %060g" 3000'
        srun -o 'logs/%j.%s-%2t' -e err sh -c 'echo out $SLURM_PROCID; echo err >&2'
        srun -n 1 -l -o one printf unfinished
        echo '0 echo first %t\n* echo rest %t %o' >programs; srun -o many --multi-prog programs
    """, "-n 3")
    assert sorted_lines(output) == [f"{rank} {n:060}" for rank in range(3) for n in range(1, 3001)]
    assert [drover.read(f"logs/1.1-0{rank}") for rank in (0, 2)] == ["out 0\n", "out 2\n"]
    assert (drover.read("err"), drover.read("one")) == ("err\n" * 3, "0: unfinished\n")
    assert sorted_lines(drover.read("many")) == ["first 0", "rest 1 0", "rest 2 1"]
    assert slurm("sacct -nXP -o JobID") == "1\n"
    assert "No space left" in slurm.fails("srun -l -o /dev/full echo lost")


def test_steps_share_the_jobs_cpus(slurm, drover):
    step = "srun -Q -n 1 --exclusive sh -c 'echo $SLURM_STEP_ID >>started; " + drover.gate() + "'"
    job = slurm.submit('-n 2 --wrap "$STEPS"', env={"STEPS": f"""
        {step} & {step} &
        until [ $(cat started | wc -l) = 2 ]; do sleep 0.02; done 2>/dev/null
        srun -n 3 true; srun -N 2 true; srun --overlap -n 1 echo overlapped
        srun -n 1 echo waited; wait"""})
    wait_until(lambda: "step creation temporarily" in drover.read(f"slurm-{job}.out"), "a wait")
    drover.open_gate()
    assert drover.finish(job)["state"] == "succeeded"
    output = drover.read(f"slurm-{job}.out")
    assert f"for job {job}: More processors requested than permitted\n" in output
    assert "not available\noverlapped\n" in output and output.endswith("busy)\nwaited\n")
    assert sorted_lines(drover.read("started")) == ["0", "1"]


def test_a_signal_reaches_each_task_once_and_spares_the_script(slurm, drover):
    drover.write("listen", LISTENER, 0o755)
    drover.write("job.sh", """#!/bin/bash
trap 'kill -USR1 $step' HUP
srun listen & step=$!
until wait $step; do :; done; echo survived""")
    job = slurm.submit("-n 2 job.sh")
    await_heard(drover, 0)
    slurm(f"scancel {job} --signal USR1")
    await_heard(drover, 1)
    slurm(f"scancel --batch -s HUP {job}")
    await_heard(drover, 2)
    slurm(f"scancel -s USR2 {job}")
    assert drover.finish(job)["state"] == "succeeded"
    await_heard(drover, 2)
    assert drover.read(f"slurm-{job}.out") == "survived\n"


def test_the_warning_before_the_time_limit_goes_to_the_step(slurm, drover):
    drover.write("listen", LISTENER, 0o755)
    assert slurm.batch("srun listen; echo $?", "-t 1 --signal=USR2@57") == "0\n"


def test_signals_to_srun_reach_its_job(slurm, drover):
    drover.write("listen", LISTENER, 0o755)
    with drover.spawn(["srun", "-Q", "-n", "2", "./listen"]) as srun:
        await_heard(drover, 0)
        srun.send_signal(signal.SIGUSR1)
        await_heard(drover, 1)
        srun.send_signal(signal.SIGTERM)
        assert srun.wait() == 128 + signal.SIGTERM


def test_tasks_end_with_their_srun_or_their_job(slurm, drover):
    task = "sh -c 'trap \"\" TERM; echo $$ >$0; exec sleep 999'"
    drover.write("job.sh", f"#!/bin/sh\nsrun {task} first & echo $! >step; wait; srun {task} last")
    job = slurm.submit("job.sh")
    first = int(drover.await_line("first"))
    os.kill(int(drover.await_line("step")), signal.SIGKILL)
    last = int(drover.await_line("last"))
    wait_until(lambda: not is_alive(first), "the first task to end")
    slurm(f"scancel {job}")
    assert drover.finish(job)["state"] == "cancelled" and not is_alive(last)


@pytest.mark.parametrize("command", ["srun --pty -n 2 sh", "salloc -n 2 sh"])
def test_a_shell_on_a_terminal(slurm, drover, command):
    keyboard, terminal = pty.openpty()
    with drover.spawn(command.split(), stdin=terminal, stdout=terminal, stderr=terminal) as shell:
        drover.write("inside", "test -t 0 && srun -i none printenv SLURM_PROCID | sort >ranks\n")
        os.write(keyboard, b"sh inside; exit 9\n")
        assert shell.wait(timeout=60) == 9
    os.close(keyboard)
    os.close(terminal)
    assert drover.read("ranks") == "0\n1\n"


def test_salloc_runs_a_command_in_an_allocation(slurm):
    result = slurm.run("salloc -n 2 sh -c 'echo $SLURM_JOB_ID; srun echo task; exit 3'", status=3)
    assert result.stdout == "1\ntask\ntask\n"
    assert result.stderr.endswith("salloc: Granted job allocation 1\n"
                                  "salloc: Relinquishing job allocation 1\n")


@pytest.mark.parametrize("library", LIBRARIES)
def test_an_mpi_program_forms_one_world(mpi, library):
    assert mpi.run(f"srun -n 4 ./{library}").stdout == "size 4 sum 6\n" * 4
    steps = f"srun -n 2 --mpi=pmi2 ./{library} & srun -n 2 ./{library}; wait; srun -n 1 ./{library}"
    assert mpi.batch(steps, "-n 4") == "size 2 sum 1\n" * 4 + "size 1 sum 0\n"


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("how, status", [("abort", 5), ("vanish", 6)])
def test_the_end_of_one_rank_ends_the_world(mpi, library, how, status):
    mpi.run(f"srun -n 2 ./{library} {how}", status=status)


def test_without_its_library_an_open_mpi_program_stops_and_names_mpirun(mpi):
    prefix = mpi.drover.root / "partial"
    shutil.copytree(mpi.drover.prefix, prefix, symlinks=True, ignore=shutil.ignore_patterns("lib"))
    result = mpi.run(f"{prefix}/libexec/drover/slurm/srun -n 2 ./openmpi", status=1)
    assert "mpirun" in result.stderr and "size" not in result.stdout


@pytest.mark.parametrize("library", LIBRARIES)
def test_mpirun_takes_the_jobs_size(mpi, library):
    assert mpi.batch(f"mpirun.{library} ./{library}", "-n 3") == "size 3 sum 3\n" * 3
    assert mpi.batch(f"mpirun.{library} -np 2 ./{library}", "-c 2") == "size 2 sum 1\n" * 2
    within_step = f"srun -n 1 -c 2 mpirun.{library} -np 2 ./{library}"
    assert mpi.batch(within_step, "-c 2") == "size 2 sum 1\n" * 2
