"""drover run --pty and --stdin."""

import fcntl
import os
import pty
import select
import signal
import struct
import subprocess
import termios

import pytest

from harness import TIMEOUT_S, is_alive, kill_and_wait, wait_until


class Terminal:
    def __init__(self, drover, *command):
        self.outer, self.inner = pty.openpty()
        self.resize(30, 100)
        self.modes = termios.tcgetattr(self.inner)
        self.seen = b""
        self.process = drover.spawn(["setsid", "--ctty", "--wait", drover.program, *command],
                                    stdin=self.inner, stdout=self.inner, stderr=self.inner)

    def resize(self, rows, columns):
        fcntl.ioctl(self.outer, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, text):
        os.write(self.outer, text.encode())

    def expect(self, text):
        while text.encode() not in self.seen:
            assert select.select([self.outer], [], [], TIMEOUT_S / 2)[0], self.seen
            self.seen += os.read(self.outer, 4096)
        self.seen = self.seen.split(text.encode(), 1)[1]


@pytest.fixture
def shell(drover):
    terminal = Terminal(drover, "run", "--pty", "--env", "PS1=ready>", "--", "sh")
    try:
        terminal.expect("ready>")
        yield terminal
    finally:
        terminal.process.kill()
        terminal.process.wait()
        os.close(terminal.outer)
        os.close(terminal.inner)


def test_keys_size_and_status_pass_through(shell):
    shell.type("stty size\r")
    shell.expect("30 100")
    shell.type("echo wait$((1+1)); until [ \"$(stty size)\" = '40 90' ]; do sleep 0.02; done\r")
    shell.expect("wait2")
    shell.resize(40, 90)
    shell.expect("ready>")
    shell.type("sh -c 'echo sleep$((1+2)); exec sleep 999'\r")
    shell.expect("sleep3")
    shell.type("\x03")
    shell.expect("ready>")
    shell.type("exit 5\r")
    assert shell.process.wait() == 5
    assert termios.tcgetattr(shell.inner) == shell.modes


def test_a_terminal_rides_out_a_server_crash(drover, shell):
    kill_and_wait(drover.server_pid())
    shell.type("echo still $((6*7)); exit\r")
    shell.expect("still 42")
    assert shell.process.wait() == 0


def test_a_job_is_hung_up_on_when_its_terminal_is_killed(drover, shell):
    shell.process.kill()
    assert drover.finish(1)["signal"] == "SIGHUP"


def test_pipes_carry_any_bytes_both_ways(drover):
    drover.write("in", os.urandom(3_000_000))
    pipeline = "drover run --stdin -- sh -c 'cat; echo done >&2' <in >out"
    result = drover.execute(["sh", "-c", pipeline])
    assert result.stderr == "done\n"
    assert drover.read("out") == drover.read("in")


def test_signals_reach_a_job_that_does_not_read_its_input(drover):
    script = "trap 'exit 4' USR1; echo ready; while :; do sleep 0.02; done"
    with open("/dev/zero") as endless, drover.start(
            "run", "--stdin", "--", "sh", "-c", script, stdin=endless) as run:
        assert run.stdout.readline() == "ready\n"
        run.send_signal(signal.SIGUSR1)
        assert run.wait() == 4


def test_ctrl_c_before_the_start_cancels(drover):
    with drover.start("run", "--stdin", "--hold", "--", "cat", stdin=subprocess.PIPE) as run:
        wait_until(lambda: drover.json("list"), "the job")
        run.send_signal(signal.SIGINT)
        wait_until(lambda: not is_alive(run.pid), "the command to end")
    assert drover.show(1)["state"] == "cancelled"


def test_a_missing_command_or_directory_is_told(drover):
    assert "not found" in drover("run", "--pty", "--", "nothing-here", status=127).stdout
    assert "/nowhere" in drover("run", "--pty", "--cwd", "/nowhere", "--", "sh", status=126).stderr
