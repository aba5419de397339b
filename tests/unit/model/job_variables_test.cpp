#include "model/job_variables.hpp"

#include <gtest/gtest.h>

namespace drover {
namespace {

Environment without_outer_job(Environment environment) {
    drop_outer_job_variables(environment);
    return environment;
}

TEST(JobVariables, OutsideAJobNothingIsDropped) {
    const Environment shell{"TMPDIR=/t",         "OMP_NUM_THREADS=4", "QUEUE=mine",    "JOB_ID=7",
                            "SLURM_ACCOUNT=lab", "PBS_DEFAULT=head",  "DROVER_HOME=/h"};
    EXPECT_EQ(without_outer_job(shell), shell);
}

TEST(JobVariables, WhatDroverSetGoesUnlessTheTaskChangedIt) {
    std::string list;
    list_own_variable(list, "TMPDIR=/private");
    list_own_variable(list, "OMP_NUM_THREADS=4");
    EXPECT_EQ(
        without_outer_job({"DROVER_JOB_ID=1", "DROVER_RESOURCE_LICENCE=1", "DROVER_HOME=/h",
                           "TMPDIR=/private", "OMP_NUM_THREADS=2", "DROVER_OWN_VARIABLES=" + list}),
        (Environment{"DROVER_HOME=/h", "OMP_NUM_THREADS=2"}));
}

TEST(JobVariables, ASchedulersJobVariablesGoAndItsSettingsStay) {
    EXPECT_EQ(without_outer_job({"SLURM_JOB_ID=1", "SLURM_MEM_PER_CPU=1", "SLURM_CONF=/c"}),
              Environment{"SLURM_CONF=/c"});
    EXPECT_EQ(without_outer_job({"SGE_TASK_ID=undefined", "JOB_ID=1", "NSLOTS=2", "SGE_ROOT=/r"}),
              Environment{"SGE_ROOT=/r"});
    EXPECT_EQ(without_outer_job({"PBS_JOBID=1", "NCPUS=2", "OMP_NUM_THREADS=2", "PBS_SERVER=s"}),
              Environment{"PBS_SERVER=s"});
}

}  // namespace
}  // namespace drover
