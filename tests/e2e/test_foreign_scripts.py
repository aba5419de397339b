"""`drover submit --script` with another scheduler's directives."""

import pytest

MIB = 2**20
SCRIPTS = {
    "slurm": ("#SBATCH -J mine -c 2 --mem=100M -t 2", "SLURM_JOB_ID"),
    "sge": ("#$ -N mine -pe smp 2 -l h_vmem=50M,h_rt=120", "JOB_ID"),
    "torque": ("#PBS -N mine -l nodes=1:ppn=2,mem=100mb,walltime=2:00", "PBS_NP"),
    "pbs": ("#PBS -N mine -l select=1:ncpus=2:mem=100mb -l walltime=2:00", "NCPUS"),
}


@pytest.mark.parametrize("dialect", SCRIPTS)
def test_directives_apply_over_drovers_defaults(drover, dialect):
    directive, variable = SCRIPTS[dialect]
    drover.configure("[local]\ncpus = 2\n")
    drover.write("job.sh", f'#!/bin/sh\n{directive}\necho "${{{variable}:+set}} $OUTER $PWD $1"\n')
    job = drover.finish(drover.submit("--script", "job.sh", "a b", env={"OUTER": "o"}))
    wanted = job["requested"]
    assert (job["name"], job["notes"]) == ("mine", [])
    assert (wanted["cpus"], wanted["memory_bytes"], wanted["time_limit_s"]) == (2, 100 * MIB, 120)
    assert drover.read("drover-1.out") == f"set o {drover.work} a b\n"
    overridden = drover.submit("--hold", "--mem", "1M", "--script", "job.sh")
    assert drover.show(overridden)["requested"]["memory_bytes"] == MIB


def test_the_chosen_dialect_wins_in_a_script_for_several(drover):
    drover.write("job.sh", "#SBATCH -J slurm\n#PBS -N pbs\ntrue\n")
    for dialect, name, ignored in [(None, "slurm", "#PBS"), ("pbs", "pbs", "#SBATCH")]:
        job = drover.show(drover.submit("--script", "job.sh", env={"DROVER_DIALECT": dialect}))
        assert job["name"] == name and job["notes"][0].startswith(f"{ignored} lines are ignored")


@pytest.mark.parametrize("line", ["#SBATCH --bogus", "#SBATCH mem=1G", "#PBS -Y", "#$ \u2013cwd"])
def test_a_bad_directive_is_refused_with_its_line(drover, line):
    drover.write("job.sh", f"#!/bin/sh\n{line}\ntrue\n")
    assert "job.sh:2" in drover.refused("submit", "--script", "job.sh")
