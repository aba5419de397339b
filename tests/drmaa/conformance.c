/* Checks a library against DRMAA 1.0. It knows nothing of Drover, so it can be run against another
 * scheduler's library to check the checks. Run it in an empty directory that jobs can write to. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "support.h"

#define NO_SUCH_JOB "9999999"

static const char* whole_session[] = {DRMAA_JOB_IDS_SESSION_ALL, NULL};

static bool file_holds(const char* path, const char* text) {
    char content[256] = "";
    FILE* const file = fopen(path, "r");
    if (file == NULL) return false;
    const size_t length = fread(content, 1, sizeof content - 1, file);
    fclose(file);
    return length == strlen(text) && strcmp(content, text) == 0;
}

/* Releases the list. */
static bool lists_names(drmaa_attr_names_t* names, const char* const* wanted) {
    char name[DRMAA_ATTR_BUFFER];
    int count = 0;
    int found = 0;
    WORKS(drmaa.get_num_attr_names(names, &count));
    for (; count > 0 && WORKS(drmaa.get_next_attr_name(names, name, sizeof name)); --count) {
        for (int i = 0; wanted[i] != NULL; ++i) found += strcmp(name, wanted[i]) == 0;
    }
    GIVES(NO_MORE_ELEMENTS, drmaa.get_next_attr_name(names, name, sizeof name));
    drmaa.release_attr_names(names);
    return wanted[found] == NULL;
}

static bool supports(const char* attribute) {
    const char* const wanted[] = {attribute, NULL};
    drmaa_attr_names_t* names = NULL;
    return WORKS(drmaa.get_attribute_names(&names, DIAGNOSIS)) && lists_names(names, wanted);
}

struct Ending {
    int exited;
    int signaled;
    int aborted;
    char signal[DRMAA_SIGNAL_BUFFER];
};

static struct Ending ending_of(struct Id id) {
    struct Ending ending = {0};
    struct Id ended = {""};
    drmaa_attr_values_t* usage = NULL;
    char entry[DRMAA_ATTR_BUFFER];
    int status = 0;
    const int code =
        drmaa.wait(id.text, ended.text, sizeof ended.text, &status, patience_s, &usage, DIAGNOSIS);
    CHECK(code == DRMAA_ERRNO_SUCCESS || code == DRMAA_ERRNO_NO_RUSAGE);
    CHECK(strcmp(ended.text, id.text) == 0);
    if (code == DRMAA_ERRNO_SUCCESS && CHECK(usage != NULL)) {
        while (drmaa.get_next_attr_value(usage, entry, sizeof entry) == DRMAA_ERRNO_SUCCESS)
            CHECK(strchr(entry, '=') != NULL);
        drmaa.release_attr_values(usage);
    }
    WORKS(drmaa.wifexited(&ending.exited, status, DIAGNOSIS));
    WORKS(drmaa.wifsignaled(&ending.signaled, status, DIAGNOSIS));
    WORKS(drmaa.wifaborted(&ending.aborted, status, DIAGNOSIS));
    if (ending.signaled) {
        int core_dumped = -1;
        WORKS(drmaa.wtermsig(ending.signal, sizeof ending.signal, status, DIAGNOSIS));
        WORKS(drmaa.wcoredump(&core_dumped, status, DIAGNOSIS));
        CHECK(core_dumped == 0); /* none of the signals here makes one */
    }
    return ending;
}

