# The compatible commands: relative links to drover, a folder for each dialect, so that a prefix
# can be moved and nothing shadows a site's own commands.
function(drover_commands dialect)
  set(folder ${PROJECT_BINARY_DIR}/libexec/drover/${dialect})
  file(REMOVE_RECURSE ${folder})
  file(MAKE_DIRECTORY ${folder})
  foreach(command IN LISTS ARGN)
    file(CREATE_LINK ../../../bin/drover ${folder}/${command} SYMBOLIC)
  endforeach()
  install(DIRECTORY ${folder} DESTINATION libexec/drover)
endfunction()

drover_commands(sge qsub qstat qdel qhold qrls qalter qmod qacct qhost qconf qrsh qlogin)

drover_commands(torque qsub qstat qselect qdel qhold qrls qalter qsig pbsnodes tracejob)
drover_commands(pbs qsub qstat qselect qdel qhold qrls qalter qsig pbsnodes tracejob)

drover_commands(slurm sbatch squeue scancel sacct scontrol sinfo srun salloc sacctmgr sshare)
