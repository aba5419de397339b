"""Chromium over its DevTools pipe. Playwright would listen in on every request, at a cost."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

# It looks up no name, so nothing leaves the machine.
OPTIONS = ["--headless", "--remote-debugging-pipe", "--window-size=1400,1000", "--disable-gpu",
           "--no-first-run", "--disable-background-networking", "--disable-component-update",
           "--disable-extensions", "--disable-sync", "--disable-quic",
           "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
LOAD_PATIENCE_S = 60


class Tab:
    def __init__(self, commands: IO[bytes], replies: IO[bytes]) -> None:
        self.commands = commands
        self.replies = replies
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)

    def call(self, method: str, **parameters: object) -> Any:
        command = {"id": 1, "method": method, "params": parameters, **self.session}
        self.commands.write(json.dumps(command).encode() + b"\0")
        self.commands.flush()
        while True:
            text = b""
            while (byte := self.replies.read(1)) != b"\0":
                assert byte, "Chromium has ended"
                text += byte
            if "id" in (message := json.loads(text)):
                return message["result"]

    def evaluate(self, expression: str) -> Any:
        return self.call("Runtime.evaluate", expression=expression)["result"].get("value")

    def go_to(self, address: str, selector: str) -> None:
        """Returns once the page has such an element."""
        self.call("Page.navigate", url=address)
        deadline = time.monotonic() + LOAD_PATIENCE_S
        while not self.evaluate(f"document.querySelector({json.dumps(selector)}) !== null"):
            assert time.monotonic() < deadline, f"the page has no {selector}"
            time.sleep(0.05)


@contextmanager
def chromium_tab(env: dict[str, str]) -> Iterator[Tab]:
    """Its profile is under the HOME of `env`."""
    script = 'exec chromium --user-data-dir="$HOME/chromium" "$@" 3<&0 4>&1 </dev/null >/dev/null'
    with subprocess.Popen(["sh", "-c", script, "sh", *OPTIONS], env=env, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdin and process.stdout
        try:
            yield Tab(process.stdin, process.stdout)
        finally:
            process.terminate()
