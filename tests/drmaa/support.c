#include "support.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct Functions drmaa;
_Thread_local char diagnosis[DRMAA_ERROR_STRING_BUFFER];

static atomic_int check_count;
static atomic_int failure_count;

bool check(bool holds, const char* what, const char* group) {
    ++check_count;
    if (holds) return true;
    ++failure_count;
    printf("FAILED %s: %s\n", group, what);
    return false;
}

bool check_code(int code, int expected, const char* call, const char* group) {
    if (check(code == expected, call, group)) return true;
    printf("    gave %d, not %d: %s\n", code, expected, code == 0 ? "" : diagnosis);
    return false;
}

static void find_function(void* library, const char* name, void* pointer) {
    void* const function = library != NULL ? dlsym(library, name) : NULL;
    if (function == NULL) {
        printf("FAILED to load %s\n", dlerror());
        exit(1);
    }
    memcpy(pointer, (const void*)&function, sizeof function);
}

void load_library(int argc, char** argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s PATH-OF-LIBDRMAA\n", argv[0]);
        exit(2);
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    void* const library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
#define FIND_FUNCTION(name) find_function(library, "drmaa_" #name, (void*)&drmaa.name);
    FOR_EACH_FUNCTION(FIND_FUNCTION)
}

int report(void) {
    printf("%d checks, %d failed\n", check_count, failure_count);
    return failure_count == 0 ? 0 : 1;
}

void set(drmaa_job_template_t* job, const char* name, const char* value) {
    check_code(drmaa.set_attribute(job, name, value, DIAGNOSIS), 0, name, __func__);
}

drmaa_job_template_t* shell_template(const char* script) {
    drmaa_job_template_t* job = NULL;
    char directory[DRMAA_ATTR_BUFFER];
    const char* arguments[] = {"-c", script, NULL};
    WORKS(drmaa.allocate_job_template(&job, DIAGNOSIS));
    set(job, DRMAA_REMOTE_COMMAND, "/bin/sh");
    WORKS(drmaa.set_vector_attribute(job, DRMAA_V_ARGV, arguments, DIAGNOSIS));
    set(job, DRMAA_WD, getcwd(directory, sizeof directory));
    set(job, DRMAA_OUTPUT_PATH, ":/dev/null");
    set(job, DRMAA_ERROR_PATH, ":/dev/null");
    return job;
}

struct Id run_template(drmaa_job_template_t* job) {
    struct Id id = {""};
    WORKS(drmaa.run_job(id.text, sizeof id.text, job, DIAGNOSIS));
    WORKS(drmaa.delete_job_template(job, DIAGNOSIS));
    return id;
}

struct Id run_shell(const char* script) {
    return run_template(shell_template(script));
}

struct Id run_held(const char* script) {
    drmaa_job_template_t* const job = shell_template(script);
    set(job, DRMAA_JS_STATE, DRMAA_SUBMISSION_STATE_HOLD);
    return run_template(job);
}

int state_of(struct Id id) {
    int state = DRMAA_PS_UNDETERMINED;
    drmaa.job_ps(id.text, &state, DIAGNOSIS);
    return state;
}

bool reaches_state(struct Id id, int state) {
    const time_t deadline = time(NULL) + patience_s;
    while (state_of(id) != state) {
        if (time(NULL) > deadline) return false;
        usleep(10000);
    }
    return true;
}

int exit_status_of(struct Id id) {
    int status = 0;
    int exited = 0;
    int exit_status = -1;
    if (!WORKS(drmaa.wait(id.text, NULL, 0, &status, patience_s, NULL, DIAGNOSIS))) return -1;
    WORKS(drmaa.wifexited(&exited, status, DIAGNOSIS));
    if (exited) WORKS(drmaa.wexitstatus(&exit_status, status, DIAGNOSIS));
    return exit_status;
}
