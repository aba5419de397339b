"""One directory, one server, and what is kept in it."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from harness import wait_until

NO_LOCKS = r"""
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>
int fcntl64(int descriptor, int command, ...) {
    va_list rest;
    va_start(rest, command);
    if (command == F_SETLK || command == F_SETLKW || command == F_GETLK) return errno = ENOLCK, -1;
    return syscall(SYS_fcntl, descriptor, command, va_arg(rest, long));
}
int fcntl(int, int, ...) __attribute__((alias("fcntl64")));
int flock(int descriptor, int operation) { return errno = ENOLCK, -1; }
"""


def assert_one_server_for_a_crowd(drover):
    clients = [drover.start("submit", "--", "true") for _ in range(8)]
    outputs = [client.communicate() for client in clients]
    assert sorted(outputs) == [(f"{job}\n", "") for job in range(1, 9)]
    drover("wait", "--all")
    assert (drover.home / "server.log").read_text().count("is serving") == 1


def test_a_long_path(drover):
    drover.home = drover.root / ("d" * 100) / ("e" * 100)
    drover.env["DROVER_HOME"] = str(drover.home)
    assert_one_server_for_a_crowd(drover)


def test_a_file_system_without_locks(release_drover):
    drover = release_drover
    library = drover.root / "no_locks.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, drover.write("no_locks.c", NO_LOCKS)],
                   check=True)
    drover.env["LD_PRELOAD"] = str(library)
    assert "No locks available" in drover.execute(["flock", "lock", "true"], status=None).stderr
    assert_one_server_for_a_crowd(drover)


def test_a_server_on_another_host_is_not_doubled(drover):
    drover("run", "--", "true")
    drover("server", "stop")
    drover.write(drover.home / "owners/server.50", "login2\nanother-boot\n4242\n1\n")
    message = drover.refused("list")
    assert "login2" in message and "--take-over" in message
    drover("server", "start", "--take-over")
    assert drover.show(1)["state"] == "succeeded"


def test_another_users_directory_is_refused(drover):
    assert "another user" in drover.refused("status", env={"DROVER_HOME": "/usr"})


def test_another_user_cannot_connect(drover):
    if os.geteuid() != 0:
        pytest.skip("needs a second user")
    drover("server", "start")
    result = subprocess.run([drover.program, "status"], env=drover.env,
                            capture_output=True, text=True)
    assert result.returncode == 2 and "another user" in result.stderr


def make_newer(store):
    with closing(sqlite3.connect(store)) as database:
        database.execute("PRAGMA user_version = 999")


def overwrite_middle(store):
    content = store.read_bytes()
    store.write_bytes(content[:8192] + b"\x5a" * 16384 + content[8192 + 16384:])


@pytest.mark.parametrize("spoil, words", [
    (make_newer, "newer Drover"),
    (overwrite_middle, "damaged"),
    (lambda store: os.truncate(store, 10_000), "damaged"),
    (lambda store: os.truncate(store, 0), "damaged"),
    (lambda store: store.write_text("not a database\n" * 1000), "damaged"),
], ids=["newer", "overwritten", "truncated", "empty", "foreign"])
def test_a_store_that_cannot_be_used_is_left_untouched(drover, spoil, words):
    drover("run", "--", "true")
    drover("server", "stop")
    store = drover.home / "store.db"
    spoil(store)
    before = store.read_bytes()
    message = drover.refused("submit", "--", "true")
    assert words in message and str(store) in message
    assert store.read_bytes() == before


def test_everything_leaves_when_idle_and_history_stays(drover):
    drover.configure('idle_timeout = "1s"\n')
    drover("run", "--", "true")
    wait_until(lambda: not drover.processes(), "the server and the worker to leave")
    assert drover.show(1)["state"] == "succeeded"


def test_a_deleted_socket_comes_back(drover):
    pid = drover.server_pid()
    (drover.home / "socket").unlink()
    assert drover.server_pid() == pid


def test_everything_leaves_when_the_directory_is_deleted(drover):
    drover.await_state(drover.shell("sleep 999"), "running")
    shutil.rmtree(drover.home)
    wait_until(lambda: not drover.processes(), "every process to end")


def test_history_is_purged_and_the_file_stops_growing(release_drover):
    drover = release_drover
    drover.configure('retention = "1s"\n')
    held = drover.shell("true", "--hold")
    drover("run", "--", "echo", "spooled")
    sizes = []
    for round_number in range(4):
        drover.write("lines", f"{'x' * 300}\n" * 400)
        drover.write("job.sh", f"#!/bin/sh\n#{str(round_number) * 200_000}\n")
        job = drover.submit("--each-line", "lines", "--output", "/dev/null", "--script", "job.sh",
                            env={"DISTINCT": str(round_number) * 100_000})
        wait_until(lambda: "left the history" in drover("show", job, status=None).stderr,
                   "the purge")
        drover("server", "stop")
        sizes.append((drover.home / "store.db").stat().st_size)
    assert sizes[-1] <= 1.1 * sizes[0], sizes
    assert [job["id"] for job in drover.json("list", "--all")] == [held]
    assert os.listdir(drover.home / "run-output") == []
    assert drover.shell("true") == job + 1


STRAY = """
import socket, sys
for payload in (b"GET / HTTP/1.1\\r\\n\\r\\n", b"\\xff" * 8,
                b"\\0\\0\\0\\5\\xdd\\xff\\xff\\xff\\xff"):
    peer = socket.socket(socket.AF_UNIX)
    peer.connect(sys.argv[1])
    peer.sendall(payload)
    assert peer.recv(100) == b""
"""


def test_stray_bytes_on_the_socket_are_dropped_and_logged(drover):
    pid = drover.server_pid()
    drover.execute(["python3", "-c", STRAY, drover.home / "socket"])
    assert drover.server_pid() == pid
    assert (drover.home / "server.log").read_text().count("dropped process") == 3


def test_the_systemd_unit_is_valid(release_drover):
    drover = release_drover
    unit = drover.prefix / "share/systemd/user/drover.service"
    result = drover.execute(["systemd-analyze", "--user", "verify", unit],
                            env={"XDG_RUNTIME_DIR": str(drover.tmp)})
    assert [line for line in result.stderr.splitlines()
            if "drover.service" in line and "DelegateSubgroup" not in line] == []
