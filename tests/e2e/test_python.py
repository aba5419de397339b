"""The Python package, run by Python 3.10 as an ordinary user."""

import os
import pty
import signal
import textwrap

import pytest

from clusters import SlurmCluster
from harness import is_alive, kill_and_wait, wait_until
from test_current_mpi import CONDA

PYTHON = CONDA.with_name("python") / "bin/python"
PREAMBLE = """\
import concurrent.futures, os, sys, time
import drover

def raised(kind, action, *arguments, **keywords):
    try:
        action(*arguments, **keywords)
    except kind as error:
        return error
    raise AssertionError(f"no {kind}")

def await_file(name):
    while not os.path.exists(name):
        time.sleep(0.02)

def note(*words):
    with open("ran", "a") as file:
        print(*words, file=file)
"""


class Python:
    def __init__(self, drover):
        if not PYTHON.exists():
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up("needs Python from conda-forge; run scripts/install-test-clients")
        self.drover = drover
        drover.env["PYTHONPATH"] = str(drover.prefix / "lib/drover/python")
        drover.configure('[local]\ncpus = 2\nmemory = "8G"\n')

    def command(self, text):
        return [PYTHON, self.drover.write("driver.py", PREAMBLE + textwrap.dedent(text))]

    def __call__(self, text, **options):
        return self.drover.execute(self.command(text), **options).stdout

    def start(self, text, **options):
        return self.drover.spawn(self.command(text), **options)

    def take_notes(self):
        notes = sorted(self.drover.read("ran").splitlines())
        self.drover.write("ran", "")
        return notes


@pytest.fixture
def python(drover):
    return Python(drover)


def test_a_job_takes_the_options_of_the_command_line(python):
    python("""
        from datetime import timedelta
        from pathlib import Path
        first = drover.submit(["sh", "-c", "echo $A; echo b >&2"], env={"A": "a"}, mem="1G",
                              output=Path("out"), time=timedelta(minutes=2), hold=False)
        second = drover.submit(["echo", "{index}"], array=range(1, 6, 2), after=first)
        assert second.wait()["tasks"]["succeeded"] == 3 and second.logs() == "1\\n3\\n5\\n"
        assert first.logs() == "a\\nb\\n" and first.show()["requested"]["time_limit_s"] == 120
        assert drover.Job(f"{second.id}.3").logs() == "3\\n"
        first.cancel()

        failed = raised(drover.JobFailed, drover.submit(["sh", "-c", "exit 3"]).wait)
        assert "exited with code 3" in str(failed) and failed.job.show()["exit_code"] == 3
        held = drover.submit(["true"], hold=True)
        raised(TimeoutError, held.wait, 0)
        held.cancel()
        assert "cancelled" in str(raised(drover.JobFailed, held.wait))
        typo = str(raised(drover.DroverError, drover.submit, ["true"], cpu=2))
        assert typo.startswith("unknown key") and "cpus" in typo, typo
        raised(TypeError, drover.submit, "gzip x")
        raised(drover.DroverError, drover.Job(99).show)
    """)


def test_rows_come_from_dicts_or_a_data_frame(python):
    assert python("""
        import pandas, re
        rows = [{"sample": "007", "note": 'a,"b"; c'}, {"sample": "é", "note": "d\\te"}]
        for options in ({"each_row": rows}, {"each_row": pandas.DataFrame(rows)}):
            job = drover.submit(["echo", "{sample}", "{note}"], **options)
            job.wait()
            print(re.sub("drover: task .*\\n", "", job.logs()), end="")
        job = drover.submit(["echo", "{n}"], grid={"n": range(2)})
        job.wait()
        print(re.sub("drover: task .*\\n", "", job.logs()), end="")
    """) == '007 a,"b"; c\né d\te\n' * 2 + "0\n1\n"


