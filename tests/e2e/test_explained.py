"""drover why, show and doctor."""

import re

from harness import wait_until


def why(drover, target):
    return drover("why", target).stdout


def test_why_a_job_waits(drover):
    drover.configure('[local]\ncpus = 4\nmemory = "4G"\n[local.resources]\nlicence = 1\n')
    holder = drover.shell(drover.gate(), "--mem", "3G", "--resource", "licence=1")
    capped = drover.shell(drover.gate(), "--array", "1-5%1")
    for job in (holder, capped):
        drover.await_state(job, "running")
    assert "cap (%1)" in why(drover, capped) and "cap (%1)" in why(drover, f"{capped}.4")
    for options, phrases in [
        (["--hold"], ["on hold", "drover release 3"]),
        (["--after", holder], [f"depends on job {holder}"]),
        (["--begin", "2099-01-01T10:00"], ["2099-01-01 10:00:00"]),
        (["--mem", "2G"], ["needs 2 GiB", f"held by job {holder}", "first in line"]),
        (["--resource", "licence=1"], ["waits for licence", "0 of 1", f"held by job {holder}"]),
        (["--cpus", "3"], ["waits for CPUs", "2 of 4", f"jobs {holder}, {capped}"]),
    ]:
        text = why(drover, drover.shell("true", *options))
        # The measured use of the capped job, which states no memory, may add it to the holders.
        assert all(phrase in text.replace("by jobs", "by job") or phrase in text
                   for phrase in phrases), text


def test_why_sees_that_every_slot_waits_for_the_job(drover):
    drover.configure("[local]\ncpus = 1\n")
    drover.shell("drover run -- true")
    wait_until(lambda: len(drover.json("list")) == 2, "the inner job")
    wait_until(lambda: "themselves waiting for it" in why(drover, 2), "the deadlock to be seen")
    assert "--cpus 0" in why(drover, 2)


def test_why_a_job_that_no_longer_fits_waits(drover):
    drover.configure("[local]\ncpus = 4\n")
    job = drover.shell("true", "--cpus", "4", "--hold")
    drover.configure("[local]\ncpus = 2\n")
    drover("run", "--", "true")
    drover("release", job)
    assert "the most that a task can have here is 2" in why(drover, job)
    drover("run", "--", "true")


def test_why_a_job_failed(drover):
    for script, options, phrases in [
        ("seq 20 >&2; echo bad input >&2; exit 3", [], ["code 3", "| 20", "| bad input", "retry"]),
        ("kill -ABRT $$", [], ["killed by SIGABRT"]),
        ("sleep 999", ["--time", "1s"], ["time limit", "--time 2s"]),
        ("frobnicate", [], ["127", "frobnicate"]),
        ("true", ["--after", "1"], ["needed job 1 to succeed", "drover retry 1"]),
    ]:
        job = drover.shell(script, *options)
        drover.finish(job)
        text = why(drover, job)
        assert all(phrase in text for phrase in phrases) and text.count("\n") <= 12, text


def test_why_groups_the_failures_of_an_array(drover):
    job = drover.shell("case {index} in 1?) echo no data >&2; exit 2;; 7) kill -SEGV $$;; esac",
                       "--array", "1-20")
    assert drover.finish(job)["failures"] == [
        {"cause": "exit", "exit_code": 2, "signal": None, "count": 10,
         "examples": [10, 11, 12, 13, 14]},
        {"cause": "signal", "exit_code": None, "signal": "SIGSEGV", "count": 1, "examples": [7]}]
    text = why(drover, job)
    assert "exit 2: 10 tasks (10, 11, 12, 13, 14, ...)" in text and "SIGSEGV: 1 task (7)" in text
    assert f"{job}.10: no data" in text


def test_show_has_every_attempt_and_the_timeline(drover):
    job = drover.shell("[ $DROVER_ATTEMPT = 2 ]", "--hold", "--retries", "1", "--mem", "1G")
    drover("release", job)
    assert [moment["event"] for moment in drover.finish(job)["timeline"]] == [
        "submitted", "released", "started", "finished", "started", "finished", "ended"]
    text = drover("show", job).stdout
    assert len(re.findall(r"requested +granted +used", text)) == 2
    assert len(re.findall(r"memory +1 GiB +1 GiB +[\d.]+ \w+ at the peak", text)) == 2
    assert "attempt 1 failed (exit 1)" in text


def test_doctor(drover):
    findings = {entry["topic"]: entry for entry in drover.json("doctor")["findings"]}
    assert {"server", "offer", "memory", "isolation", "state", "logout"} <= set(findings)
    assert str(drover.home) in findings["state"]["finding"]
    drover.configure("nonsense = 1\n")
    assert "config.toml:1" in drover("doctor", status=1).stdout