static void without_a_session(void) {
    char text[DRMAA_DRM_SYSTEM_BUFFER] = "";
    drmaa_job_template_t* job = NULL;
    drmaa_attr_names_t* names = NULL;
    int number = 0;
    WORKS(drmaa.get_contact(text, sizeof text, DIAGNOSIS));
    WORKS(drmaa.get_DRM_system(text, sizeof text, DIAGNOSIS));
    CHECK(text[0] != '\0');
    WORKS(drmaa.get_DRMAA_implementation(text, sizeof text, DIAGNOSIS));
    GIVES(NO_ACTIVE_SESSION, drmaa.exit(DIAGNOSIS));
    GIVES(NO_ACTIVE_SESSION, drmaa.allocate_job_template(&job, DIAGNOSIS));
    GIVES(NO_ACTIVE_SESSION, drmaa.get_attribute_names(&names, DIAGNOSIS));
    GIVES(NO_ACTIVE_SESSION, drmaa.get_vector_attribute_names(&names, DIAGNOSIS));
    GIVES(NO_ACTIVE_SESSION, drmaa.job_ps("1", &number, DIAGNOSIS));
    GIVES(NO_ACTIVE_SESSION, drmaa.control("1", DRMAA_CONTROL_HOLD, DIAGNOSIS));
    GIVES(NO_ACTIVE_SESSION, drmaa.wait("1", text, sizeof text, &number, 0, NULL, DIAGNOSIS));
    GIVES(NO_ACTIVE_SESSION, drmaa.synchronize(whole_session, 0, 0, DIAGNOSIS));
    GIVES(NO_ACTIVE_SESSION, drmaa.job_ps("1", &number, NULL, 0));
    GIVES(INVALID_CONTACT_STRING, drmaa.init("garbage", DIAGNOSIS));
    for (int code = 0; code <= DRMAA_ERRNO_NO_MORE_ELEMENTS; ++code)
        CHECK(drmaa.strerror(code) != NULL);
    CHECK(drmaa.strerror(999) == NULL && drmaa.strerror(-1) == NULL);
}

static void an_empty_session(void) {
    unsigned major = 0;
    unsigned minor = 9;
    GIVES(ALREADY_ACTIVE_SESSION, drmaa.init(NULL, DIAGNOSIS));
    WORKS(drmaa.version(&major, &minor, DIAGNOSIS));
    CHECK(major == 1 && minor == 0);
    GIVES(INVALID_JOB, drmaa.wait(DRMAA_JOB_IDS_SESSION_ANY, NULL, 0, NULL, 0, NULL, DIAGNOSIS));
    WORKS(drmaa.synchronize(whole_session, 0, 1, DIAGNOSIS));
    WORKS(drmaa.control(DRMAA_JOB_IDS_SESSION_ALL, DRMAA_CONTROL_TERMINATE, DIAGNOSIS));
}

static void small_buffers(void) {
    char buffer[8];
    int state = 0;
    drmaa_job_template_t* const job = shell_template("true");
    memset(buffer, 'x', sizeof buffer);
    drmaa.get_DRM_system(buffer, 4, DIAGNOSIS);
    CHECK(buffer[2] != '\0' && buffer[3] == '\0' && buffer[4] == 'x');
    memset(buffer, 'x', sizeof buffer);
    WORKS(drmaa.get_attribute(job, DRMAA_REMOTE_COMMAND, buffer, 4, DIAGNOSIS));
    CHECK(memcmp(buffer, "/bi\0x", 5) == 0);
    memset(buffer, 'x', sizeof buffer);
    GIVES(INVALID_JOB, drmaa.job_ps(NO_SUCH_JOB, &state, buffer, 4));
    CHECK(memchr(buffer, '\0', 4) != NULL && buffer[4] == 'x');
    WORKS(drmaa.delete_job_template(job, DIAGNOSIS));
}