def test_it_is_safe_under_threads_and_after_a_fork(python):
    python("""
        with drover.Executor() as pool, concurrent.futures.ThreadPoolExecutor(8) as threads:
            jobs = list(threads.map(lambda _: drover.submit(["true"]).wait()["id"], range(8)))
            values = threads.map(lambda number: pool.submit(abs, -number).result(), range(40))
            assert len(set(jobs)) == 8 and list(values) == list(range(40))
            if os.fork() == 0:
                raised(RuntimeError, pool.submit, abs, 1)
                drover.submit(["true"]).wait()
                with drover.Executor() as own:
                    os._exit(own.submit(abs, -7).result())
            assert os.wait()[1] == 7 << 8 and pool.submit(abs, -1).result() == 1
    """)


def test_it_is_an_executor(python):
    python("""
        import asyncio, dataclasses

        @dataclasses.dataclass
        class Point:
            x: int

        async def in_loop(pool):
            return await asyncio.get_running_loop().run_in_executor(pool, pow, 2, 5)

        with drover.Executor() as pool:
            assert list(pool.map(lambda a, b: a + b, range(50), [1] * 50)) == list(range(1, 51))
            futures = [pool.submit(Point, x=x) for x in range(5)]
            done = [future.result() for future in concurrent.futures.as_completed(futures)]
            assert sorted(point.x for point in done) == list(range(5)) and type(done[0]) is Point
            assert asyncio.run(in_loop(pool)) == 32
            running = [pool.submit(await_file, "gate") for _ in range(2)]
            waiting = pool.submit(note, "cancelled")
            while not all(future.running() for future in running):
                time.sleep(0.02)
            assert waiting.cancel() and not running[0].cancel()
            raised(drover.JobFailed, waiting.job.wait) if waiting.job_id else None
            raised(concurrent.futures.TimeoutError, running[0].result, 0)
            assert repr(running[0]) == "<drover.Future of await_file, job 57: running>"
            open("gate", "w").close()
            assert not concurrent.futures.wait([*running, waiting]).not_done
        raised(RuntimeError, pool.submit, abs, 1)
        assert "59 of 59 calls ended" in repr(pool) and not os.path.exists("ran"), repr(pool)
        assert "could never run" in str(raised(drover.DroverError, drover.Executor, cpus=99))
        raised(drover.DroverError, drover.Executor, array="1-2")
    """)


def test_a_call_fails_alone_and_says_why(python):
    python("""
        import ctypes, threading

        class Mine(Exception):
            pass

        def fail(error):
            print("before")
            raise error

        def fail_for_good():
            raise ValueError(threading.Lock())

        with drover.Executor(mem="200M") as pool:
            pool.submit(abs, 1).result()
            own = pool.submit(fail, Mine("x", 3))
            error = own.exception()
            assert type(error) is Mine and error.args == ("x", 3)
            assert "in fail" in str(error.__cause__) and own.job.logs().startswith("before\\n")
            assert pool.submit(abs, [own]).exception() is error
            for future, words in [
                (pool.submit(ctypes.string_at, 0), "SIGSEGV"),
                (pool.submit(os._exit, 4), "code 4"),
                (pool.submit(lambda: (b"x" * (400 << 20), time.sleep(999))), "of memory"),
                (pool.options(time="1s").submit(time.sleep, 999), "allowed 1s"),
                (pool.submit(fail_for_good), "ValueError"),
            ]:
                assert words in str(raised(drover.JobFailed, future.result)), future.exception()
            assert type(pool.submit(threading.Lock).exception()) is TypeError
            assert type(pool.submit(lambda: os._exit(0)).exception()) is drover.JobFailed
            raised(TypeError, pool.submit, abs, threading.Lock())
            assert pool.submit(abs, -2).result() == 2
    """)


def test_a_refused_call_takes_only_its_dependents_with_it(python):
    python("""
        import subprocess
        with drover.Executor() as pool:
            gone = pool.submit(abs, 1)
            gone.result()
            subprocess.run(["drover", "purge", str(gone.job.id)], check=True)
            futures = [pool.submit(abs, 1), pool.submit(abs, 2), pool.submit(abs, gone)]
            futures += [pool.submit(abs, futures[2]), pool.submit(abs, futures[1])]
            assert [isinstance(each.exception(), drover.DroverError) for each in futures] == [
                False, False, True, True, False]
    """)


