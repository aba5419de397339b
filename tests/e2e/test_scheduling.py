"""Order, resources, arrays, dependencies and times, through real processes.

The policy's finer points are in tests/unit/core.
"""

from datetime import datetime

from harness import wait_until


def moment(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def test_priority_then_arrival(drover):
    drover.configure("[local]\ncpus = 1\n")
    drover.shell(drover.gate())
    for name, priority in [("a", 0), ("b", 5), ("c", 0), ("d", 5), ("e", -1)]:
        drover.shell(f"printf {name} >>order", "--priority", priority)
    drover.open_gate()
    drover("wait", "--all")
    assert drover.read("order") == "bdace"


def test_no_resource_or_cap_is_exceeded(drover):
    drover.configure('[local]\ncpus = 8\nmemory = "4G"\n'
                     '[local.resources]\nlicence = 3\ngpus = ["a"]\n')
    for number, limit in enumerate([["--cpus", "5"], ["--mem", "3G"], ["--resource", "licence=2"],
                                    ["--gpus", "1"], ["--array", "1-6%1"]]):
        drover.shell(f"mkdir lock{number} && sleep 0.02 && rmdir lock{number}",
                     "--array", "1-6", *limit)
    assert drover.json("wait", "--all")["tasks"]["succeeded"] == 30


def test_backfill_starts_only_what_cannot_delay_the_first_in_line(drover):
    drover.configure("[local]\ncpus = 2\n")
    drover.await_state(drover.shell(drover.gate(), "--time", "1h"), "running")
    wide = drover.shell("true", "--cpus", "2")
    long = drover.shell("true", "--time", "2h")
    drover("wait", drover.shell("true", "--time", "10m"))
    assert drover.show(long)["waiting_for"] == {
        "kind": "reserved", "resource": None, "jobs": [wide]}
    assert f"kept for job {wide}" in drover("why", long).stdout
    drover.open_gate()
    assert drover.finish(wide)["ended_at"] <= drover.finish(long)["started_at"]


def test_array_steps_and_lists(drover):
    drover.finish(drover.shell("echo {index} $DROVER_TASK_INDEX", "--array", "9,1-6:2,3"))
    assert {path.name: path.read_text() for path in drover.work.iterdir()} == {
        f"drover-1.{index}.out": f"{index} {index}\n" for index in (1, 3, 5, 9)}


def test_each_kind_of_dependency(drover):
    good = drover.shell(f"{drover.gate()}; touch done{{index}}", "--array", "1-3")
    bad = drover.shell(f"{drover.gate()}; false")
    cases = [("--after", good, None), ("--after", bad, "dependency"), ("--after-any", bad, None),
             ("--after-failure", bad, None), ("--after-failure", good, "dependency")]
    early = [drover.shell("true", option, parent) for option, parent, _ in cases]
    whole = drover.shell("ls done1 done2 done3", "--after", good)
    assert {drover.show(job)["state"] for job in early} == {"waiting"}
    drover.open_gate()
    drover("wait", "--all", status=1)
    late = [drover.shell("true", option, parent) for option, parent, _ in cases]
    for jobs in (early, late):
        assert [drover.finish(job)["cause"] for job in jobs] == [cause for *_, cause in cases]
    assert drover.show(whole)["state"] == "succeeded"


def test_retrying_a_parent_brings_its_dependents_back(drover):
    parent = drover.shell("[ -e fixed ]")
    other = drover.shell("false")
    child = drover.shell("true", "--after", parent)
    grandchild = drover.shell("true", "--after", child)
    doomed = drover.shell("true", "--after", f"{parent},{other}")
    drover("wait", "--all", status=1)
    assert f"drover retry {parent}" in drover.refused("retry", child)
    drover.write("fixed", "")
    drover("retry", parent)
    drover("wait", parent, child, grandchild)
    assert drover.finish(doomed)["cause"] == "dependency"


def test_start_time(drover):
    job = drover.finish(drover.shell("true", "--begin", "+1s"))
    assert job["state"] == "succeeded" and moment(job["started_at"]) >= moment(job["begin_at"])


def test_time_limit(drover):
    job = drover.finish(drover.submit("--time", "1s", "--", "sleep", "999"))
    assert (job["state"], job["cause"], job["signal"]) == ("failed", "time_limit", "SIGTERM")
    assert job["used"]["wall_s"] >= 1


def test_retries(drover):
    lucky = drover.shell("[ $DROVER_ATTEMPT = 3 ]", "--retries", "5")
    hopeless = drover.shell("false", "--retries", "1")
    assert [(job["state"], job["attempts"]) for job in map(drover.finish, (lucky, hopeless))] == [
        ("succeeded", 3), ("failed", 2)]


def test_jobs_wait_while_the_machine_offers_nothing(drover):
    drover.configure("[local]\ncpus = 0\n")
    job = drover.shell("touch ran")
    assert "No worker" in drover("why", job).stdout
    drover.configure("")
    # No command is sent, so the server must notice the file by itself.
    wait_until((drover.work / "ran").exists, "the job to run")


def test_holding_an_array_of_short_tasks_takes_its_leases_back(drover):
    job = drover.submit("--array", "1-1000000", "--output", "/dev/null", "--", "true")
    drover("wait", f"{job}.300")
    drover("hold", job)
    drover.await_state(job, "held")
    held = drover.show(job)
    drover("run", "--", "true")
    assert drover.show(job)["tasks"] == held["tasks"]
    assert held["attempts"] == held["tasks"]["succeeded"]


def test_a_job_cancelled_with_its_parent_is_cancelled(drover):
    parent = drover.shell("true", "--hold")
    drover("cancel", parent, drover.shell("true", "--after", parent))
    assert [job["state"] for job in drover.json("list")] == ["cancelled"] * 2


def test_a_cancelled_dependent_stays_away(drover):
    parent = drover.shell("[ $DROVER_ATTEMPT = 2 ]")
    child = drover.shell("true", "--after", parent)
    assert drover.finish(child)["cause"] == "dependency"
    drover("cancel", child)
    drover("retry", parent)
    drover("wait", parent)
    assert drover.show(child)["state"] == "cancelled"
