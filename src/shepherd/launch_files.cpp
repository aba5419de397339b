#include "shepherd/launch_files.hpp"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "base/fd.hpp"
#include "base/files.hpp"

namespace drover::shepherd {
namespace {

constexpr std::string_view null_device = "/dev/null";
constexpr mode_t new_file_mode = 0666;
constexpr mode_t new_directory_mode = 0777;

constexpr std::string_view cut_notice =
    "[drover: only the end of this attempt's output was kept]\n";

bool is_same_inode(const struct stat& one, const struct stat& other) {
    return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

bool make_parent_directories(const std::string& path) {
    std::array<char, PATH_MAX> prefix{};
    path.copy(prefix.data(), prefix.size() - 1);
    for (std::size_t end = path.find('/', 1); end < prefix.size(); end = path.find('/', end + 1)) {
        prefix[end] = '\0';
        if (::access(prefix.data(), F_OK) != 0 && ::mkdir(prefix.data(), new_directory_mode) != 0 &&
            errno != EEXIST) {
            return false;
        }
        prefix[end] = '/';
    }
    return true;
}

int open_output(const OutputFile& file) {
    int flags = O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC;
    if (file.use == FileUse::replace) flags |= O_TRUNC;
    if (file.use == FileUse::append) flags |= O_APPEND;
    if (file.use == FileUse::new_name) flags |= O_EXCL;
    const int descriptor = ::open(file.path.c_str(), flags, new_file_mode);
    if (descriptor >= 0 || errno != ENOENT || !make_parent_directories(file.path))
        return descriptor;
    return ::open(file.path.c_str(), flags, new_file_mode);
}

// Returns whether opening the output would change the file at `path`, under whatever name.
bool is_an_output(const char* path, const LaunchPlan& plan) {
    struct stat source{};
    if (::stat(path, &source) != 0 || !S_ISREG(source.st_mode)) return false;
    return std::ranges::any_of(
        std::array{&plan.paths.output, &plan.paths.error}, [&](const OutputFile* file) {
            struct stat target{};
            return file->use != FileUse::new_name && file->path != null_device &&
                   ::stat(file->path.c_str(), &target) == 0 && is_same_inode(source, target);
        });
}

// Returns false, with errno set, if there is something to keep and it cannot be.
bool keep_end_of(const OutputFile& file, const std::string& copy_path, std::uint64_t max_bytes) {
    struct stat status{};
    if (file.use != FileUse::replace || ::stat(file.path.c_str(), &status) != 0 ||
        !S_ISREG(status.st_mode)) {
        return true;
    }
    const Fd source(::open(file.path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (!source) return false;
    // A copy that exists was made by an earlier try at this launch, before the file was emptied.
    const Fd copy(
        ::open(copy_path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, private_file_mode));
    if (!copy) return errno == EEXIST;
    off_t offset = std::max<off_t>(status.st_size - static_cast<off_t>(max_bytes), 0);
    if (offset > 0 && !write_all(copy.get(), cut_notice)) return false;
    for (ssize_t count = 1; count > 0 && offset < status.st_size;) {
        count = ::sendfile(copy.get(), source.get(), &offset,
                           static_cast<std::size_t>(status.st_size - offset));
        if (count < 0) return false;
    }
    return true;
}

std::uint64_t size_of_open_file(int descriptor) {
    struct stat status{};
    const bool is_file = ::fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
    return is_file ? static_cast<std::uint64_t>(status.st_size) : 0;
}

bool is_same_open_file(int first, int second) {
    struct stat one{};
    struct stat other{};
    return ::fstat(first, &one) == 0 && ::fstat(second, &other) == 0 && is_same_inode(one, other);
}

std::optional<LaunchStep> open_outputs(const LaunchPlan& plan) {
    const auto& [directory, input, output, error] = plan.paths;
    const auto step_for = [](LaunchStep step) { return errno == EEXIST ? LaunchStep::name : step; };
    const auto [output_pipe, error_pipe] = plan.output_pipes;
    if (output_pipe >= 0) {
        ::dup2(output_pipe, STDOUT_FILENO);
    } else if (output.path != null_device) {
        const int file = open_output(output);
        if (file < 0) return step_for(LaunchStep::output);
        ::dup2(file, STDOUT_FILENO);
    }
    int error_descriptor = error_pipe >= 0 ? error_pipe : STDOUT_FILENO;
    if (error_pipe < 0 && error.path != output.path) {
        const int file = open_output(error);
        if (file < 0) {
            const int reason = errno;
            // The output file was made a moment ago, and nobody has been told of its name.
            if (output.use == FileUse::new_name) ::unlink(output.path.c_str());
            errno = reason;
            return step_for(LaunchStep::error);
        }
        // Two names for one file must share an offset, or each stream overwrites the other.
        if (!is_same_open_file(file, STDOUT_FILENO)) error_descriptor = file;
    }
    ::dup2(error_descriptor, STDERR_FILENO);
    return std::nullopt;
}

}  // namespace

void keep_earlier_output(const LaunchPlan& plan, Launch& report) {
    const KeptOutput& kept = plan.kept;
    if (kept.output_path.empty()) return;
    const TaskPaths& paths = plan.paths;
    struct stat output{};
    struct stat error{};
    const bool are_one_file = ::stat(paths.output.path.c_str(), &output) == 0 &&
                              ::stat(paths.error.path.c_str(), &error) == 0 &&
                              is_same_inode(output, error);
    if (!keep_end_of(paths.output, kept.output_path, kept.max_bytes))
        report.keep_error_number = errno;
    if (!are_one_file && !keep_end_of(paths.error, kept.error_path, kept.max_bytes)) {
        report.keep_error_number = errno;
    }
}

std::optional<LaunchStep> open_streams(const LaunchPlan& plan, Launch& report) {
    const TaskPaths& paths = plan.paths;
    const bool has_input = paths.input != null_device;
    // A task that cannot start for want of its input leaves its output as it was.
    if (has_input && ::access(paths.input.c_str(), R_OK) != 0) return LaunchStep::input;
    if (has_input && is_an_output(paths.input.c_str(), plan)) return LaunchStep::input_is_output;
    const bool opens_a_file = (plan.output_pipes[0] < 0 && paths.output.path != null_device) ||
                              (plan.output_pipes[1] < 0 && paths.error.path != null_device);
    if (plan.candidates.size() == 1 && paths.has(FileUse::replace) && opens_a_file &&
        is_an_output(plan.candidates.front().c_str(), plan)) {
        return LaunchStep::program_is_output;
    }
    if (const auto failed = open_outputs(plan)) return failed;
    report.has_opened_outputs = true;
    if (paths.has(FileUse::append)) {
        report.start = {size_of_open_file(STDOUT_FILENO), size_of_open_file(STDERR_FILENO)};
    }
    if (!has_input) return std::nullopt;
    const int input = ::open(paths.input.c_str(), O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (input < 0) return LaunchStep::input;
    ::dup2(input, STDIN_FILENO);
    return std::nullopt;
}

}  // namespace drover::shepherd
