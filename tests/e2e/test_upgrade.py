"""Upgrades from a real build of each release, which is made from the repository's history."""

import fcntl
import os
import re
import signal
import subprocess

import pytest

from conftest import REPOSITORY, drover_for, public_directory
from harness import kill_and_wait, ordinary_user, wait_until
from test_releases import RELEASES, assert_keeps

pytestmark = [pytest.mark.slow, pytest.mark.timeout(2400)]

NEW_BUILD = REPOSITORY / "build/release"


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


def unpack(release, folder):
    folder.mkdir(parents=True, exist_ok=True)
    commit = (release / "commit").read_text().strip()
    run("tar", "-x", "-C", folder, input=run("git", "archive", commit, cwd=REPOSITORY))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def old_build(release):
    source = REPOSITORY / "build/releases" / release.name
    source.mkdir(parents=True, exist_ok=True)
    with open(source / "lock", "w") as lock:  # Other tests may want it at the same time.
        fcntl.flock(lock, fcntl.LOCK_EX)
        unpack(release, source)
        run(source / "scripts/build", "release")
    return source / "build/release"


@pytest.fixture
def old_drover(old_build):
    with public_directory() as prefix:
        run("cmake", "--install", old_build, "--prefix", prefix)
        with drover_for(prefix, ordinary_user()) as drover:
            yield drover


@pytest.mark.parametrize("ending", ["stopped", "killed"])
def test_finished_running_and_queued_jobs_go_on(old_drover, ending):
    drover = old_drover
    drover.configure("[local]\ncpus = 2\n")
    drover.write("lines", "a\nb c\n")
    finished = [drover.shell("echo early"), drover.shell("test -e mended"),
                drover.submit("--each-line", "lines", "--output-log", "o", "--", "echo", "{line}")]
    shown = {job: drover.finish(job) for job in finished}
    running = drover.shell(f"echo {{index}} >>ran; {drover.gate()}", "--array", "1-6")
    waiting = drover.shell("cat ran", "--after", running)
    held = drover.shell("echo released", "--hold")
    queued = int(drover.use_dialect("slurm").execute(
        ["sbatch", "--parsable", "--wrap", "echo $SLURM_JOB_ID"]).stdout)
    wait_until(lambda: len(drover.read("ran").split()) == 2, "two tasks")
    old_server, old_worker = drover.server_pid(), drover.worker_pid()

    with drover.start("wait", waiting) as old_client:
        run("cmake", "--install", NEW_BUILD, "--prefix", drover.prefix)
        if ending == "stopped":
            drover("server", "stop")
        else:
            kill_and_wait(old_server, signal.SIGKILL)
        assert os.path.samefile(f"/proc/{drover.server_pid()}/exe", drover.program)
        assert drover.worker_pid() == old_worker
        for job, before in shown.items():
            assert_keeps(before, drover.show(job), {"why"}, job)
        drover.open_gate()
        assert old_client.wait() == 0

    drover.write("mended", "")
    drover("retry", finished[1])
    drover("release", held)
    drover("wait", *finished, running, held, queued)
    assert drover.show(running)["attempts"] == 6
    assert sorted(drover("logs", waiting).stdout.split()) == list("123456")
    assert [drover("logs", job).stdout for job in (finished[0], finished[2], held, queued)] == [
        "early\n", "a\nb c\n", "released\n", f"{queued}\n"]
    drover("server", "stop")
    assert os.path.samefile(f"/proc/{drover.worker_pid()}/exe", drover.program)
    assert drover("run", "--", "echo", "new").stdout == "new\n"


def options_by_command(drover):
    commands = re.findall(r"(?m)^  ([a-z]+(?: [a-z]+)?)  ", drover("--help").stdout)
    return {(command, option) for command in commands for option in re.findall(
        r"(?m)^ +(?:-\w, )?(--[a-z-]+)", drover(*command.split(), "--help").stdout)}


def test_the_changelog_names_each_option_that_is_gone(old_drover, release_drover):
    old = options_by_command(old_drover)
    assert ("worker start", "--access") in old
    changelog = (REPOSITORY / "CHANGELOG.md").read_text()
    assert [(command, option) for command, option in old - options_by_command(release_drover)
            if f"{command} {option}" not in changelog] == []


def test_its_manual_works_on_this_build(release, tmp_path):
    unpack(release, tmp_path)
    (tmp_path / "build").mkdir()
    (tmp_path / "build/release").symlink_to(NEW_BUILD)
    # That one test demands that an event has no further key, which the manual does not promise.
    subprocess.run(["/usr/bin/python3", "-m", "pytest", "-q", "tests/e2e/test_docs.py",
                    "-k", "not test_an_event_has_the_keys_shown"],
                   cwd=tmp_path, env={**os.environ, "DROVER_TEST_PRESET": "release"}, check=True)
