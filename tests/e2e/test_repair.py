"""drover doctor --repair."""

import gzip
import json
import os
import random
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from faults import COUNTING_JOB, SCALE, pids_in_role, send
from harness import kill_and_wait, wait_until

PAGE_BYTES = 4096


def ids_in(ranges):
    return {job for span in ranges for job in range(span["first"], span["last"] + 1)}


def overwrite(path, page, count=1, content=None):
    with open(path, "r+b") as file:
        file.seek(page * PAGE_BYTES)
        file.write(content or b"\x5a" * (count * PAGE_BYTES))


def sql(drover, statement):
    with closing(sqlite3.connect(drover.home / "store.db")) as database, database:
        return database.execute(statement).fetchall()


def leaf_pages(drover, table):
    return [page - 1 for page, in sql(
        drover, f"SELECT pageno FROM dbstat WHERE name = '{table}' AND pagetype = 'leaf'")]


def repair(drover):
    return drover.json("doctor", "--repair")["repair"]


def outcomes(drover):
    return {job["id"]: (job["state"], job["exit_code"], job["tasks"])
            for job in drover.json("list", "--all")}


def fill(drover, count=150):
    """Jobs that have run and count their runs, and some of other kinds. Stops the server."""
    drover.write("lines", "".join(f"{n:0100}\n" for n in range(400)))
    drover.write("job.sh", f"#!/bin/sh\n#{'x' * 20_000}\nexit $(($DROVER_TASK_INDEX % 3))\n")
    drover("submit", "--jobs", "-", input=f"{json.dumps(COUNTING_JOB)}\n" * count)
    drover.submit("--array", "1-120:2", "--output", "/dev/null", "--script", "job.sh")
    drover("wait", "--all", status=1)
    held = drover.submit("--hold", "--each-line", "lines", "--", "echo", "{line}")
    drover.shell("true", "--after", held)
    drover.shell("true", "--array", "1-1000000000", "--hold")
    before = outcomes(drover)
    drover("server", "stop")
    return before


def test_a_sound_store_is_left_alone(drover):
    assert repair(drover) is None
    fill(drover, count=3)
    drover("server", "start")
    assert "drover server stop" in drover.refused("doctor", "--repair")
    drover("server", "stop")
    wait_until(lambda: not drover.processes(), "the worker to leave")
    names = set(os.listdir(drover.home))
    inode = (drover.home / "store.db").stat().st_ino
    assert drover("doctor", "--repair").stdout.startswith("The store is sound")
    assert set(os.listdir(drover.home)) - {"socket"} == names
    assert (drover.home / "store.db").stat().st_ino == inode


def test_what_is_lost_is_named_and_the_original_is_kept(release_drover):
    drover = release_drover
    before = fill(drover)
    store = drover.home / "store.db"
    for page in leaf_pages(drover, "jobs")[2:5] + leaf_pages(drover, "progress")[2:5]:
        overwrite(store, page)
    original = store.read_bytes()
    assert "drover doctor --repair" in drover.refused("list")

    report = repair(drover)
    after = outcomes(drover)
    lost = ids_in(report["lost"])
    assert lost == before.keys() - after.keys() and 1 < min(lost) and max(lost) < 150
    assert after == {job: before[job] for job in after} and report["kept_jobs"] == len(after)
    assert (Path(report["original"]) / "store.db").read_bytes() == original
    for job in sorted(ids_in(report["incomplete"]))[:3]:
        assert "store was damaged" in drover.show(job)["notes"][0]
    assert drover.shell("true") == max(before) + 1


@pytest.mark.parametrize("spoil", [
    lambda drover: overwrite(drover.home / "store.db", 0),
    lambda drover: overwrite(drover.home / "store.db", leaf_pages(drover, "progress_by_end")[0]),
], ids=["header", "index"])
def test_damage_to_what_can_be_made_again_costs_nothing(release_drover, spoil):
    drover = release_drover
    before = fill(drover, count=20)
    spoil(drover)
    assert "damaged" in drover.refused("list")
    assert f"{len(before)} jobs kept" in drover("doctor", "--repair").stdout
    assert outcomes(drover) == before


@pytest.mark.parametrize("losses", [["jobs"], ["jobs", "progress"]], ids=["spec", "all"])
def test_a_child_whose_parent_is_lost_with_the_header_is_held(drover, losses):
    parent = drover.shell("true", "--hold")
    child = drover.shell("true", "--after", parent)
    drover("server", "stop")
    for table in losses:
        sql(drover, f"DELETE FROM {table} WHERE rowid = {parent}")
    overwrite(drover.home / "store.db", 0)
    assert ids_in(repair(drover)["held"]) == {child}
    assert drover.show(child)["state"] == "held"


