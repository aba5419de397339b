"""Runs real workflow tools, unmodified, against whichever dialect is on a Drover's PATH.

Snakemake and Toil come from Debian. The others come from conda-forge, through
scripts/install-test-clients. The programs in drivers/ use them as their manuals say.
"""

import json
import os
import shutil
from pathlib import Path

import pytest

DRIVERS = Path(__file__).with_name("drivers")
CONDA = Path(os.environ.get("DROVER_TEST_CLIENTS") or "/var/tmp/drover-test-clients", "environment")
DEBIAN_PYTHON = "/usr/bin/python3"


def conda_python():
    """The Python that has dask-jobqueue, Parsl, submitit and drmaa. Skips the test without it."""
    if not (CONDA / "installed-packages").exists():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("needs the clients from conda-forge; run scripts/install-test-clients")
    return CONDA / "bin" / "python"


def client_environment(drover, env=None):
    """Copies the drivers to where the user can read them; returns variables for a client."""
    shutil.copytree(DRIVERS, drover.root / "drivers", dirs_exist_ok=True)
    return {
        "PYTHONPATH": str(drover.root / "drivers"),  # for sitecustomize.py
        # Without a zone, Toil asks a cloud's metadata service for one.
        "TOIL_AWS_ZONE": "us-west-2a",
        **(env or {}),
    }


def run_driver(drover, python, name, arguments, env=None):
    """Runs drivers/NAME with a JSON argument, and returns the JSON on its last line."""
    command = [python, drover.root / "drivers" / name, json.dumps(arguments)]
    result = drover.execute(command, env=client_environment(drover, env))
    return json.loads(result.stdout.splitlines()[-1])


def run_dask(drover, cluster, touch_bytes=0, env=None, **options):
    """Computes on one worker of, say, "PBSCluster", and closes the cluster, which cancels its job.

    The options go to the cluster class. The worker also fills touch_bytes of memory.
    Returns the worker's environment.
    """
    arguments = {"cluster": cluster, "touch_bytes": touch_bytes,
                 "options": {"cores": 1, "memory": "1GB", **options}}
    report = run_driver(drover, conda_python(), "dask_cluster.py", arguments, env)
    assert (report["sum_of_squares"], report["touched_bytes"]) == (285, touch_bytes)
    return report["environment"]


def run_parsl(drover, provider, env=None, **options):
    """Runs a good and a failing app in one block of, say, "TorqueProvider", then cancels it.

    The options go to the provider. Returns the worker's environment.
    """
    python = conda_python()
    # Parsl starts its own programs by name.
    env = {"PATH": f"{drover.env['PATH']}:{python.parent}", **(env or {})}
    arguments = {"provider": provider, "options": options}
    report = run_driver(drover, python, "parsl_provider.py", arguments, env)
    assert (report["square"], report["failed_with"], report["block"]) == (49, 3, "RUNNING")
    return report["environment"]


def run_snakemake(drover, *options, fails=False, env=None):
    """Runs two jobs in a row with options such as "--cluster", "qsub"; or one job that fails.

    Returns what Snakemake wrote to stderr.
    """
    env = client_environment(drover, env)
    # At this value Snakemake polls every second instead of every ten.
    env["CI"] = "true"
    command = ["snakemake", "broken" if fails else "counted.txt", "--jobs", "2",
               "--snakefile", drover.root / "drivers" / "Snakefile", *options]
    result = drover.execute(command, status=1 if fails else 0, env=env)
    if fails:
        assert "Error in rule broken" in result.stderr and drover.read("tried.txt") == "tried\n"
    else:
        assert drover.read("counted.txt") == "3\n"
    return result.stderr


def run_toil(drover, batch_system, fails=False, env=None):
    """Runs a job on, say, "torque". Returns its environment, or None if it was made to fail."""
    arguments = {"batch_system": batch_system, "fails": fails}
    report = run_driver(drover, DEBIAN_PYTHON, "toil_workflow.py", arguments, env)
    assert report["failed_jobs"] == int(fails) and drover.read("toil-ran.txt") == "ran\n"
    return report["environment"]