static void attributes(void) {
    const char* const scalars[] = {DRMAA_REMOTE_COMMAND,
                                   DRMAA_JS_STATE,
                                   DRMAA_WD,
                                   DRMAA_JOB_CATEGORY,
                                   DRMAA_BLOCK_EMAIL,
                                   DRMAA_NATIVE_SPECIFICATION,
                                   DRMAA_START_TIME,
                                   DRMAA_JOB_NAME,
                                   DRMAA_INPUT_PATH,
                                   DRMAA_OUTPUT_PATH,
                                   DRMAA_ERROR_PATH,
                                   DRMAA_JOIN_FILES,
                                   NULL};
    const char* const samples[] = {"/bin/true", "drmaa_hold", "/tmp", "big",  "1",    "-x y",
                                   "10:30",     "name",       ":in",  ":out", ":err", "y"};
    const char* const vectors[] = {DRMAA_V_ARGV, DRMAA_V_ENV, DRMAA_V_EMAIL, NULL};
    const char* elements[] = {"A=1", "B=two words", NULL};
    char value[DRMAA_ATTR_BUFFER];
    drmaa_attr_names_t* names = NULL;
    if (WORKS(drmaa.get_attribute_names(&names, DIAGNOSIS))) CHECK(lists_names(names, scalars));
    if (WORKS(drmaa.get_vector_attribute_names(&names, DIAGNOSIS)))
        CHECK(lists_names(names, vectors));

    drmaa_job_template_t* const job = shell_template("true");
    for (int i = 0; scalars[i] != NULL; ++i) set(job, scalars[i], samples[i]);
    for (int i = 0; vectors[i] != NULL; ++i) {
        drmaa_attr_values_t* values = NULL;
        int count = 0;
        WORKS(drmaa.set_vector_attribute(job, vectors[i], elements, DIAGNOSIS));
        if (!WORKS(drmaa.get_vector_attribute(job, vectors[i], &values, DIAGNOSIS))) continue;
        WORKS(drmaa.get_num_attr_values(values, &count));
        CHECK(count == 2);
        for (int j = 0; j < 2; ++j) {
            WORKS(drmaa.get_next_attr_value(values, value, sizeof value));
            CHECK(strcmp(value, elements[j]) == 0);
        }
        GIVES(NO_MORE_ELEMENTS, drmaa.get_next_attr_value(values, value, sizeof value));
        drmaa.release_attr_values(values);
    }
    for (int i = 0; scalars[i] != NULL; ++i) {
        WORKS(drmaa.get_attribute(job, scalars[i], value, sizeof value, DIAGNOSIS));
        CHECK(strcmp(value, samples[i]) == 0);
    }
    WORKS(drmaa.delete_job_template(job, DIAGNOSIS));
}

static void misuse(void) {
    const char* values[] = {"x", NULL};
    const char* unknown[] = {NO_SUCH_JOB, NULL};
    struct Id id;
    drmaa_job_ids_t* ids = NULL;
    int number = 0;
    drmaa_job_template_t* const job = shell_template("true");
    GIVES(INVALID_ARGUMENT, drmaa.set_attribute(job, "nosuch", "x", DIAGNOSIS));
    GIVES(INVALID_ARGUMENT, drmaa.set_attribute(job, DRMAA_V_ARGV, "x", DIAGNOSIS));
    GIVES(INVALID_ARGUMENT, drmaa.set_attribute(job, DRMAA_JOB_NAME, NULL, DIAGNOSIS));
    GIVES(INVALID_ARGUMENT, drmaa.set_attribute(NULL, DRMAA_JOB_NAME, "x", DIAGNOSIS));
    GIVES(INVALID_ARGUMENT, drmaa.set_vector_attribute(job, DRMAA_WD, values, DIAGNOSIS));
    GIVES(INVALID_ATTRIBUTE_VALUE, drmaa.set_attribute(job, DRMAA_JS_STATE, "x", DIAGNOSIS));
    GIVES(INVALID_ATTRIBUTE_VALUE, drmaa.set_attribute(job, DRMAA_JOIN_FILES, "yes", DIAGNOSIS));
    GIVES(INVALID_ARGUMENT, drmaa.run_bulk_jobs(&ids, job, 0, 3, 1, DIAGNOSIS));
    GIVES(INVALID_ARGUMENT, drmaa.run_bulk_jobs(&ids, job, 3, 1, 1, DIAGNOSIS));
    GIVES(INVALID_ARGUMENT, drmaa.run_bulk_jobs(&ids, job, 1, 3, 0, DIAGNOSIS));
    GIVES(INVALID_ARGUMENT, drmaa.run_job(id.text, sizeof id.text, NULL, DIAGNOSIS));
    set(job, DRMAA_NATIVE_SPECIFICATION, "--no-such-option");
    GIVES(DENIED_BY_DRM, drmaa.run_job(id.text, sizeof id.text, job, DIAGNOSIS));
    GIVES(INVALID_ATTRIBUTE_FORMAT, drmaa.set_attribute(job, DRMAA_START_TIME, "junk", DIAGNOSIS));
    WORKS(drmaa.delete_job_template(job, DIAGNOSIS));
    GIVES(INVALID_ARGUMENT, drmaa.delete_job_template(NULL, DIAGNOSIS));

    GIVES(INVALID_JOB, drmaa.job_ps(NO_SUCH_JOB, &number, DIAGNOSIS));
    GIVES(INVALID_JOB, drmaa.control(NO_SUCH_JOB, DRMAA_CONTROL_TERMINATE, DIAGNOSIS));
    GIVES(INVALID_JOB, drmaa.wait(NO_SUCH_JOB, NULL, 0, &number, 0, NULL, DIAGNOSIS));
    GIVES(INVALID_JOB, drmaa.synchronize(unknown, 0, 0, DIAGNOSIS));
}

