/* Loads libdrmaa from ten threads. It obeys lines on its standard input, and answers each with the
 * heap bytes that it has in use, so that drmaa_bench.py can measure it in between.
 *
 *   submit N      submits N jobs, each from a new template, and never waits for any
 *   reap N        the same, and each thread waits for its jobs, a hundred at a time
 *   templates N   makes N templates and deletes none
 */
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <drmaa.h>

enum { thread_count = 10, batch_jobs = 100 };

static _Thread_local char error[DRMAA_ERROR_STRING_BUFFER];
#define ERROR error, sizeof error

struct Order {
    char verb[16];
    long count;
};

static void require(int code) {
    if (code == DRMAA_ERRNO_SUCCESS) return;
    fprintf(stderr, "drmaa_load: %s\n", error);
    exit(1);
}

/* Its strings have 32 bytes, with their terminators. */
static drmaa_job_template_t* new_template(void) {
    drmaa_job_template_t* job = NULL;
    const char* arguments[] = {"one", NULL};
    require(drmaa_allocate_job_template(&job, ERROR));
    require(drmaa_set_attribute(job, DRMAA_REMOTE_COMMAND, "/bin/true", ERROR));
    require(drmaa_set_vector_attribute(job, DRMAA_V_ARGV, arguments, ERROR));
    require(drmaa_set_attribute(job, DRMAA_JOB_NAME, "load", ERROR));
    require(drmaa_set_attribute(job, DRMAA_OUTPUT_PATH, ":/dev/null", ERROR));
    require(drmaa_set_attribute(job, DRMAA_JOIN_FILES, "y", ERROR));
    return job;
}

static void reap_success(const char* id) {
    drmaa_attr_values_t* usage = NULL;
    int status = 0;
    require(drmaa_wait(id, NULL, 0, &status, DRMAA_TIMEOUT_WAIT_FOREVER, &usage, ERROR));
    drmaa_release_attr_values(usage);
    require(drmaa_wexitstatus(&status, status, ERROR));
    snprintf(ERROR, "job %s failed", id);
    require(status);
}

static void* run_share(void* argument) {
    const struct Order* const order = argument;
    char ids[batch_jobs][32];
    for (long done = 0; done < order->count / thread_count; done += batch_jobs) {
        for (int i = 0; i < batch_jobs; ++i) {
            drmaa_job_template_t* const job = new_template();
            require(drmaa_run_job(ids[i], sizeof ids[i], job, ERROR));
            require(drmaa_delete_job_template(job, ERROR));
        }
        for (int i = 0; i < batch_jobs && strcmp(order->verb, "reap") == 0; ++i)
            reap_success(ids[i]);
    }
    return NULL;
}

int main(void) {
    struct Order order;
    pthread_t threads[thread_count];
    require(drmaa_init(NULL, ERROR));
    while (scanf("%15s %ld", order.verb, &order.count) == 2) {
        if (strcmp(order.verb, "templates") == 0) {
            for (long i = 0; i < order.count; ++i) new_template();
        } else {
            for (int i = 0; i < thread_count; ++i)
                pthread_create(&threads[i], NULL, run_share, &order);
            for (int i = 0; i < thread_count; ++i) pthread_join(threads[i], NULL);
        }
        printf("%zu\n", mallinfo2().uordblks);
        fflush(stdout);
    }
    require(drmaa_exit(ERROR));
    return 0;
}
