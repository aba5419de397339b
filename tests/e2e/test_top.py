"""`drover top`, in tmux."""

import os
import re
import signal
import unicodedata

import pytest

from harness import kill_and_wait, wait_until
from tmux_terminal import terminal_running

LEGEND = "q quit"


@pytest.fixture
def terminal(drover):
    # dash leaves the terminal's modes as it finds them, where bash would repair them.
    with terminal_running(drover, "env", "PS1=ready ", "dash", "-i") as opened:
        opened.until("ready")
        yield opened


def start_top(terminal):
    terminal.run("drover top")
    return terminal.until(LEGEND)


def top_pids(drover):
    return [pid for pid, command in drover.processes().items() if command == ["drover", "top"]]


def selected_job(screen):
    match = re.search(r"^> (\d+) ", screen, re.MULTILINE)
    return match and int(match[1])


def submit_held(drover, count):
    drover.write("jobs", '{"command": ["true"], "hold": true}\n' * count)
    drover("submit", "--jobs", "jobs")


def test_it_shows_progress_load_and_failures_as_they_change(drover, terminal):
    drover.configure("[local]\ncpus = 1")
    assert "No jobs yet" in start_top(terminal)
    drover.finish(drover.shell("echo no such genome >&2; exit 3", "--name", "index"))
    drover.shell(f"case {{index}} in 2) exit 9;; 3) {drover.gate()};; esac",
                 "--array", "1-4", "--name", "align")
    # The header and the rows come from separate requests, so one may lag by a refresh.
    for pattern in [r"> 2 +align +running +\[#{5}-{5}\] 2/4 +\S+ +~\d", "1 running, 1 failed",
                    r"CPUs \[#{20}\] 1/1", r"(?s)RECENT FAILURES.*exit 9: 1 task \(see 2\.2\)",
                    r"(?s)RECENT FAILURES.*it exited with code 3\. no such genome"]:
        terminal.until(re.compile(pattern).search)
    drover.open_gate()
    for text in ["4/4", "0 jobs unfinished", "CPUs [--------------------] 0/1"]:
        terminal.until(text)


def test_keys_open_explain_and_cancel_the_chosen_job(drover, terminal):
    submit_held(drover, 3)
    start_top(terminal)
    terminal.press("Down", "w")
    assert "Timeline" not in terminal.until("Job 2 (true) is held.")
    terminal.press("Escape")
    terminal.until("Enter open")
    terminal.press("Enter")
    terminal.until("Timeline")
    terminal.press("Left", "Down", "c", "n", "Up", "c")
    terminal.until("Cancel job 2 (true), with 1 task unfinished? y/n")
    drover("cancel", 1)  # the rows move under the question
    terminal.until(lambda screen: re.search(r" 1 +true +cancelled", screen))
    terminal.press("y")
    drover.await_state(2, "cancelled")
    assert drover.show(3)["state"] == "held"


def test_it_scrolls_and_follows_a_resize(drover, terminal):
    submit_held(drover, 300)
    start_top(terminal)
    terminal.press("End")
    assert selected_job(terminal.until("row 300 of 300")) == 300
    for columns, rows in [(8, 1), (40, 10), (160, 50)]:
        terminal.tmux("resize-window", "-x", columns, "-y", rows)
        terminal.until(lambda screen: screen.splitlines()[-1].startswith("Up/Do") and (
            rows == 1 or selected_job(screen) == 300 and screen.count("  held") >= rows - 8))
    terminal.press("Home", "PageDown")
    terminal.until(lambda screen: selected_job(screen) == 1 + screen.count("  held"))


@pytest.mark.parametrize("ending", ["q", "C-c", "C-z", signal.SIGTERM, signal.SIGHUP])
def test_it_gives_the_terminal_back(drover, terminal, ending):
    terminal.run("stty -g > before")
    start_top(terminal)
    assert (terminal.property("alternate_on"), terminal.property("cursor_flag")) == ("1", "0")
    terminal.press(ending) if isinstance(ending, str) else os.kill(*top_pids(drover), ending)
    terminal.until(lambda screen: screen.count("ready") == 3)
    terminal.run("stty -g > after")
    assert drover.await_line("after") == drover.await_line("before")
    assert [terminal.property(name) for name in ("alternate_on", "cursor_flag", "wrap_flag")] == [
        "0", "1", "1"]
    if ending == "C-z":
        terminal.run("fg")
        terminal.until(LEGEND)
        terminal.press("q")
    wait_until(lambda: not top_pids(drover), "top to exit")


def test_it_rides_out_the_server_and_does_not_start_it(drover, terminal):
    submit_held(drover, 1)
    start_top(terminal)
    kill_and_wait(drover.server_pid())
    submit_held(drover, 1)
    terminal.until(lambda screen: "of 2)" in screen and "2 jobs unfinished" in screen)
    drover("server", "stop")
    assert "2 jobs unfinished" in terminal.until("Out of date, trying again: no server is running")
    submit_held(drover, 1)
    terminal.until("of 3)")

    server = drover.server_pid()
    os.kill(server, signal.SIGSTOP)
    try:
        terminal.press("Enter")
        terminal.press("q")
        wait_until(lambda: not top_pids(drover), "top to exit")
    finally:
        os.kill(server, signal.SIGCONT)


def test_wide_and_hostile_names_keep_their_columns(drover, terminal):
    for name in ["plain", "基因组比对", "基因组" * 30, "e\u0301e\u0301", "\x1b]2;owned\x07\x1b[2J"]:
        drover.submit("--hold", "--name", name, "--", "true")
    rows = [line for line in start_top(terminal).splitlines() if "  held" in line]
    widths = {sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) == "W")
                  for c in row[:row.index("  held")]) for row in rows}
    assert len(rows) == 5 and len(widths) == 1, rows
    assert "\\x1b]2;owned" in rows[4]
    assert "owned" not in terminal.property("pane_title")


def test_without_a_terminal_it_prints_one_screenful(drover):
    submit_held(drover, 300)
    text = drover("top").stdout
    assert "300 jobs unfinished" in text and "\x1b" not in text
    assert 20 < text.count("  held") < 40


def test_failures_stay_through_many_later_ends_and_a_hold(drover):
    drover.finish(drover.shell("exit 3", "--name", "old"))
    array = drover.shell("exit 9", "--name", "paused", "--array", "1-2", "--hold")
    drover("release", f"{array}.1")
    drover.finish(f"{array}.1")
    submit_held(drover, 1001)
    drover("cancel", *range(array + 1, array + 1002))
    failures = drover("top").stdout.split("RECENT FAILURES")[1]
    assert re.search(r"paused .* ago +exit 9: 1 task.*\n.* old .* code 3", failures), failures
