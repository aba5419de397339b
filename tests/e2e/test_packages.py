"""The .tar.gz and the .deb that scripts/package makes, the wheel and the conda package."""

import os
import re
import shutil
import subprocess

import pytest
import yaml

from conftest import REPOSITORY, drover_for, public_directory
from documentation import follow_tutorial
from harness import ordinary_user
from test_current_mpi import CONDA
from test_python import PYTHON

BUILD = REPOSITORY / "build" / os.environ.get("DROVER_TEST_PRESET", "release")

pytestmark = pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="packaging needs Debian")


def package(output, *options, build=BUILD):
    return subprocess.run(
        [REPOSITORY / "scripts/package", "--build", build, "--output", output, *options],
        capture_output=True, text=True, umask=0o077)


def names_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")}


def check_installation(prefix):
    with drover_for(prefix, ordinary_user()) as drover:
        follow_tutorial(drover)
        assert drover.use_dialect("slurm").execute(["srun", "echo", "x"]).stdout == "x\n"
        assert "[]" in drover.use_dialect("pbs").execute(["qsub", "-J", "1-2"], input="true").stdout
        drover.execute(["/usr/bin/python3", "-c", "import drmaa; drmaa.Session().initialize()"])


def check_python_environment(prefix):
    check_installation(prefix)
    with drover_for(prefix, ordinary_user()) as drover:
        assert drover.execute(["python", "-c", "import drover; print(drover.Executor()"
                               ".submit(pow, 2, 5).result())"]).stdout == "32\n"


def check_licences(prefix):
    licences = prefix / "share/doc/drover/licences"
    for name, words in [("Boost", "Boost Software License"), ("OpenSSL", "Apache-2.0"),
                        ("Apache-2.0", "TERMS AND CONDITIONS"), ("SQLite", "public domain"),
                        ("libstdc++", "RUNTIME LIBRARY EXCEPTION"), ("fmt", "Permission"),
                        ("msgpack-cxx", "Permission"), ("nlohmann-json", "Permission"),
                        ("tomlplusplus", "Permission"), ("utfcpp", "Permission")]:
        assert words in (licences / name).read_text(), name


def check_deb(deb, root):
    """Installs it in a root of its own, in which dpkg knows only of this machine's glibc."""
    database = root / "var/lib/dpkg"
    for name in ["info", "updates"]:
        (database / name).mkdir(parents=True)
    glibc = subprocess.check_output(
        ["dpkg-query", "--show", "--showformat", "Version: ${Version}\nArchitecture: all\n",
         f"libc6:{deb.stem.split('_')[-1]}"], text=True)
    (database / "status").write_text(f"Package: libc6\nStatus: install ok installed\n{glibc}"
                                     "Maintainer: none\nDescription: glibc\n")
    (database / "info/libc6.list").touch()
    dpkg = ["dpkg", f"--root={root}", f"--log={database}/log", "--force-not-root,bad-path"]
    subprocess.run([*dpkg, "--install", deb], check=True)
    assert subprocess.check_output([*dpkg, "--verify", "drover"]) == b""

    check_installation(root / "usr")
    check_licences(root / "usr")
    assert set(os.listdir(root / "usr")) == {"bin", "include", "lib", "libexec", "share"}
    for folder in ["bin", "include", "lib", "libexec"]:  # so no site's qsub or libdrmaa is hidden
        assert os.listdir(root / "usr" / folder) == ["drover"]
    assert names_under(root / "usr/share/man") == {"man1", "man1/drover.1.gz"}

    subprocess.run([*dpkg, "--remove", "drover"], check=True)
    assert os.listdir(root) == ["var"]


def test_both_packages_work_for_an_ordinary_user():
    with public_directory() as folder:
        made = package(folder)
        assert made.returncode == 0, made.stderr
        tarball, deb = (folder / path for path in made.stdout.splitlines())
        subprocess.run(["tar", "-xpf", tarball, "-C", folder], check=True)
        (prefix,) = (path for path in folder.iterdir() if path.is_dir())
        check_installation(prefix.rename(folder / "moved"))
        check_licences(folder / "moved")
        check_deb(deb, folder / "root")


@pytest.mark.slow
@pytest.mark.timeout(2400)
def test_the_wheel_works_for_an_ordinary_user():
    with public_directory() as wheels, public_directory() as prefix:
        subprocess.run([PYTHON, "-m", "pip", "wheel", "--quiet", "--wheel-dir", wheels,
                        f"git+file://{REPOSITORY}"], check=True)
        (wheel,) = wheels.glob("drover_scheduler-*-py3-none-linux_*.whl")
        with drover_for(prefix, ordinary_user()) as drover:
            drover.own(prefix)
            drover.execute(["/usr/bin/python3", "-m", "venv", prefix])
            drover.execute(["pip", "install", "--no-index", "--find-links", wheels, wheel])
        check_python_environment(prefix)


@pytest.mark.slow
@pytest.mark.timeout(2400)
def test_the_conda_package_works_for_an_ordinary_user(tmp_path):
    subprocess.run([CONDA.with_name("rattler-build") / "bin/rattler-build", "build", "--recipe",
                    REPOSITORY / "packaging/conda", "--output-dir", tmp_path], check=True)
    with public_directory() as folder:
        subprocess.run(["micromamba", "create", "--yes", "--quiet", "--prefix", folder / "env",
                        "--override-channels", "--channel", tmp_path, "--channel", "conda-forge",
                        "drover-scheduler"], check=True)
        check_python_environment(folder / "env")


def test_the_conda_recipe_has_the_programs_version(release_drover):
    recipe = yaml.safe_load((REPOSITORY / "packaging/conda/recipe.yaml").read_text())
    assert recipe["context"]["version"] in release_drover("--version").stdout.split()


def test_a_build_for_a_newer_glibc_is_refused(tmp_path):
    refused = package(tmp_path, "--glibc", "2.28")
    assert refused.returncode == 1 and names_under(tmp_path) == set()
    assert re.search(r"bin/drover needs glibc 2\.\d+, which is newer than 2\.28", refused.stderr)


@pytest.mark.parametrize("link_options, reason", [
    (["-Wl,--no-as-needed", "-lstdc++"], "needs more than glibc: libstdc++"),
    (["-Wl,-rpath,/nowhere"], "looks for libraries in a folder")])
def test_a_build_that_needs_more_than_glibc_is_refused(tmp_path, link_options, reason):
    program = tmp_path / "bin/drover"
    program.parent.mkdir()
    subprocess.run(["gcc", "-o", program, "-xc", "-", *link_options], input=b"int main() {}",
                   check=True)
    (tmp_path / "CMakeCache.txt").write_text("CMAKE_PROJECT_VERSION:STATIC=1\n")
    (tmp_path / "cmake_install.cmake").write_text(
        f'file(INSTALL "{program}" DESTINATION "${{CMAKE_INSTALL_PREFIX}}/bin")')
    refused = package(tmp_path, build=tmp_path)
    assert refused.returncode == 1 and f"bin/drover {reason}" in refused.stderr