static void endings(void) {
    drmaa_job_template_t* const nonsense = shell_template("true");
    set(nonsense, DRMAA_REMOTE_COMMAND, "/no/such/command");
    const struct Id missing = run_template(nonsense);
    const struct Id good = run_shell("exit 0");
    const struct Id bad = run_shell("exit 3");
    const struct Id high = run_shell("exit 137");
    const struct Id killed = run_shell("kill -KILL $$");

    CHECK(reaches_state(good, DRMAA_PS_DONE));
    CHECK(exit_status_of(good) == 0);
    GIVES(INVALID_JOB, drmaa.wait(good.text, NULL, 0, NULL, 0, NULL, DIAGNOSIS));
    CHECK(exit_status_of(bad) == 3);
    CHECK(exit_status_of(high) == 137);
    struct Ending ending = ending_of(killed);
    CHECK(!ending.exited && ending.signaled && !ending.aborted);
    CHECK(strcmp(ending.signal, "SIGKILL") == 0);
    CHECK(reaches_state(missing, DRMAA_PS_FAILED));
    ending = ending_of(missing);
    CHECK(!ending.exited && !ending.signaled && ending.aborted);
}

static void what_a_job_sees(void) {
    const char* script = "printf '[%s]' \"$@\" \"$E\"; cat; echo error >&2";
    const char* arguments[] = {"-c", script, "sh", "a  b", "$HOME", "*", "", "{id}", NULL};
    const char* environment[] = {"E=p,q r", NULL};
    CHECK(exit_status_of(run_shell("echo input >input")) == 0);
    for (int joined = 0; joined < 2; ++joined) {
        drmaa_job_template_t* const job = shell_template("");
        WORKS(drmaa.set_vector_attribute(job, DRMAA_V_ARGV, arguments, DIAGNOSIS));
        WORKS(drmaa.set_vector_attribute(job, DRMAA_V_ENV, environment, DIAGNOSIS));
        set(job, DRMAA_INPUT_PATH, ":" DRMAA_PLACEHOLDER_WD "/input");
        set(job, DRMAA_OUTPUT_PATH,
            joined ? ":" DRMAA_PLACEHOLDER_WD "/both" : ":" DRMAA_PLACEHOLDER_WD "/output");
        set(job, DRMAA_ERROR_PATH, ":" DRMAA_PLACEHOLDER_WD "/error");
        set(job, DRMAA_JOIN_FILES, joined ? "y" : "n");
        CHECK(exit_status_of(run_template(job)) == 0);
    }
    CHECK(file_holds("output", "[a  b][$HOME][*][][{id}][p,q r]input\n"));
    CHECK(file_holds("error", "error\n"));
    CHECK(file_holds("both", "[a  b][$HOME][*][][{id}][p,q r]input\nerror\n"));

    drmaa_job_template_t* const at_home = shell_template("test . -ef \"$HOME\"");
    set(at_home, DRMAA_WD, DRMAA_PLACEHOLDER_HD "/");
    CHECK(exit_status_of(run_template(at_home)) == 0);
}

