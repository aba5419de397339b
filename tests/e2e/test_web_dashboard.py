"""The dashboard in Chromium. The scenarios are in tests/browser."""

import json
import subprocess
from pathlib import Path

import pytest

from web_client import serving

BROWSER_TESTS = Path(__file__).resolve().parents[1] / "browser"
SCENARIOS = sorted(path.stem for path in (BROWSER_TESTS / "scenarios").glob("*.js"))


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_dashboard(drover, scenario):
    """The scenario asks on its output for commands, which are run here as the ordinary user."""
    drover.configure("[local]\ncpus = 4\n")
    with serving(drover) as web, subprocess.Popen(
            ["node", BROWSER_TESTS / "run.js", scenario], text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE) as browser:
        print(json.dumps(web.link), file=browser.stdin, flush=True)
        for line in browser.stdout:
            output = drover.execute(["sh", "-c", json.loads(line)]).stdout
            print(json.dumps(output.strip()), file=browser.stdin, flush=True)
    assert browser.returncode == 0
