/* A demanding host: many threads on one session, fork(), and a close look at what the library does
 * to the process. It is what the sanitizers watch. */
#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "support.h"

enum { thread_count = 8, jobs_per_thread = 12, task_count = 100 };

static int open_descriptor_count(void) {
    int count = 0;
    DIR* const directory = opendir("/proc/self/fd");
    if (directory == NULL) return -1;
    while (readdir(directory) != NULL) ++count;
    closedir(directory);
    return count;
}

static void in_threads(void* (*body)(void*), void* argument) {
    pthread_t threads[thread_count];
    for (int i = 0; i < thread_count; ++i) pthread_create(&threads[i], NULL, body, argument);
    for (int i = 0; i < thread_count; ++i) pthread_join(threads[i], NULL);
}

/* Blocked in wait or synchronize, on a job that is held. */
struct Waiter {
    pthread_t thread;
    const char* id;
    atomic_long thread_id;
    atomic_int code;
};

static void* wait_for_ever(void* argument) {
    struct Waiter* const waiter = argument;
    const char* ids[] = {waiter->id, NULL};
    waiter->thread_id = syscall(SYS_gettid);
    waiter->code =
        strcmp(waiter->id, DRMAA_JOB_IDS_SESSION_ALL) == 0
            ? drmaa.synchronize(ids, DRMAA_TIMEOUT_WAIT_FOREVER, 0, DIAGNOSIS)
            : drmaa.wait(waiter->id, NULL, 0, NULL, DRMAA_TIMEOUT_WAIT_FOREVER, NULL, DIAGNOSIS);
    return NULL;
}

static long times_woken(long thread_id) {
    char text[256];
    long count = -1;
    snprintf(text, sizeof text, "/proc/self/task/%ld/status", thread_id);
    FILE* const status = fopen(text, "r");
    if (status == NULL) return -1;
    while (fgets(text, sizeof text, status) != NULL) {
        if (strncmp(text, "voluntary_ctxt_switches:", 24) == 0) count = atol(text + 24);
    }
    fclose(status);
    return count;
}

/* Returns once the thread has slept undisturbed for a while, which one that polled would not. */
static void start_waiter(struct Waiter* waiter, const char* id) {
    waiter->id = id;
    waiter->thread_id = 0;
    waiter->code = -1;
    pthread_create(&waiter->thread, NULL, wait_for_ever, waiter);
    const time_t deadline = time(NULL) + patience_s;
    long before = -1;
    do {
        before = times_woken(waiter->thread_id);
        usleep(250000);
    } while ((before < 0 || times_woken(waiter->thread_id) != before) && time(NULL) < deadline);
    CHECK(time(NULL) < deadline && waiter->code == -1);
}

static int result_of(struct Waiter* waiter) {
    pthread_join(waiter->thread, NULL);
    return waiter->code;
}

static void* submit_and_reap(void* shared_template) {
    for (int i = 0; i < jobs_per_thread; ++i) {
        struct Id id = {""};
        char name[DRMAA_ATTR_BUFFER];
        set(shared_template, DRMAA_JOB_NAME, i % 2 ? "odd" : "an_even_one");
        WORKS(drmaa.run_job(id.text, sizeof id.text, shared_template, DIAGNOSIS));
        WORKS(drmaa.get_attribute(shared_template, DRMAA_JOB_NAME, name, sizeof name, DIAGNOSIS));
        CHECK(strcmp(name, "odd") == 0 || strcmp(name, "an_even_one") == 0);
        CHECK(state_of(id) != DRMAA_PS_UNDETERMINED);
        CHECK(exit_status_of(id) == 7);
    }
    return NULL;
}

static void a_blocked_thread_holds_up_no_other(void) {
    const struct Id held = run_held("true");
    struct Waiter waiter;
    start_waiter(&waiter, held.text);
    drmaa_job_template_t* const job = shell_template("exit 7");
    in_threads(submit_and_reap, job);
    WORKS(drmaa.delete_job_template(job, DIAGNOSIS));
    GIVES(INVALID_ARGUMENT, drmaa.delete_job_template(job, DIAGNOSIS));
    CHECK(waiter.code == -1);
    WORKS(drmaa.control(held.text, DRMAA_CONTROL_RELEASE, DIAGNOSIS));
    WORKS(result_of(&waiter));
}

static void* reap_any(void* argument) {
    atomic_int* const times_given = argument;
    struct Id id;
    int code = 0;
    while ((code = drmaa.wait(DRMAA_JOB_IDS_SESSION_ANY, id.text, sizeof id.text, NULL, patience_s,
                              NULL, DIAGNOSIS)) == DRMAA_ERRNO_SUCCESS) {
        const int index = atoi(strchr(id.text, '.') + 1);
        if (CHECK(index >= 1 && index <= task_count)) ++times_given[index - 1];
    }
    GIVES(INVALID_JOB, code);
    return NULL;
}

static void each_result_goes_to_one_thread(void) {
    static atomic_int times_given[task_count];
    drmaa_job_ids_t* ids = NULL;
    drmaa_job_template_t* const job = shell_template("true");
    WORKS(drmaa.run_bulk_jobs(&ids, job, 1, task_count, 1, DIAGNOSIS));
    drmaa.release_job_ids(ids);
    WORKS(drmaa.delete_job_template(job, DIAGNOSIS));
    in_threads(reap_any, times_given);
    for (int i = 0; i < task_count; ++i) CHECK(times_given[i] == 1);
}

struct Polling {
    struct Id job;
    atomic_bool done;
};

static void* poll_state(void* argument) {
    struct Polling* const polling = argument;
    while (!polling->done) CHECK(state_of(polling->job) == DRMAA_PS_USER_ON_HOLD);
    return NULL;
}

