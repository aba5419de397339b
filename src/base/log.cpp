#include "base/log.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "base/clock.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace drover {
namespace {

constexpr off_t max_log_bytes = off_t{4} << 20U;

std::string& log_path() {
    static std::string path;
    return path;
}

void open_log() {
    const Fd file(::open(log_path().c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC,
                         private_file_mode));
    if (file) ::dup2(file.get(), STDERR_FILENO);
}

void rotate_log_if_full() {
    struct stat status{};
    if (::fstat(STDERR_FILENO, &status) != 0 || status.st_size < max_log_bytes) return;
    if (::rename(log_path().c_str(), (log_path() + ".1").c_str()) == 0) open_log();
}

}  // namespace

void log_to_file(const std::string& path) {
    log_path() = path;
    open_log();
}

void write_log_line(std::string_view message) {
    if (!log_path().empty()) rotate_log_if_full();
    write_all(STDERR_FILENO, format("{} [{}] {}\n", format_utc_time(wall_clock_ms()), ::getpid(),
                                    printable(message)));
}

}  // namespace drover