def test_large_values_go_from_call_to_call_past_the_driver(release_drover):
    python = Python(release_drover)
    python("""
        import resource
        with drover.Executor() as pool, drover.Executor() as other:
            large = pool.submit(bytes, 300 << 20)
            assert other.submit(lambda both: len(both[0][0]), {0: [large]}).result() == 300 << 20
            assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 100 << 10
            assert pool.submit(len, b"x" * (100 << 20)).result() == 100 << 20
    """)
    files = [path for path in (release_drover.home / "calls").rglob("*.*")]
    assert sorted(path.suffix for path in files) == [".out"] * 3 + [".result"] * 3
    assert {path.stat().st_mode & 0o77 for path in files if path.suffix == ".result"} == {0}
    assert sum(path.stat().st_size for path in release_drover.home.glob("*.*")) < 20 << 20
    release_drover("purge", 1, 2, 3)
    assert list((release_drover.home / "calls").rglob("*.*")) == []


SWEEP = """
    import dataclasses, helper

    @dataclasses.dataclass
    class Setting:
        rate: float
        tags: frozenset = frozenset("abcdefgh")

    def train(setting):
        import lazy
        note("train", setting.rate)
        await_file(f"gate{setting.rate}")
        return helper.scale(setting.rate) + OFFSET + lazy.MORE

    def total(scores):
        note("total")
        return sum(scores)

    with drover.Executor(name="sweep") as pool:
        scores = [pool.submit(train, Setting(rate)) for rate in RATES]
        print(pool.submit(total, scores).result())
"""


def test_a_second_run_repeats_nothing_and_a_change_runs_afresh(python, drover):
    def sweep(offset=0, rates=(1, 2, 2)):
        return SWEEP.replace("OFFSET", str(offset)).replace("RATES", str(rates))

    def rerun(*arguments, comment=""):
        return int(python(comment + sweep(*arguments))), len(python.take_notes())

    drover.env["PYTHONDONTWRITEBYTECODE"] = "1"
    drover.write("helper.py", "import deep\ndef scale(x): return deep.FACTOR * x\n")
    drover.write("deep.py", "FACTOR = 10\n")
    drover.write("lazy.py", "MORE = 0\n")
    drover.open_gate("gate1")
    with python.start(sweep()) as driver:
        wait_until(lambda: drover.read("ran").count("\n") == 3 and len(drover.json("list")) == 4,
                   "the calls")
        kill_and_wait(driver.pid)
    with python.start(sweep()) as driver:
        kill_and_wait(drover.server_pid())
        drover.open_gate("gate2")
        assert driver.communicate() == ("50\n", "")
    assert python.take_notes() == ["total", "train 1", "train 2", "train 2"]

    assert rerun(comment="\n    # Every line moves.") == (50, 0)
    assert rerun(0, (1, 1, 2, 2)) == (60, 2)
    assert rerun(1) == (53, 4)
    drover.write("deep.py", "FACTOR = 100\n")
    assert rerun() == (500, 4)
    drover.write("lazy.py", "MORE = 2\n")
    assert rerun() == (506, 4)


def test_a_call_that_failed_runs_again(python):
    text = """
        with drover.Executor(name="x") as pool:
            print(pool.submit(lambda: open("data").read()).exception() is None)
    """
    assert python(text) == "False\n"
    python.drover.write("data", "")
    assert python(text) == "True\n"


@pytest.mark.parametrize("name, state", [(None, "cancelled"), ("kept", "running")])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_only_named_calls_outlive_their_driver(python, drover, name, state, number):
    with python.start(f"""
        with drover.Executor(name={name!r}) as pool:
            pool.submit(lambda: (note(), time.sleep(999))).result()
    """) as driver:
        drover.await_line("ran")
        driver.send_signal(number)
        driver.communicate()
    wait_until(lambda: not any("--role=calls" in words for words in drover.processes().values()),
               "the bridge to go")
    drover.await_state(1, state)


