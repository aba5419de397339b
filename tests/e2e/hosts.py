"""Hosts made of namespaces, on a network that reaches nothing else. Making them needs root."""

import os
import shlex
import signal
import subprocess
import uuid
from contextlib import suppress
from pathlib import Path

from harness import wait_until

SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


class Host:
    """Has its own name, addresses and mounts. Process ids are the machine's."""

    def __init__(self, name, address, setup):
        self.name = name
        self.address = address
        self.daemons = []
        script = "\n".join([f"hostname {name}", "ip link set lo up", *setup, "echo", "exec cat"])
        self.holder = subprocess.Popen(
            ["unshare", "--net", "--uts", "--ipc", "--mount", "sh", "-ec", script], cwd="/",
            env={"PATH": SYSTEM_PATH}, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holder.stdout.readline(), f"could not make the host {name}"
        self.namespace = os.readlink(f"/proc/{self.holder.pid}/ns/uts")
        assert self.namespace != os.readlink("/proc/self/ns/uts")

    def entry(self, user=None, directory="/"):
        """The words that make a command run here."""
        identity = [f"--setuid={user.pw_uid}", f"--setgid={user.pw_gid}"] if user else []
        return ["/usr/bin/nsenter", f"--target={self.holder.pid}", "--net", "--uts", "--ipc",
                "--mount", f"--wdns={directory}", *identity, "--"]

    def run(self, *command, env=None, check=True, **options):
        """Runs a command as root, and returns its output."""
        result = subprocess.run([*self.entry(), *map(str, command)], text=True, timeout=60,
                                env={"PATH": SYSTEM_PATH, **(env or {})}, capture_output=True,
                                **options)
        assert not check or result.returncode == 0, result
        return result.stdout

    def start(self, *command, log, env=None):
        with open(log, "a") as output:
            self.daemons.append(subprocess.Popen(
                [*self.entry(), *map(str, command)], env={"PATH": SYSTEM_PATH, **(env or {})},
                stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True))
        return self.daemons[-1]

    def path(self, path):
        """Where the tests can see one of this host's files."""
        return Path(f"/proc/{self.holder.pid}/root{path}")

    def processes(self, uid=None):
        """The command lines of its live processes, by id."""
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if os.readlink(entry / "ns/uts") != self.namespace:
                    continue
                owner = int((entry / "status").read_text().partition("\nUid:")[2].split()[0])
                if uid in (None, owner) and int(entry.name) != self.holder.pid:
                    words = (entry / "cmdline").read_text(errors="replace")
                    found[int(entry.name)] = words.rstrip("\0").split("\0")
        return found

    def close(self):
        def kill_all():
            pids = self.processes()
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return not pids

        wait_until(kill_all, f"the processes of {self.name} to end")
        for daemon in self.daemons:
            daemon.wait()
        self.holder.communicate()


class Network:
    """A login host, which sees the machine's files, and the nodes node1, node2 and so on.

    Each node has its own boot id, /dev/shm and /tmp, in which only the `shared` folders appear.
    """

    def __init__(self, directory, nodes, shared):
        self.directory = directory
        self.shared = [path for path in (directory, *shared) if path.is_relative_to("/tmp")]
        self.hosts = []
        addresses = {"login": "10.77.0.1",
                     **{f"node{n}": f"10.77.0.{10 + n}" for n in range(1, nodes + 1)}}
        (directory / "hosts").write_text("127.0.0.1 localhost\n" + "".join(
            f"{address} {name}\n" for name, address in addresses.items()))
        try:
            self.login = self._add("login", addresses.pop("login"), "ip link add eth0 type bridge")
            self.nodes = [self._add_node(name, address) for name, address in addresses.items()]
            self.login.run("sh", "-ec", "\n".join(
                f"ip link set {name} master eth0 up" for name in addresses))
        except BaseException:
            self.close()
            raise

    def _add(self, name, address, *setup):
        self.hosts.append(Host(name, address, [
            f"mount --bind {self.directory}/hosts /etc/hosts", *setup,
            f"ip address add {address}/24 dev eth0", "ip link set eth0 up"]))
        return self.hosts[-1]

    def _add_node(self, name, address):
        tmp = self.directory / name / "tmp"
        tmp.mkdir(parents=True)
        tmp.chmod(0o1777)
        boot_id = tmp.with_name("boot_id")
        boot_id.write_text(f"{uuid.uuid4()}\n")
        mounts = []
        for path in self.shared:
            inside = tmp / path.relative_to("/tmp")
            inside.mkdir(parents=True, exist_ok=True)
            mounts.append(shlex.join(["mount", "--bind", str(path), str(inside)]))
        return self._add(
            name, address,
            f"ip link add eth0 type veth peer name {name} netns {self.login.holder.pid}",
            f"mount --bind {boot_id} /proc/sys/kernel/random/boot_id",
            "mount -t tmpfs shm /dev/shm", *mounts, f"mount --rbind {tmp} /tmp")

    def cut(self, node):
        """From now on its packets vanish, and neither end is told."""
        self.login.run("ip", "link", "set", node.name, "nomaster")

    def mend(self, node):
        self.login.run("ip", "link", "set", node.name, "master", "eth0")
        for host in (self.login, node):
            host.run("ip", "neighbour", "flush", "all")

    def leftovers(self):
        """What lies in the nodes' own /tmp and /dev/shm, as "node1:/tmp/x"."""
        shared = {path.relative_to("/tmp").parts[0] for path in self.shared}
        return [f"{node.name}:{folder}/{name}" for node in self.nodes
                for folder in ("/tmp", "/dev/shm")
                for name in sorted(set(os.listdir(node.path(folder))) - shared)]

    def close(self):
        for host in reversed(self.hosts):
            host.close()
