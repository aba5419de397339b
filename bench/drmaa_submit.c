/* drmaa_submit THREADS JOBS
 *
 * Each thread submits JOBS held jobs, one after another, to whichever libdrmaa this is linked with.
 * Prints the submissions a second, without the time that opening and closing the session take.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <drmaa.h>

enum { max_threads = 64 };

static _Thread_local char error[DRMAA_ERROR_STRING_BUFFER];
#define ERROR error, sizeof error

static void require(int code) {
    if (code == DRMAA_ERRNO_SUCCESS) return;
    fprintf(stderr, "drmaa_submit: %s\n", error);
    exit(1);
}

static double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void* submit(void* jobs) {
    drmaa_job_template_t* job = NULL;
    char id[DRMAA_JOBNAME_BUFFER];
    require(drmaa_allocate_job_template(&job, ERROR));
    require(drmaa_set_attribute(job, DRMAA_REMOTE_COMMAND, "/bin/true", ERROR));
    require(drmaa_set_attribute(job, DRMAA_JS_STATE, DRMAA_SUBMISSION_STATE_HOLD, ERROR));
    for (long i = 0; i < *(const long*)jobs; ++i) require(drmaa_run_job(id, sizeof id, job, ERROR));
    require(drmaa_delete_job_template(job, ERROR));
    return NULL;
}

int main(int argc, char** argv) {
    const long thread_count = argc == 3 ? atol(argv[1]) : 0;
    if (thread_count < 1 || thread_count > max_threads) {
        fprintf(stderr, "usage: drmaa_submit THREADS JOBS, with 1 to %d threads\n", max_threads);
        return 2;
    }
    long jobs = atol(argv[2]);
    pthread_t threads[max_threads];
    require(drmaa_init(NULL, ERROR));
    const double start_s = now_s();
    for (long i = 0; i < thread_count; ++i) {
        if (pthread_create(&threads[i], NULL, submit, &jobs) != 0) abort();
    }
    for (long i = 0; i < thread_count; ++i) pthread_join(threads[i], NULL);
    printf("%f\n", (double)(thread_count * jobs) / (now_s() - start_s));
    require(drmaa_exit(ERROR));
    return 0;
}