def test_ctrl_c_interrupts_a_wait_for_a_job(python, drover):
    with python.start('drover.submit(["sleep", "999"]).wait()') as driver:
        wait_until(lambda: "'wait'" in str(drover.processes()), "the wait")
        driver.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in driver.communicate()[1]
    drover.await_state(1, "running")


def test_a_library_is_imported_once_and_calls_share_nothing_else(python, drover):
    drover.configure("[local]\ncpus = 1\n")
    folder = drover.directory("site-packages")
    for name in ("heavy", "later"):
        drover.write(folder / f"{name}.py", f"print('{name}', file=open('ran', 'a'), flush=True)\n")
    drover.write("own.py", "import heavy, numpy\ncalls = []\nrng = numpy.random.default_rng()\n")
    strays = python("""
        import subprocess, tempfile
        sys.path.append("site-packages")

        def call():
            import numpy, own
            own.calls.append(1)
            tempfile.mkstemp()
            stray = subprocess.Popen(["setsid", "sleep", "999"])
            end = time.process_time() + 0.1
            while time.process_time() < end:
                pass
            return (len(own.calls), len(os.listdir(tempfile.gettempdir())), own.rng.random(),
                    numpy.random.random(), int(os.environ["DROVER_JOB_ID"]), stray.pid)

        def other():
            import later

        with drover.Executor() as pool:
            futures = [pool.submit(function) for function in [call, call, other, call, other, call]]
            seen = [each.result() for each in futures if each.result()]
            assert [(*row[:2], row[4]) for row in seen] == [(1, 1, job) for job in (1, 2, 4, 6)]
            assert len({row[2] for row in seen}) == len({row[3] for row in seen}) == 4
            assert futures[-1].job.show()["used"]["cpu_s"] >= 0.1
            print(*(row[5] for row in seen))
    """)
    assert not any(is_alive(int(pid)) for pid in strays.split())
    assert python.take_notes() == ["heavy", "later"]


def test_the_loss_of_a_warm_interpreter_costs_no_call(python, drover):
    drover.configure("[local]\ncpus = 1\n")
    python("""
        with drover.Executor() as pool:
            pool.submit(abs, 1).result()
            warm = pool.submit(os.getppid).result()
            assert "drover._call" in open(f"/proc/{warm}/cmdline").read()
            os.kill(warm, 9)
            assert list(pool.map(abs, [-1, -2])) == [1, 2]
            assert pool.submit(lambda: os.kill(os.getppid(), 9) or 5).result() == 5
            assert list(pool.map(abs, [-1, -2])) == [1, 2]
    """)


def test_a_terminal_shows_progress(python):
    terminal, inner = pty.openpty()
    python("""
        with drover.Executor() as pool:
            list(pool.map(time.sleep, [1.2, 0]))
    """, stderr=inner)
    assert b"#] 2 of 2 calls ended" in os.read(terminal, 4096)
    os.close(terminal)
    os.close(inner)


def test_grid_search_runs_on_it(release_drover):
    assert Python(release_drover)("""
        from sklearn.datasets import load_iris
        from sklearn.model_selection import GridSearchCV
        from sklearn.svm import SVC

        def search():
            found = GridSearchCV(SVC(), {"C": [0.01, 1, 10]}, cv=3).fit(*load_iris(return_X_y=True))
            return list(found.cv_results_["mean_test_score"])

        with drover.joblib_backend(mem="1G"):
            scores = search()
        print(scores == search())
    """) == "True\n"
    assert [job["state"] for job in release_drover.json("list")] == ["succeeded"] * 9


def test_calls_run_in_a_clusters_allocations(python, drover):
    drover.configure("")
    with SlurmCluster(drover):
        drover("engine", "add", "slurm")
        assert python("""
            with drover.Executor(mem="200M") as pool:
                print(pool.submit(str.upper, pool.submit(lambda: os.uname().nodename)).result()[:4])
        """) == "NODE\n"