def describe_schema(drover):
    """The tables that came after the oldest format lie wherever there was room at the upgrade."""
    rows = sql(drover, "SELECT name, rootpage, sql FROM sqlite_schema")
    oldest_count = [name for name, _, _ in rows].index("edges")
    return [(name, page if place < oldest_count else None, "".join((text or "").split()))
            for place, (name, page, text) in enumerate(rows)]


def install_released_store(drover):
    for name in ("store.db", "store.db-wal"):
        recorded = Path(__file__).parents[1] / "releases/format-4" / f"{name}.gz"
        drover.write(drover.home / name, gzip.decompress(recorded.read_bytes()))


def test_a_new_store_is_laid_out_as_an_upgraded_one_that_was_purged(drover):
    """Repair finds the tables of a store that has lost its header where a new one has them."""
    drover.configure("auto_start = false\n[local]\ncpus = 0\n")
    drover("server", "start")
    drover("server", "stop")
    new = describe_schema(drover)
    install_released_store(drover)
    drover("server", "start")
    drover("purge", "--all")
    drover("server", "stop")
    assert describe_schema(drover) == new


def test_a_store_of_the_first_release_is_repaired_without_its_header(drover):
    """Its tables lie elsewhere than in a store that can shrink."""
    drover.configure("auto_start = false\n[local]\ncpus = 0\n")
    install_released_store(drover)
    drover("server", "start")
    ended = {job: outcome for job, outcome in outcomes(drover).items() if outcome[0] == "succeeded"}
    drover("server", "stop")
    overwrite(drover.home / "store.db", 0)
    drover.configure("[local]\ncpus = 0\n")
    assert repair(drover)["lost"] == []
    assert ended and ended.items() <= outcomes(drover).items()


def test_what_may_have_run_is_held_and_what_cannot_run_is_cancelled(drover):
    drover.write("job.sh", "#!/bin/sh\ntouch ran\n")
    unknown, parent = drover.shell("true", "--hold"), drover.shell("true", "--hold")
    child = drover.shell("true", "--after-any", parent)
    scripted = drover.submit("--hold", "--script", "job.sh")
    failed = drover.finish(drover.shell("exit 3"))["id"]
    drover("server", "stop")
    sql(drover, f"DELETE FROM progress WHERE job IN ({unknown}, {parent})")
    sql(drover, f"DELETE FROM jobs WHERE id = {parent}")
    sql(drover, "DELETE FROM ended_attempts")
    sql(drover, "UPDATE shared SET content = replace(content, 'touch', 'tough')")

    report = repair(drover)
    assert [ids_in(report[kind]) for kind in ("held", "cancelled", "incomplete")] == [
        {unknown, child}, {scripted}, {failed}]
    assert [(job["state"], job["exit_code"]) for job in drover.json("list", "--all")] == [
        ("held", None), ("held", None), ("cancelled", None), ("failed", 3)]
    drover("release", unknown, child)
    drover("wait", unknown, child)


def test_an_overwritten_script_is_not_run(drover):
    drover.write("job.sh", "#!/bin/sh\ntouch right\n")
    job = drover.submit("--hold", "--script", "job.sh")
    drover("server", "stop")
    sql(drover, "UPDATE shared SET content = replace(content, 'right', 'wrong')")
    drover("release", job, status=None)
    wait_until(lambda: not pids_in_role(drover, "server"), "the server to leave")
    assert "drover doctor --repair" in (drover.home / "server.log").read_text()
    assert ids_in(repair(drover)["cancelled"]) == {job}
    assert not (drover.work / "wrong").exists()


def change_byte(drover, table, column, job, place):
    """`place` finds the byte in the job's one row."""
    key = "id" if table == "jobs" else "job"
    [(record,)] = sql(drover, f"SELECT {column} FROM {table} WHERE {key} = {job}")
    changed = bytearray(record)
    changed[place(record)] ^= 1
    sql(drover, f"UPDATE {table} SET {column} = x'{changed.hex()}' WHERE {key} = {job}")


def byte_after(text):
    return lambda record: record.index(text) + len(text)


