"""A job gets its arguments, script and environment byte for byte."""

import os
import resource
import signal

import pytest


def test_awkward_arguments_arrive_unchanged(drover):
    words = ["it's", "a b", "", "\t", "\n", "$HOME", "\udcff", "[a,b]", "--help", "--"]
    assert drover("run", "--", "printf", "[%s]", *words).stdout == "".join(f"[{w}]" for w in words)
    assert drover.show(1)["command"][2:] == [word.replace("\udcff", "\ufffd") for word in words]


def test_the_environment_arrives_unchanged(drover):
    env = {"BASH_FUNC_module%%": '() {  echo "module got";\n echo "$@"\n}', "ODD": "a,b=c\nd\udcff"}
    seen = drover("run", "--env", "MORE=x,y=z", "--", "env", "-0", env=env).stdout.split("\0")
    assert {f"{name}={value}" for name, value in env.items()} | {"MORE=x,y=z"} <= set(seen)
    assert drover("run", "--", "bash", "-c", "module load x", env=env).stdout == (
        "module got\nload x\n")


def test_only_the_three_placeholders_are_replaced(drover):
    words = ["{id}.{index}", "{{index}}", "{print $1}", "${index}", "{line}", "{}"]
    assert drover("run", "--array", "5", "--", "printf", "%s|", *words).stdout == (
        "1.5|{index}|{print $1}|${index}|{line}|{}|")


def test_a_directory_named_like_a_placeholder(drover):
    directory = drover.directory("{id}")
    assert drover("run", "--", "pwd", cwd=directory).stdout == f"{directory}\n"


def test_a_line_is_one_argument_and_never_a_command(drover):
    drover.write("lines", "a; touch x\n $(touch x) {index} \n")
    assert drover("run", "--each-line", "lines", "--", "printf", "[%s]", "{line}").stdout == (
        "[a; touch x][ $(touch x) {index} ]")
    assert not (drover.work / "x").exists()
    assert "line 2 of lines" in drover.show(1)["notes"][0]


def test_odd_names(drover):
    names = ["1/12 (x)", ".command.run", "5abc", "n" * 256]
    jobs = [drover.shell("echo hello", "--name", name) for name in names]
    assert [drover.finish(job)["name"] for job in jobs] == names
    assert sorted(os.listdir(drover.work)) == [f"drover-{job}.out" for job in jobs]


def test_the_submitted_text_of_a_script_runs(drover):
    script = drover.write("job.sh", '#!/bin/bash\n#DROVER --name "a b" --time 1h  # why\n'
                                    '#DROVER --mem=1G\necho "${BASH_VERSION:+bash} $1"\n')
    job = drover.submit("--hold", "--time", "2h", "--script", "job.sh", "x y")
    script.unlink()
    drover("release", job)
    ended = drover.finish(job)
    assert drover.read(f"drover-{job}.out") == "bash x y\n"
    assert (ended["name"], ended["requested"]["time_limit_s"],
            ended["requested"]["memory_bytes"]) == ("a b", 7200, 1 << 30)


def test_the_first_command_leaves_no_pipe_with_the_server(drover):
    script = "id=$(drover submit -- true 2>&1 3>&1 9>&1); echo $id"
    assert drover.execute(["sh", "-c", script]).stdout == "1\n"


def test_the_first_client_passes_nothing_of_its_own_to_later_jobs(release_drover):
    drover = release_drover

    def spoil():
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGUSR2])
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, hard))
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    drover("status", umask=0o777 & ~0o700, cwd=drover.directory("first"), env={"FIRST": "1"},
           preexec_fn=spoil)
    probe = 'umask; pwd; echo "${FIRST:-unset}"; ulimit -n; nproc'
    direct = drover.execute(["sh", "-c", probe], umask=0o027).stdout
    assert drover("run", "--", "sh", "-c", probe, umask=0o027).stdout == direct
    masks = drover("run", "--", "grep", "-E", "Sig(Blk|Ign)", "/proc/self/status").stdout.split()
    # glibc keeps two real-time signals to itself.
    assert [int(mask, 16) & 0x7fffffff for mask in masks[1::2]] == [0, 0]


@pytest.mark.parametrize("option",
                         [["--script", "-"], ["--each-line", "-", "--", "echo", "{line}"]])
def test_files_can_come_from_standard_input(drover, option):
    assert drover("run", *option, input="echo hi\n").stdout.endswith("hi\n")


def test_a_job_can_submit_and_wait(drover):
    drover.configure("[local]\ncpus = 1\n")
    inner = "echo $DROVER_JOB_ID ${DROVER_TASK_INDEX:-none}"
    result = drover("run", "--cpus", "0", "--array", "3", "--",
                    "drover", "run", "--", "sh", "-c", inner)
    assert result.stdout == "2 none\n"
