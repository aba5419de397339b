"""`drover events`: the history, following it, and readers that fall behind."""

import json
import signal
from contextlib import contextmanager

from harness import kill_and_wait, wait_until


def events(drover, *arguments):
    return [json.loads(line) for line in drover("events", *arguments).stdout.splitlines()]


@contextmanager
def following(drover, *arguments):
    with drover.start("events", "--follow", *arguments) as process:
        try:
            yield process
        finally:
            process.kill()


def read_through(follower, event, job):
    seen = []
    while not seen or (seen[-1]["event"], seen[-1].get("id")) != (event, job):
        seen.append(json.loads(follower.stdout.readline()))
    return seen


def test_the_history_of_all_jobs_or_of_one(drover):
    drover.finish(drover.shell("exit 3", "--name", "first"))
    drover("cancel", drover.submit("--hold", "--array", "1-3", "--", "true"))
    seen = events(drover)
    assert [(e["id"], e["event"], e["state"]) for e in seen] == [
        (1, "submitted", None), (1, "started", None), (1, "ended", "failed"),
        (2, "submitted", None), (2, "cancelled", None), (2, "ended", "cancelled")]
    assert [e["sequence"] for e in seen] == [1, 2, 3, 4, 5, 6]
    assert (seen[2]["name"], seen[2]["at"]) == ("first", drover.show(1)["ended_at"])
    assert events(drover, 2) == events(drover, "--after", 3) == seen[3:]
    assert "the latest is 6" in drover.refused("events", "--after", 7)
    assert "not a sequence number" in drover.refused("events", "--after", "-1")
    assert "no job 3" in drover.refused("events", 3)


def test_following_rides_out_a_crash_and_a_stop(drover):
    job = drover.submit("--hold", "--", "true")
    with following(drover, job) as follower:
        seen = read_through(follower, "submitted", job)
        kill_and_wait(drover.server_pid())
        drover.submit("--hold", "--", "true")
        drover("server", "stop")
        drover("release", job)
        seen += read_through(follower, "ended", job)
    assert seen == events(drover, job)


def test_a_stalled_reader_holds_nobody_up_and_loses_nothing(drover):
    drover.write("jobs", '{"command": ["true"], "hold": true}\n' * 1200)
    drover.submit("--hold", "--", "true")
    with following(drover, "--after", 0) as follower:
        seen = read_through(follower, "submitted", 1)
        follower.send_signal(signal.SIGSTOP)
        drover("submit", "--jobs", "jobs")
        drover("run", "--", "true")
        follower.send_signal(signal.SIGCONT)
        seen += read_through(follower, "ended", 1202)
    assert [e["sequence"] for e in seen] == list(range(1, 1205))


def test_a_reader_is_told_what_retention_has_removed(drover):
    drover.configure('retention = "1s"')
    drover("run", "--", "true")
    drover.submit("--hold", "--", "true")
    wait_until(lambda: len(events(drover)) == 1, "job 1 to be removed")
    missed, kept = events(drover, "--after", 1)
    assert missed == {"event": "missed", "count": 2}
    assert (kept["sequence"], kept["id"]) == (4, 2)
