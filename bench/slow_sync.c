// Preloaded, it makes each sync take at least SYNC_MS, and adds a byte to $SYNC_TALLY for each.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { ns_a_ms = 1000 * 1000, ns_a_second = 1000 * ns_a_ms };

static int slowly(long call, int descriptor) {
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    end.tv_nsec += (long)SYNC_MS * ns_a_ms;
    end.tv_sec += end.tv_nsec / ns_a_second;
    end.tv_nsec %= ns_a_second;

    const int result = (int)syscall(call, descriptor);
    const int error_number = errno;
    const char* const path = getenv("SYNC_TALLY");
    const int tally = path == NULL ? -1 : open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (write(tally, "s", 1) != 1) abort();
    close(tally);

    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR) continue;
    errno = error_number;
    return result;
}

int fsync(int descriptor) {
    return slowly(SYS_fsync, descriptor);
}

int fdatasync(int descriptor) {
    return slowly(SYS_fdatasync, descriptor);
}