@pytest.mark.parametrize("table, column", [("jobs", "job_spec"), ("lines", "text")])
def test_a_changed_command_or_line_is_not_run(drover, table, column):
    drover.write("lines", "file0\n")
    job = drover.submit("--hold", "--each-line", "lines", "--", "touch", "{line}", "file0")
    drover("server", "stop")
    change_byte(drover, table, column, job, byte_after(b"file"))
    drover("run", "--", "true", status=None)  # so that a worker is there to be given the job
    assert "drover doctor --repair" in drover.refused("release", job)
    wait_until(lambda: not pids_in_role(drover, "server"), "the server to leave")
    assert ids_in(repair(drover)["cancelled"]) == {job}
    assert drover.show(job)["state"] == "cancelled" and not list(drover.work.glob("file*"))


@pytest.mark.parametrize("table, column", [("progress", "job_progress"),
                                           ("ended_attempts", "attempt")])
def test_a_changed_result_is_not_shown(drover, table, column):
    job = drover.finish(drover.shell("exit 6"))["id"]
    drover("server", "stop")
    change_byte(drover, table, column, job, byte_after(b"exit_code"))
    assert "drover doctor --repair" in drover.refused("show", job)
    wait_until(lambda: not pids_in_role(drover, "server"), "the server to leave")
    assert ids_in(repair(drover)["incomplete"]) == {job}
    assert drover.show(job)["exit_code"] == 6


def test_a_changed_end_state_starts_no_dependent(drover):
    failed = drover.finish(drover.shell("false"))["id"]
    succeeded = drover.finish(drover.shell("true"))["id"]
    drover("server", "stop")
    sql(drover, "UPDATE progress SET end_state = "
                f"(SELECT end_state FROM progress WHERE job = {succeeded})")
    assert drover.finish(drover.shell("true", "--after", failed))["attempts"] == 0


def test_a_changed_mark_of_waits_is_dropped(drover):
    drover.shell("true")
    drover("wait", "--all")
    drover("server", "stop")
    sql(drover, "UPDATE meta SET value = value || 'x' WHERE key = 'wait_marks'")
    assert "meta" in repair(drover)["damage"]
    drover("wait", "--all")


def test_a_task_runs_on_while_its_store_is_truncated_and_repaired(drover):
    job = drover.shell(f"echo >>started; {drover.gate()}; exit 6")
    drover.await_state(job, "running")
    drover.write("job.sh", f"#!/bin/sh\n#{'x' * 200_000}\n")
    large = drover.submit("--hold", "--script", "job.sh")
    drover("server", "stop")
    store = drover.home / "store.db"
    os.truncate(store, store.stat().st_size - 50_000)
    assert "damaged" in drover.refused("status")
    assert ids_in(repair(drover)["cancelled"]) == {large}
    drover.open_gate()
    ended = drover.finish(job)
    assert (ended["exit_code"], ended["attempts"], drover.read("started")) == (6, 1, "\n")


def test_after_an_overwritten_log_nothing_runs_twice_and_no_id_is_reused(drover):
    drover.configure("auto_start = false\n[local]\ncpus = 0\n")
    drover("server", "start")
    first = drover.shell("echo >>ran")
    drover("server", "stop")
    drover.configure("auto_start = false\n")
    drover("server", "start")
    last = drover.shell("true", "--after", first)
    drover("wait", last)
    kill_and_wait(drover.server_pid())
    overwrite(drover.home / "store.db-wal", 0)
    drover.configure("")
    assert "log is overwritten" in drover.refused("list")
    wait_until(lambda: not pids_in_role(drover, "server"), "the server to leave")
    assert ids_in(repair(drover)["held"]) == {first}
    assert drover.finish(drover.shell("true"))["id"] > last and drover.read("ran") == "\n"


def crash(drover):
    """As in a reboot. A worker that was left would start another server."""
    send(pids_in_role(drover, "worker"), signal.SIGSTOP)
    kill_and_wait(drover.server_pid())
    for worker in pids_in_role(drover, "worker"):
        kill_and_wait(worker)
    wait_until(lambda: not drover.processes(), "the shepherds to leave")
    for journal in drover.home.glob("*.journal"):
        journal.unlink()


def crash_after_three_jobs(drover):
    """The store's own file has only the first, still queued. The log has the rest."""
    drover.configure("auto_start = false\n[local]\ncpus = 0\n")
    drover("server", "start")
    drover.shell("echo >>ran")
    drover("server", "stop")
    drover.configure("auto_start = false\n")
    drover("server", "start")
    drover("wait", 1)
    end_of_first = (drover.home / "store.db-wal").stat().st_size
    assert [drover.shell("true", "--hold") for _ in range(2)] == [2, 3]
    crash(drover)
    return end_of_first


