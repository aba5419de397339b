"""Runs the checks in tests/guest/ on a real kernel, with systemd, ssh logins, NFS and Slurm."""

import os
import shutil
import subprocess

import pytest

from documentation import REPOSITORY
from workflow_steps import installed

pytestmark = [pytest.mark.slow, pytest.mark.guest]

GUEST_TIMEOUT_S = 1500
SCRIPT = """#!/bin/sh -e
[ -e /opt/drover ] || cp -a /shared/prefix /opt/drover
ln -sf /opt/drover/bin/drover /usr/local/bin/drover
cd /shared/checks
python3 -B -m pytest -v -p no:cacheprovider --tb=short {checks}.py -k "{only}"
"""


@pytest.mark.timeout(GUEST_TIMEOUT_S + 60)
@pytest.mark.parametrize("checks", ["logins", "reboot", "slurm_cgroups", "nfs"])
def test_in_the_guest(release_prefix, tmp_path, checks):
    shutil.copytree(release_prefix, tmp_path / "prefix", symlinks=True)
    shutil.copytree(REPOSITORY / "tests/guest", tmp_path / "checks")
    script = tmp_path / "script"
    script.write_text(SCRIPT.format(checks=checks, only=os.environ.get("DROVER_GUEST_CHECKS", "")))
    result = subprocess.run(
        [REPOSITORY / "scripts/guest-machine", "run", installed("guest"), tmp_path, script],
        env={**os.environ, "GUEST_TIMEOUT": str(GUEST_TIMEOUT_S)})
    assert result.returncode == 0
