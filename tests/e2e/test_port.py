"""The server's own port, on the loopback, and what else may knock there."""

import random
import re
import resource
import socket
import ssl
import struct
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from harness import wait_until

GREETING = b"\x81\xa8protocol\x01"


def open_port(drover):
    drover.configure("[local]\ncpus = 0\n")
    drover("server", "start", "--listen", "127.0.0.1:0")
    host, port = drover.json("status")["server"]["listen"].split(":")
    return host, int(port)


def tls_client_hello():
    output = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), output,
                                              server_hostname="localhost").do_handshake()
    return output.read()


STRAYS = {
    "an HTTP request": b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
    "a TLS client without the key": tls_client_hello(),
    "bytes that are not TLS": random.Random(1).randbytes(4096),
    "a huge length field": b"\x16\x03\x01\xff\xff" + b"\1" * 100,
    "a TLS handshake that was never finished": b"\x16\x03\x01\x07\x00" + b"\1" * 1700,
    "a connection that said nothing": b"",
}


def await_close(peer):
    peer.settimeout(60)
    with suppress(ConnectionResetError):
        while peer.recv(4096):
            pass


def peak_memory_bytes(pid):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def test_thousands_of_strays_cost_little_and_keep_nobody_out(release_drover):
    drover = release_drover
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    address = open_port(drover)
    server = drover.server_pid()
    before_bytes = peak_memory_bytes(server)
    for look, payload in STRAYS.items():
        with ExitStack() as sockets:
            peers = [sockets.enter_context(socket.create_connection(address)) for _ in range(2000)]
            for peer in reversed(peers):
                with suppress(ConnectionError):
                    peer.sendall(payload)
            if "never finished" in look:
                continue  # the next kind shows the wait for the time limit
            if not payload:
                drover("worker", "start")
                assert drover("run", "--", "echo", "served").stdout == "served\n"
            for peer in peers:
                await_close(peer)
    assert drover.server_pid() == server
    assert peak_memory_bytes(server) - before_bytes < 5_000_000
    assert len(list(Path(f"/proc/{server}/fd").iterdir())) < 30

    log = (drover.home / "server.log").read_text()
    assert log.count("\n") < 100
    for look in STRAYS:
        assert re.search(rf"dropped 127\.0\.0\.1:\d+: {look}", log), look


def test_the_log_names_each_stray(drover):
    address = open_port(drover)
    for look, payload in STRAYS.items():
        with socket.create_connection(address) as peer:
            peer.sendall(payload)
            if "never finished" in look or not payload:
                peer.shutdown(socket.SHUT_WR)
            await_close(peer)
            line = f"dropped 127.0.0.1:{peer.getsockname()[1]}: {look}\n"
        wait_until(lambda: line in (drover.home / "server.log").read_text(), line)


@pytest.mark.parametrize("before, length", [
    (b"", 4097), (struct.pack(">I", len(GREETING)) + GREETING, 2**29 + 1)],
    ids=["greeting", "request"])
def test_frame_limits_hold_for_a_peer_with_the_key_and_on_the_socket(drover, before, length):
    host, port = open_port(drover)
    payload = before + struct.pack(">I", length)
    key = (drover.home / "access").read_text().split()[-1]
    result = subprocess.run(
        ["openssl", "s_client", "-connect", f"{host}:{port}", "-psk", key, "-psk_identity",
         "drover", "-groups", "X25519", "-ign_eof", "-brief"],
        input=payload, capture_output=True, timeout=60)
    assert b"TLSv1.3" in result.stderr
    assert (b"welcome" in result.stdout) == bool(before)
    drover.execute(["python3", "-c", "import socket; peer = socket.socket(socket.AF_UNIX)\n"
                    f"peer.connect('socket'); peer.sendall({payload!r})\n"
                    "while peer.recv(999): pass"], cwd=drover.home)
    log = (drover.home / "server.log").read_text()
    for peer in (r"127\.0\.0\.1:\d+", r"process \d+"):
        assert re.search(f"dropped {peer}: it sent a frame of {length} bytes, over the limit", log)


def test_a_port_that_cannot_be_had_is_refused_and_changes_nothing(drover):
    assert "HOST:PORT" in drover.refused("server", "start", "--listen", "4000")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = "127.0.0.1:%d" % taken.getsockname()[1]
        assert "in use" in drover.refused("server", "start", "--listen", busy)
        assert drover.json("status")["server"]["listen"] is None
        assert not (drover.home / "access").exists()
        address = open_port(drover)
        assert "in use" in drover.refused("server", "start", "--listen", busy)
    assert drover.json("status")["server"]["listen"] == "%s:%d" % address


def test_a_deleted_access_file_comes_back(drover):
    open_port(drover)
    access = drover.home / "access"
    before = access.read_text()
    access.unlink()
    wait_until(access.exists, "the access file")
    assert access.read_text() == before