/* Each child uses the session and then leaves it, while the parent's threads are in calls. */
static void children_share_the_session(void) {
    struct Polling polling = {run_held("true"), false};
    struct Waiter waiter;
    pthread_t poller;
    start_waiter(&waiter, polling.job.text);
    pthread_create(&poller, NULL, poll_state, &polling);
    for (int round = 0; round < 5; ++round) {
        int status = -1;
        const pid_t child = fork();
        if (child == 0) {
            alarm(patience_s);
            const int exit_status = exit_status_of(run_shell("exit 5"));
            _exit(drmaa.exit(DIAGNOSIS) == DRMAA_ERRNO_SUCCESS ? exit_status : 1);
        }
        CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 5);
    }
    polling.done = true;
    pthread_join(poller, NULL);
    CHECK(waiter.code == -1);
    WORKS(drmaa.control(polling.job.text, DRMAA_CONTROL_RELEASE, DIAGNOSIS));
    WORKS(result_of(&waiter));
}

static void exit_wakes_waiters(void) {
    const struct Id held = run_held("true");
    const char* const ids[] = {held.text, DRMAA_JOB_IDS_SESSION_ANY, DRMAA_JOB_IDS_SESSION_ALL};
    struct Waiter waiters[3];
    for (int i = 0; i < 3; ++i) start_waiter(&waiters[i], ids[i]);
    pthread_cancel(waiters[0].thread); /* must not unwind through the library */
    WORKS(drmaa.exit(DIAGNOSIS));
    for (int i = 0; i < 3; ++i) GIVES(NO_ACTIVE_SESSION, result_of(&waiters[i]));
}

static void* open_and_close(void* unused) {
    (void)unused;
    for (int round = 0; round < 20; ++round) {
        int state = 0;
        int code = drmaa.init(NULL, DIAGNOSIS);
        CHECK(code == DRMAA_ERRNO_SUCCESS || code == DRMAA_ERRNO_ALREADY_ACTIVE_SESSION);
        code = drmaa.job_ps("1", &state, DIAGNOSIS);
        CHECK(code == DRMAA_ERRNO_SUCCESS || code == DRMAA_ERRNO_NO_ACTIVE_SESSION);
        code = drmaa.exit(DIAGNOSIS);
        CHECK(code == DRMAA_ERRNO_SUCCESS || code == DRMAA_ERRNO_NO_ACTIVE_SESSION);
    }
    return NULL;
}

/* The next call writes to a connection that has been closed, with SIGPIPE at its default. */
static void a_stopped_server_goes_unnoticed(void) {
    const struct Id job = run_shell("exit 3");
    CHECK(system("drover server stop >/dev/null") == 0);
    CHECK(exit_status_of(job) == 3);
}

/* Other libraries crash on some of these, so they are not in the conformance test. */
static void null_pointers_are_errors(void) {
    int number = 0;
    char text[DRMAA_ATTR_BUFFER];
    drmaa_job_template_t* const job = shell_template("true");
    GIVES(INVALID_ARGUMENT, drmaa.job_ps(NULL, &number, DIAGNOSIS));
    GIVES(INVALID_ARGUMENT, drmaa.job_ps("1", NULL, DIAGNOSIS));
    GIVES(INVALID_ARGUMENT, drmaa.synchronize(NULL, 0, 0, DIAGNOSIS));
    GIVES(INVALID_ARGUMENT, drmaa.wait(NULL, NULL, 0, NULL, 0, NULL, DIAGNOSIS));
    GIVES(INVALID_ARGUMENT, drmaa.control(NULL, DRMAA_CONTROL_HOLD, DIAGNOSIS));
    GIVES(INVALID_ARGUMENT, drmaa.run_job(NULL, sizeof text, job, DIAGNOSIS));
    GIVES(INVALID_ARGUMENT, drmaa.run_bulk_jobs(NULL, job, 1, 1, 1, DIAGNOSIS));
    GIVES(INVALID_ARGUMENT, drmaa.get_attribute(job, NULL, text, sizeof text, DIAGNOSIS));
    GIVES(INVALID_ARGUMENT, drmaa.get_attribute(job, DRMAA_WD, text, 0, DIAGNOSIS));
    GIVES(INVALID_ARGUMENT, drmaa.set_vector_attribute(job, DRMAA_V_ARGV, NULL, DIAGNOSIS));
    GIVES(INVALID_ARGUMENT, drmaa.wifexited(NULL, 0, DIAGNOSIS));
    GIVES(INVALID_ARGUMENT, drmaa.get_num_job_ids(NULL, &number));
    GIVES(NO_MORE_ELEMENTS, drmaa.get_next_job_id(NULL, text, sizeof text));
    drmaa.release_job_ids(NULL);
    WORKS(drmaa.delete_job_template(job, DIAGNOSIS));
}

int main(int argc, char** argv) {
    struct sigaction before[NSIG];
    signal(SIGPIPE, SIG_DFL);
    for (int number = 1; number <= SIGSYS; ++number) sigaction(number, NULL, &before[number]);
    const int descriptor_count = open_descriptor_count();

    load_library(argc, argv);
    if (!WORKS(drmaa.init(NULL, DIAGNOSIS))) return report();
    null_pointers_are_errors();
    a_stopped_server_goes_unnoticed();
    a_blocked_thread_holds_up_no_other();
    each_result_goes_to_one_thread();
    children_share_the_session();
    exit_wakes_waiters();
    in_threads(open_and_close, NULL);

    CHECK(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
    CHECK(open_descriptor_count() == descriptor_count);
    for (int number = 1; number <= SIGSYS; ++number) {
        struct sigaction after;
        sigaction(number, NULL, &after);
        CHECK(after.sa_handler == before[number].sa_handler);
    }
    return report();
}
