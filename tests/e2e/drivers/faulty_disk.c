// Preloaded into the server, it keeps in the folder $FAULTY_DISK what a disk would hold of the
// store: the bytes that were written and then synced. While that folder has a file named
// "failures", each sync takes one byte off it and fails. As in Linux, what a failed sync should
// have written is then forgotten, and no later sync writes it.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

struct span {
    off_t offset;
    size_t length;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

// NULL for any file but the store and its log.
static const char* store_file(int descriptor, char path[PATH_MAX]) {
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    const ssize_t length = readlink(link, path, PATH_MAX - 1);
    if (length <= 0 || path[0] != '/') return NULL;
    path[length] = '\0';
    const char* name = strrchr(path, '/') + 1;
    return strcmp(name, "store.db") == 0 || strcmp(name, "store.db-wal") == 0 ? name : NULL;
}

static int open_on_disk(const char* name, const char* suffix, int flags) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s%s", getenv("FAULTY_DISK"), name, suffix);
    return open(path, O_RDWR | O_CLOEXEC | flags, 0600);
}

static off_t size_of(int descriptor) {
    struct stat status;
    return fstat(descriptor, &status) == 0 ? status.st_size : 0;
}

ssize_t pwrite64(int descriptor, const void* bytes, size_t length, off_t offset) {
    char path[PATH_MAX];
    const char* name = store_file(descriptor, path);
    if (name == NULL) return syscall(SYS_pwrite64, descriptor, bytes, length, offset);
    pthread_mutex_lock(&mutex);
    const int dirty = open_on_disk(name, ".dirty", O_CREAT | O_APPEND);
    if (write(dirty, &(struct span){offset, length}, sizeof(struct span)) < 0) abort();
    close(dirty);
    const ssize_t written = syscall(SYS_pwrite64, descriptor, bytes, length, offset);
    pthread_mutex_unlock(&mutex);
    return written;
}

static bool take_failure(void) {
    const int failures = open_on_disk("failures", "", 0);
    const bool fails = size_of(failures) > 0 && ftruncate(failures, size_of(failures) - 1) == 0;
    close(failures);
    return fails;
}

static void write_back(const char* path, const char* name, int dirty) {
    const int cache = open(path, O_RDONLY | O_CLOEXEC);
    const int disk = open_on_disk(name, "", O_CREAT);
    for (struct span span; read(dirty, &span, sizeof span) == sizeof span;) {
        off_t target = span.offset;
        if (copy_file_range(cache, &span.offset, disk, &target, span.length, 0) < 0) abort();
    }
    if (ftruncate(disk, size_of(cache)) != 0) abort();
    close(disk);
    close(cache);
}

int fsync(int descriptor) {
    char path[PATH_MAX];
    const char* name = store_file(descriptor, path);
    if (name == NULL) return 0;
    usleep(5000);  // time for a server that speaks too early to be heard
    pthread_mutex_lock(&mutex);
    const int dirty = open_on_disk(name, ".dirty", O_CREAT);
    const bool fails = take_failure();
    if (!fails) write_back(path, name, dirty);
    if (ftruncate(dirty, 0) != 0) abort();
    close(dirty);
    pthread_mutex_unlock(&mutex);
    errno = EIO;
    return fails ? -1 : 0;
}

int fdatasync(int descriptor) {
    return fsync(descriptor);
}
