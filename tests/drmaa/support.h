/* Loads any libdrmaa, and counts checks. */
#pragma once

#include <stdbool.h>

#include <drmaa.h>

/* clang-format off */
#define FOR_EACH_FUNCTION(DO) \
    DO(allocate_job_template) DO(control) DO(delete_job_template) DO(exit) \
    DO(get_DRMAA_implementation) DO(get_DRM_system) DO(get_attribute) DO(get_attribute_names) \
    DO(get_contact) DO(get_next_attr_name) DO(get_next_attr_value) DO(get_next_job_id) \
    DO(get_num_attr_names) DO(get_num_attr_values) DO(get_num_job_ids) DO(get_vector_attribute) \
    DO(get_vector_attribute_names) DO(init) DO(job_ps) DO(release_attr_names) \
    DO(release_attr_values) DO(release_job_ids) DO(run_bulk_jobs) DO(run_job) DO(set_attribute) \
    DO(set_vector_attribute) DO(strerror) DO(synchronize) DO(version) DO(wait) DO(wcoredump) \
    DO(wexitstatus) DO(wifaborted) DO(wifexited) DO(wifsignaled) DO(wtermsig)
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a member's name */
#define DECLARE_FUNCTION(name) __typeof__(drmaa_##name)* name;
struct Functions {
    FOR_EACH_FUNCTION(DECLARE_FUNCTION)
};
extern struct Functions drmaa;

enum { patience_s = 60 };

extern _Thread_local char diagnosis[DRMAA_ERROR_STRING_BUFFER];
#define DIAGNOSIS diagnosis, sizeof diagnosis

/* Each prints a line if it fails, and goes on. */
#define CHECK(condition) check(condition, #condition, __func__)
#define GIVES(code, call) check_code(call, DRMAA_ERRNO_##code, #call, __func__)
#define WORKS(call) check_code(call, DRMAA_ERRNO_SUCCESS, #call, __func__)
bool check(bool holds, const char* what, const char* group);
bool check_code(int code, int expected, const char* call, const char* group);

/* The program's one argument is the library's path. Exits if a function is missing. */
void load_library(int argc, char** argv);

/* Prints the counts, and returns the program's exit status. */
int report(void);

struct Id {
    char text[DRMAA_JOBNAME_BUFFER];
};

/* `sh -c script`, in the current directory, with no output files. */
drmaa_job_template_t* shell_template(const char* script);
void set(drmaa_job_template_t* job, const char* name, const char* value);

/* These delete their template. */
struct Id run_template(drmaa_job_template_t* job);
struct Id run_shell(const char* script);
struct Id run_held(const char* script);

int state_of(struct Id id);
bool reaches_state(struct Id id, int state);

/* Reaps the job. -1 unless it exited. */
int exit_status_of(struct Id id);
