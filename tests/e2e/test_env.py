"""`drover env`, and how a link to drover finds its dialect."""

import shutil

GRID_ENGINE_HELP = "SGE 8.1.9\n"


def test_env_replaces_another_dialect(drover):
    path = drover.env["PATH"]
    drover.use_dialect("slurm").use_dialect("sge").use_dialect("sge")
    assert drover.env["PATH"] == f"{drover.prefix}/libexec/drover/sge:{path}"
    assert drover.env["DROVER_DIALECT"] == "sge"
    assert drover.env["DRMAA_LIBRARY_PATH"] == f"{drover.prefix}/lib/drover/libdrmaa.so.1"
    assert "sge, torque, pbs, slurm" in drover.refused("env", "lsf")


def test_env_keeps_paths_as_text(drover):
    odd = "/it's a $(touch x) `touch x` \"path\""
    drover.env["PATH"] += f":{odd}"
    assert drover.use_dialect("sge").env["PATH"].endswith(odd)
    assert not (drover.work / "x").exists()


def test_the_folder_of_the_link_chooses_the_dialect(drover):
    folder = drover.prefix / "libexec" / "drover" / "sge"
    own = drover.directory("pbs")
    (own / "qsub").symlink_to(folder / "qsub")
    for command, path in [(folder / "qsub", ""), ("qsub", folder), ("qsub", own)]:
        for dialect in (None, "torque"):
            env = {"PATH": f"{path}:/usr/bin", "DROVER_DIALECT": dialect}
            assert drover.execute([command, "-help"], env=env).stdout.startswith(GRID_ENGINE_HELP)


def test_a_copy_of_a_command_follows_the_variable(drover):
    copy = shutil.copy(drover.program, drover.work / "qsub")
    result = drover.execute([copy, "-help"], env={"DROVER_DIALECT": "sge"})
    assert result.stdout.startswith(GRID_ENGINE_HELP)
