"""What earlier releases stored and said, as scripts/record-release kept it in tests/releases."""

import base64
import gzip
import json
import os
import socket
from contextlib import contextmanager
from pathlib import Path

import msgpack
import pytest

from drmaa_client import ANY, Clients, DrmaaError
from harness import TIMEOUT_S

RELEASES = sorted((Path(__file__).parents[1] / "releases").iterdir())
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def assert_keeps(recorded, actual, ignored, place):
    """Later releases may add keys."""
    if isinstance(recorded, dict) and isinstance(actual, dict):
        for key in recorded.keys() - ignored:
            assert key in actual, f"{place} has no {key}"
            assert_keeps(recorded[key], actual[key], ignored, f"{place}/{key}")
    elif isinstance(recorded, list) and isinstance(actual, list) and len(recorded) == len(actual):
        for position, pair in enumerate(zip(recorded, actual)):
            assert_keeps(*pair, ignored, f"{place}/{position}")
    else:
        assert actual == recorded, place


def configure(drover, cpus):
    drover.configure(f'retention = "36500d"\n[local]\ncpus = {cpus}\nmemory = "8G"\n')


def unpack_store(drover, release):
    configure(drover, cpus=0)
    for name in ("store.db", "store.db-wal"):
        drover.write(drover.home / name, gzip.decompress((release / f"{name}.gz").read_bytes()))
    return json.loads((release / "shown.json").read_text())


@each_release
def test_its_store_opens_whole(release_drover, release):
    drover = release_drover
    shown = unpack_store(drover, release)
    assert drover.json("doctor", "--repair")["repair"] is None
    for target, recorded in shown.items():
        # These two tell of the present, and the recording's worker is not part of that.
        assert_keeps(recorded, drover.show(target), {"why", "waiting_for"}, target)
    jobs = [int(target) for target in shown if "." not in target]
    assert [job["id"] for job in drover.json("list", "--all")] == jobs
    assert drover.shell("true") == max(jobs) + 1


@each_release
def test_its_unfinished_jobs_and_its_session_go_on(release_drover, release):
    drover = release_drover
    jobs = [job for target, job in unpack_store(drover, release).items() if "." not in target]
    configure(drover, cpus=2)
    drover("cancel", "--force",
           *(job["id"] for job in jobs if job["state"] == "running" or job["begin_at"]))
    drover("release", *(job["id"] for job in jobs if job["state"] == "held"))
    drover("wait", *(job["id"] for job in jobs
                     if job["state"] in ("held", "waiting", "queued") and not job["begin_at"]))
    failed = next(job for job in jobs if job["exit_code"] == 3)
    drover("retry", failed["id"])
    assert drover.finish(failed["id"])["attempts"] > failed["attempts"]

    session = json.loads((release / "session.json").read_text())
    with Clients(drover) as clients:
        client = clients.open(contact=session["contact"])
        reaped = [client.wait(ANY) for _ in session["unreaped"]]
        assert {job["jobId"]: job["exitStatus"] for job in reaped} == session["unreaped"]
        with pytest.raises(DrmaaError, match="InvalidJob"):
            client.wait(ANY)


# What a server takes from its clock, its machine or its build.
OF_THE_MOMENT = {"store_uuid", "pid", "version", "at", "submitted_at", "started_at", "ended_at",
                 "protocol", "message", "refusal"}


def decode(frame):
    return msgpack.unpackb(frame, unicode_errors="surrogateescape")


@contextmanager
def as_user(user):
    """The server asks who made the connection."""
    own_uid = os.geteuid()
    os.seteuid(user.pw_uid)
    try:
        yield
    finally:
        os.seteuid(own_uid)


class Peer:
    def __init__(self, drover):
        self.socket = socket.socket(socket.AF_UNIX)
        with as_user(drover.user):
            self.socket.connect(str(drover.home / "socket"))
        self.socket.settimeout(TIMEOUT_S / 2)
        self.reader = self.socket.makefile("rb")
        self.orders = {}

    def send(self, frame):
        self.socket.sendall(len(frame).to_bytes(4, "big") + frame)

    def receive(self):
        return decode(self.reader.read(int.from_bytes(self.reader.read(4), "big")))

    def await_order(self, key):
        while key not in self.orders:
            self.orders.update(single_orders(self.receive()))
        return self.orders[key]


def single_orders(message):
    """A server is free to group them differently."""
    for kind, content in message["orders"].items():
        for item in content if isinstance(content, list) else [content]:
            name = item.get("id") if isinstance(item, dict) else item
            yield (kind, name), item


def on_this_host(frame):
    """A local worker is known by the name of its host. The length of a string comes before it."""
    hello = decode(frame).get("hello")
    if hello is None:
        return frame
    name = f"worker-{socket.gethostname()}"
    return frame.replace(msgpack.packb(hello["name"]), msgpack.packb(name))


def keep_the_real_worker_away(drover):
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    start_ticks = Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19]
    host = socket.gethostname()
    drover.write(drover.directory(drover.home / "owners") / f"worker-{host}.1",
                 f"{host}\n{boot_id}\n{os.getpid()}\n{start_ticks}\n")


@each_release
def test_its_clients_and_its_worker_are_understood(drover, release):
    drover.configure((release / "config.toml").read_text())
    keep_the_real_worker_away(drover)
    peers, kinds = {}, set()
    with drover.start("server", "start", "--foreground") as server:
        try:
            assert "is serving" in server.stderr.readline()
            for number, line in enumerate((release / "exchange.jsonl").open(), 1):
                entry = json.loads(line)
                if entry["connection"] not in peers:
                    peers[entry["connection"]] = Peer(drover)
                peer, frame = peers[entry["connection"]], base64.b64decode(entry["frame"])
                recorded = decode(frame)
                kinds.update(recorded)
                if entry["from"] == "peer":
                    peer.send(on_this_host(frame))
                elif "orders" in recorded:
                    # The variables that a dialect sets name the installation.
                    for key, order in single_orders(recorded):
                        assert_keeps(order, peer.await_order(key), {"variables"}, f"frame {number}")
                else:
                    ignored = OF_THE_MOMENT | ({"host", "name"} if "status" in recorded else set())
                    assert_keeps(recorded, peer.receive(), ignored, f"frame {number}")
            assert server.wait(TIMEOUT_S) == 0
        finally:
            server.terminate()
    assert kinds >= {"hello", "report", "orders", "submit", "control", "wait", "reap", "stop"}