def store_files(drover):
    return {path.name: content for path in drover.home.glob("store.db*")
            if (content := path.read_bytes())}


def keep_only_the_main_file(log, _):
    log.unlink()
    log.with_name("store.db-mark").unlink(missing_ok=True)


@pytest.mark.parametrize("spoil, lost, held", [
    (lambda log, end_of_first: os.truncate(log, end_of_first), {2, 3}, set()),
    (lambda log, _: os.truncate(log, log.stat().st_size - 1), {3}, {2}),
    (lambda log, _: overwrite(log, 0, content=bytes(log.stat().st_size)), {2, 3}, {1}),
    (lambda log, _: overwrite(log, 1), {2, 3}, {1}),
    (lambda log, _: log.unlink(), {2, 3}, {1}),
    (keep_only_the_main_file, set(), {1}),
], ids=["cut", "last-byte", "zeroed", "spoiled", "deleted", "left-behind"])
def test_a_log_that_has_lost_changes_is_damage(drover, spoil, lost, held):
    spoil(drover.home / "store.db-wal", crash_after_three_jobs(drover))
    before = store_files(drover)
    for _ in range(2):
        assert "drover doctor --repair" in drover.refused("server", "start")
    assert store_files(drover) == before

    drover.configure("")
    report = repair(drover)
    assert (ids_in(report["lost"]), ids_in(report["held"])) == (lost, held)
    assert drover.finish(drover.shell("true"))["id"] > 3 and drover.read("ran") == "\n"


def test_a_task_whose_result_was_in_the_lost_log_does_not_run_again(drover):
    job = drover.shell(f"echo >>ran; {drover.gate()}")
    drover.await_line("ran")
    drover.await_state(job, "running")
    drover("server", "stop")
    drover.configure("auto_start = false\n")
    drover("server", "start")
    drover.open_gate()
    drover("wait", job)
    drover("run", "--", "true")
    crash(drover)
    (drover.home / "store.db-wal").unlink()
    drover.configure("")
    assert ids_in(repair(drover)["held"]) == {job}
    drover.await_state(job, "held")
    assert drover.read("ran") == "\n"


def test_a_backup_opens_where_a_server_has_crashed_since(drover):
    drover.configure("auto_start = false\n")
    drover("server", "start")
    first = drover.shell("true", "--hold")
    drover("server", "stop")
    backup = {name: (drover.home / name).read_bytes() for name in ("store.db", "store.db-wal")}
    for _ in range(2):
        drover("server", "start")
        assert [job["id"] for job in drover.json("list")] == [first]
        for _ in range(5):
            drover.shell("true", "--hold")
        crash(drover)
        for name, content in backup.items():
            drover.write(drover.home / name, content)
    drover("server", "start")
    crash(drover)
    drover("server", "start")


def spoil_at_random(store, generator):
    pages = store.stat().st_size // PAGE_BYTES
    for _ in range(generator.randint(1, 4)):
        content = generator.choice([generator.randbytes, bytes])(generator.choice([600, 20_000]))
        overwrite(store, generator.randrange(pages), content=content)
    os.truncate(store, generator.choice([pages * PAGE_BYTES] * 3 + [
        generator.randrange(pages * PAGE_BYTES), generator.randrange(2 * PAGE_BYTES)]))


@pytest.mark.timeout(300 + 1000 * SCALE)
def test_whatever_the_damage_the_repaired_store_works(release_drover):
    drover = release_drover
    before = fill(drover)
    ran = drover.read("ran")
    sound = shutil.copy(drover.home / "store.db", drover.root / "sound")
    for seed in range(round(100 * SCALE)):
        print("seed", seed)
        shutil.copyfile(sound, drover.home / "store.db")
        spoil_at_random(drover.home / "store.db", random.Random(seed))
        report = repair(drover) or {}
        named = ids_in(sum((report.get(kind, []) for kind in
                            ("lost", "cancelled", "held", "incomplete")), []))
        after = outcomes(drover)
        has_lost_the_latest = any("any job after" in line for line in report.get("remarks", []))
        for job in before.keys() - named:
            if job in after or not has_lost_the_latest or job < max(after, default=0):
                assert after.get(job) == before[job]
        for job in after.keys() & {max(before) - 2, max(before) - 3}:
            drover("list", "--tasks", job)
        assert drover.finish(drover.shell("true"))["id"] > max(before)
        drover("server", "stop")
        assert repair(drover) is None and drover.read("ran") == ran
        drover("server", "stop")
