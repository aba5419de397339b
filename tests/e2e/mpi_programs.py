"""A real MPI program, built with each library."""

import shutil
import subprocess

SLEEPER = r"""
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    char name[32];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    snprintf(name, sizeof name, "rank%d", rank);
    FILE *file = fopen(name, "w");
    fprintf(file, "%d\n", getpid());
    fclose(file);
    sleep(999);
    return MPI_Finalize();
}
"""
LIBRARIES = ["openmpi", "mpich"]


def build_sleepers(directory):
    (directory / "sleeper.c").write_text(SLEEPER)
    for library in LIBRARIES:
        subprocess.run([f"mpicc.{library}", "sleeper.c", "-o", library], cwd=directory, check=True)
    return directory


def install_sleeper(drover, sleepers, library):
    shutil.copy(sleepers / library, drover.work / "sleeper")
    return "./sleeper"


def await_ranks(drover, count=2):
    """Their process ids, once all have met."""
    return [int(drover.await_line(f"rank{rank}")) for rank in range(count)]
