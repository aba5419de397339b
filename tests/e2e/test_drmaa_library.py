"""libdrmaa as a guest in other programs: C under the sanitizers, a linked program and a JVM."""

import os
import re
import shutil
import subprocess

import pytest

from conftest import REPOSITORY
from real_clients import DRIVERS

LIBRARY = "lib/drover/libdrmaa.so.1"


def build_tree(preset):
    return REPOSITORY / "build" / os.environ.get("DROVER_TEST_PRESET", preset)


def run_c_program(drover, build, name, library, env=None):
    program = shutil.copy(build / "tests" / "drmaa" / f"drmaa_{name}", drover.root)
    drover.configure("kill_grace = '1s'\n[local]\ncpus = 4\n")
    result = drover.execute([program, library], env=env)
    assert re.fullmatch(r"\d{3,} checks, 0 failed\n", result.stdout) and result.stderr == ""


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.mark.parametrize("dialect", ["sge", "torque", "pbs", "slurm"])
def test_conformance(drover, dialect):
    run_c_program(drover, build_tree("sanitize"), "conformance", drover.prefix / LIBRARY,
                  {"DROVER_DIALECT": dialect})


def test_a_demanding_host(drover):
    run_c_program(drover, build_tree("sanitize"), "host", drover.prefix / LIBRARY)


def test_a_demanding_host_under_thread_sanitizer(release_drover):
    """This build has no drover of its own, so the library starts the one on PATH."""
    library = shutil.copy(build_tree("threads") / LIBRARY, release_drover.root)
    run_c_program(release_drover, build_tree("threads"), "host", library,
                  {"TSAN_OPTIONS": "halt_on_error=1"})


def test_it_exports_the_36_functions_and_needs_only_glibc(release_prefix):
    header = (release_prefix / "include" / "drover" / "drmaa.h").read_text()
    declared = set(re.findall(r"\b(drmaa_\w+)\(", header))
    symbols = output_of("nm", "--dynamic", "--defined-only", release_prefix / LIBRARY)
    assert len(declared) == 36
    assert {line.split()[-1] for line in symbols.splitlines()} == declared

    dynamic = output_of("readelf", "--dynamic", release_prefix / LIBRARY)
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic)
    assert needed and all(re.match(r"(lib(c|m|dl|pthread)\.so|ld-linux)", name) for name in needed)
    assert "[libdrmaa.so.1]" in dynamic and "STATIC_TLS" not in dynamic
    assert not list((release_prefix / "lib").glob("libdrmaa*"))


def compile_guest(drover, name, *options):
    folder = drover.prefix / "lib" / "drover" / "pkgconfig"
    flags = output_of("pkg-config", "--cflags", "--libs", "drmaa",
                      env={**os.environ, "PKG_CONFIG_PATH": str(folder)}).split()
    output_of("cc", "-std=c99", "-Wall", "-Werror", *options, "-o", drover.root / name,
              DRIVERS / "drmaa_guest.c", *flags)
    return drover.root / name


def test_a_program_built_with_pkg_config_starts_the_server_beside_the_library(release_drover):
    result = release_drover.execute([compile_guest(release_drover, "guest")],
                                    env={"PATH": "/usr/bin:/bin"})
    assert (result.stdout, result.stderr) == ("job 1 exited with 3\n", "")
    server = release_drover.server_pid()
    assert os.path.samefile(f"/proc/{server}/exe", release_drover.program)


def test_it_loads_in_a_jvm(release_drover):
    binding = compile_guest(release_drover, "libguest.so", "-shared", "-fPIC")
    source = shutil.copy(DRIVERS / "DrmaaHost.java", release_drover.root)
    result = release_drover.execute(["java", "-XX:-UsePerfData", source, binding])
    assert result.stdout == "job 1 exited with 3\n"
