/* Runs one job, either as a program or as a native method of DrmaaHost.java. */
#include <stdio.h>

#include <drmaa.h>

static int run_one_job(void) {
    char error[DRMAA_ERROR_STRING_BUFFER] = "";
    char id[DRMAA_JOBNAME_BUFFER];
    const char* arguments[] = {"-c", "exit 3", NULL};
    drmaa_job_template_t* job = NULL;
    int status = 0;
    /* The first call fails, so an exception is thrown and caught inside the library. */
    if (drmaa_exit(NULL, 0) != DRMAA_ERRNO_NO_ACTIVE_SESSION ||
        drmaa_init(NULL, error, sizeof error) ||
        drmaa_allocate_job_template(&job, error, sizeof error) ||
        drmaa_set_attribute(job, DRMAA_REMOTE_COMMAND, "sh", error, sizeof error) ||
        drmaa_set_vector_attribute(job, DRMAA_V_ARGV, arguments, error, sizeof error) ||
        drmaa_run_job(id, sizeof id, job, error, sizeof error) ||
        drmaa_wait(id, NULL, 0, &status, DRMAA_TIMEOUT_WAIT_FOREVER, NULL, error, sizeof error) ||
        drmaa_wexitstatus(&status, status, error, sizeof error) ||
        drmaa_delete_job_template(job, error, sizeof error) || drmaa_exit(error, sizeof error)) {
        fprintf(stderr, "%s\n", error);
        return 1;
    }
    printf("job %s exited with %d\n", id, status);
    return fflush(stdout);
}

int Java_DrmaaHost_runOneJob(void* environment, void* owner) {
    (void)environment;
    (void)owner;
    return run_one_job();
}

int main(void) {
    return run_one_job();
}