static void bulk_jobs(void) {
    struct Id tasks[3] = {{""}, {""}, {""}};
    struct Id ended;
    drmaa_job_ids_t* ids = NULL;
    int count = 0;
    drmaa_job_template_t* const job = shell_template("echo task");
    set(job, DRMAA_OUTPUT_PATH, ":" DRMAA_PLACEHOLDER_WD "/task." DRMAA_PLACEHOLDER_INCR);
    if (!WORKS(drmaa.run_bulk_jobs(&ids, job, 1, 8, 3, DIAGNOSIS))) return;
    WORKS(drmaa.delete_job_template(job, DIAGNOSIS));
    WORKS(drmaa.get_num_job_ids(ids, &count));
    CHECK(count == 3);
    for (int i = 0; i < 3; ++i) WORKS(drmaa.get_next_job_id(ids, tasks[i].text, sizeof(struct Id)));
    GIVES(NO_MORE_ELEMENTS, drmaa.get_next_job_id(ids, ended.text, sizeof ended.text));
    drmaa.release_job_ids(ids);

    const char* all[] = {tasks[0].text, tasks[1].text, tasks[2].text, NULL};
    WORKS(drmaa.synchronize(all, patience_s, 0, DIAGNOSIS));
    CHECK(file_holds("task.1", "task\n") && file_holds("task.4", "task\n") &&
          file_holds("task.7", "task\n"));
    CHECK(exit_status_of(tasks[1]) == 0);
    int seen = 0;
    for (int round = 0; round < 2; ++round) {
        WORKS(drmaa.wait(DRMAA_JOB_IDS_SESSION_ANY, ended.text, sizeof ended.text, NULL, patience_s,
                         NULL, DIAGNOSIS));
        for (int i = 0; i < 3; ++i) seen |= (strcmp(ended.text, tasks[i].text) == 0) << i;
    }
    CHECK(seen == 5);
    GIVES(INVALID_JOB, drmaa.wait(DRMAA_JOB_IDS_SESSION_ANY, NULL, 0, NULL, 0, NULL, DIAGNOSIS));
}

static void timeouts(void) {
    const struct Id held = run_held("true");
    const char* ids[] = {held.text, NULL};
    GIVES(EXIT_TIMEOUT, drmaa.wait(held.text, NULL, 0, NULL, 0, NULL, DIAGNOSIS));
    GIVES(EXIT_TIMEOUT, drmaa.wait(DRMAA_JOB_IDS_SESSION_ANY, NULL, 0, NULL, 0, NULL, DIAGNOSIS));
    GIVES(EXIT_TIMEOUT, drmaa.synchronize(ids, 0, 1, DIAGNOSIS));
    GIVES(INVALID_ARGUMENT, drmaa.wait(held.text, NULL, 0, NULL, -5, NULL, DIAGNOSIS));
    const time_t start = time(NULL);
    GIVES(EXIT_TIMEOUT, drmaa.wait(held.text, NULL, 0, NULL, 1, NULL, DIAGNOSIS));
    GIVES(EXIT_TIMEOUT, drmaa.synchronize(whole_session, 1, 1, DIAGNOSIS));
    CHECK(time(NULL) - start >= 2);

    WORKS(drmaa.control(held.text, DRMAA_CONTROL_TERMINATE, DIAGNOSIS));
    CHECK(reaches_state(held, DRMAA_PS_FAILED));
    const struct Ending ending = ending_of(held);
    CHECK(!ending.exited && !ending.signaled && ending.aborted);
}

static void control(void) {
    const struct Id job = run_held("exec sleep 300");
    const char* const id = job.text;
    CHECK(state_of(job) == DRMAA_PS_USER_ON_HOLD);
    GIVES(INVALID_ARGUMENT, drmaa.control(id, 99, DIAGNOSIS));
    GIVES(SUSPEND_INCONSISTENT_STATE, drmaa.control(id, DRMAA_CONTROL_SUSPEND, DIAGNOSIS));
    GIVES(RESUME_INCONSISTENT_STATE, drmaa.control(id, DRMAA_CONTROL_RESUME, DIAGNOSIS));
    WORKS(drmaa.control(id, DRMAA_CONTROL_RELEASE, DIAGNOSIS));
    CHECK(reaches_state(job, DRMAA_PS_RUNNING));
    GIVES(HOLD_INCONSISTENT_STATE, drmaa.control(id, DRMAA_CONTROL_HOLD, DIAGNOSIS));
    GIVES(RELEASE_INCONSISTENT_STATE, drmaa.control(id, DRMAA_CONTROL_RELEASE, DIAGNOSIS));
    WORKS(drmaa.control(id, DRMAA_CONTROL_SUSPEND, DIAGNOSIS));
    CHECK(reaches_state(job, DRMAA_PS_USER_SUSPENDED));
    GIVES(SUSPEND_INCONSISTENT_STATE, drmaa.control(id, DRMAA_CONTROL_SUSPEND, DIAGNOSIS));
    WORKS(drmaa.control(id, DRMAA_CONTROL_RESUME, DIAGNOSIS));
    CHECK(reaches_state(job, DRMAA_PS_RUNNING));
    WORKS(drmaa.control(DRMAA_JOB_IDS_SESSION_ALL, DRMAA_CONTROL_TERMINATE, DIAGNOSIS));
    CHECK(reaches_state(job, DRMAA_PS_FAILED));
    CHECK(!ending_of(job).exited);
}

static void start_time(void) {
    drmaa_job_template_t* const later = shell_template("true");
    set(later, DRMAA_START_TIME, "2037/01/01 12:00");
    const struct Id job = run_template(later);
    GIVES(EXIT_TIMEOUT, drmaa.wait(job.text, NULL, 0, NULL, 1, NULL, DIAGNOSIS));
    WORKS(drmaa.control(job.text, DRMAA_CONTROL_HOLD, DIAGNOSIS));
    CHECK(state_of(job) == DRMAA_PS_USER_SYSTEM_ON_HOLD || state_of(job) == DRMAA_PS_USER_ON_HOLD);
    WORKS(drmaa.control(job.text, DRMAA_CONTROL_TERMINATE, DIAGNOSIS));
    CHECK(ending_of(job).aborted);
}

static void disposal(void) {
    const struct Id named = run_shell("true");
    const char* ids[] = {named.text, NULL};
    WORKS(drmaa.synchronize(ids, patience_s, 1, DIAGNOSIS));
    GIVES(INVALID_JOB, drmaa.wait(named.text, NULL, 0, NULL, 0, NULL, DIAGNOSIS));

    const struct Id ended = run_shell("true");
    CHECK(reaches_state(ended, DRMAA_PS_DONE));
    const struct Id fresh = run_shell("true");
    WORKS(drmaa.synchronize(whole_session, patience_s, 1, DIAGNOSIS));
    GIVES(INVALID_JOB, drmaa.wait(ended.text, NULL, 0, NULL, 0, NULL, DIAGNOSIS));
    GIVES(INVALID_JOB, drmaa.wait(fresh.text, NULL, 0, NULL, 0, NULL, DIAGNOSIS));
}

static void optional_time_limit(void) {
    if (!supports(DRMAA_WCT_HLIMIT)) return;
    drmaa_job_template_t* const job = shell_template("exec sleep 300");
    GIVES(INVALID_ATTRIBUTE_FORMAT, drmaa.set_attribute(job, DRMAA_WCT_HLIMIT, "1h", DIAGNOSIS));
    set(job, DRMAA_WCT_HLIMIT, "0:0:1");
    CHECK(!ending_of(run_template(job)).exited);
}

static void attaching_again(void) {
    char contact[DRMAA_CONTACT_BUFFER] = "";
    const struct Id job = run_held("exit 4");
    WORKS(drmaa.get_contact(contact, sizeof contact, DIAGNOSIS));
    WORKS(drmaa.exit(DIAGNOSIS));
    WORKS(drmaa.init(contact, DIAGNOSIS));
    CHECK(state_of(job) == DRMAA_PS_USER_ON_HOLD);
    WORKS(drmaa.control(job.text, DRMAA_CONTROL_RELEASE, DIAGNOSIS));
    CHECK(exit_status_of(job) == 4);
}

int main(int argc, char** argv) {
    load_library(argc, argv);
    without_a_session();
    if (!WORKS(drmaa.init(NULL, DIAGNOSIS))) return report();
    an_empty_session();
    small_buffers();
    attributes();
    misuse();
    endings();
    what_a_job_sees();
    bulk_jobs();
    timeouts();
    control();
    disposal();
    optional_time_limit();
    attaching_again();
    start_time();
    WORKS(drmaa.exit(DIAGNOSIS));
    return report();
}
