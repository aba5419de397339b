#include "client/output_relay.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>
#include <utility>

#include "base/files.hpp"
#include "model/placeholders.hpp"

namespace drover {
namespace {

// Polling, since no notification reaches across a network file system.
constexpr std::chrono::milliseconds min_tail_pause{5};
constexpr std::chrono::milliseconds max_tail_pause{200};
constexpr std::size_t tail_chunk_bytes = 64 * kibibyte;
constexpr std::size_t rewrite_check_bytes = 256;
constexpr off_t discard_step_bytes = 4 * mebibyte;

// File times come from a clock that lags by up to this much.
constexpr DurationMs file_time_lag_ms = 10;
constexpr std::int64_t ns_per_ms = 1'000'000;

bool copy_all_new_bytes(std::vector<FileTail>& tails, TimeMs changed_since = 0) {
    bool any = false;
    for (FileTail& tail : tails) any = tail.copy_new_bytes(changed_since) || any;
    return any;
}

class TaskRelay {
public:
    TaskRelay(Client& client, const JobInfo& job, const RelayOptions& options)
        : client_(&client), job_(&job), options_(&options) {}

    void relay(const TaskInfo& task) {
        const JobSpec& spec = job_->spec;
        const Target target{job_->id, spec.is_array() ? std::optional(task.index) : std::nullopt};
        const bool follows = options_->follow && !is_final(task.state);
        std::optional<Attempt> latest = task.latest;
        if (!latest && follows) {
            // Until then the file may be an older one of the same name.
            client_->wait({.targets = {target}, .until_started = true});
            latest = client_->tasks({job_->id, task.index, 1}).tasks.at(0).latest;
        }
        const bool never_ran = latest && latest->result && latest->number() == 1 &&
                               spec.retries == 0 &&
                               latest->result->outcome.cause == Cause::could_not_start;
        if (!latest || never_ran) return;
        aim_at(task_paths(spec, task_values(spec, job_->id, task.index, task.line)));
        if (follows) {
            copy_while(tails_, latest->started_at.value_or(0),
                       [&] { client_->wait({.targets = {target}}); });
        } else {
            copy_all_new_bytes(tails_);
        }
        for (const FileTail& tail : tails_) {
            if (tail.has_discarded()) ::unlink(tail.path().c_str());
            if (options_->on_missing_file && !path_exists(tail.path()))
                options_->on_missing_file(tail.path());
        }
    }

private:
    // A file that the previous task also wrote is read on, and not shown twice.
    void aim_at(const TaskPaths& paths) {
        const bool share_a_file = paths.output.path == paths.error.path ||
                                  is_same_file(paths.output.path, paths.error.path);
        std::vector<FileTail> previous = std::exchange(tails_, {});
        const auto add = [&](const std::string& path, int sink) {
            if (sink < 0) return;
            const auto same =
                std::find_if(previous.begin(), previous.end(),
                             [&](const FileTail& tail) { return tail.path() == path; });
            tails_.push_back(
                same != previous.end()
                    ? *same
                    : FileTail(
                          path, sink,
                          options_->discards_spool &&
                              path.starts_with(client_->directory().output_directory() + "/")));
            if (same == previous.end()) tails_.back().begin_with_last(options_->tail_bytes);
        };
        add(paths.output.path, options_->output_sink);
        if (!share_a_file || options_->output_sink < 0) add(paths.error.path, options_->error_sink);
    }

    Client* client_;
    const JobInfo* job_;
    const RelayOptions* options_;
    std::vector<FileTail> tails_;
};

}  // namespace

// Its size does not tell: by now it may have grown past the offset again.
bool FileTail::has_been_rewritten(int file) const {
    std::string there(last_bytes_.size(), '\0');
    const auto size = static_cast<ssize_t>(there.size());
    return ::pread(file, there.data(), there.size(), offset_ - size) != size ||
           there != last_bytes_;
}

bool FileTail::copy_new_bytes(TimeMs changed_since) {
    struct stat status{};
    // Opening a FIFO would take bytes that are meant for its real reader.
    if (::stat(path_.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
    if (status.st_mtim.tv_sec * ms_per_s + status.st_mtim.tv_nsec / ns_per_ms < changed_since)
        return false;
    const Fd file(::open(path_.c_str(), (discard_ ? O_RDWR : O_RDONLY) | O_NONBLOCK | O_CLOEXEC));
    if (!file || ::fstat(file.get(), &status) != 0) fail_system("cannot read {}", path_);
    if (struct stat sink{}; ::fstat(sink_, &sink) == 0 && sink.st_dev == status.st_dev &&
                            sink.st_ino == status.st_ino) {
        return false;  // it is there already, and copying would never end
    }
    if (has_been_rewritten(file.get())) {
        offset_ = 0;
        last_bytes_.clear();
    }
    if (const auto bytes = std::exchange(first_copy_bytes_, std::nullopt)) {
        offset_ = std::max<off_t>(status.st_size - static_cast<off_t>(*bytes), 0);
    }
    const off_t start = offset_;
    std::array<char, tail_chunk_bytes> chunk;
    while (offset_ < status.st_size) {
        const ssize_t count = ::pread(file.get(), chunk.data(), chunk.size(), offset_);
        if (count < 0) fail_system("cannot read {}", path_);
        if (count == 0) break;
        if (!write_all(sink_, {chunk.data(), static_cast<std::size_t>(count)})) {
            fail_system("cannot pass on the output");
        }
        offset_ += count;
        const auto kept_bytes = std::min(static_cast<std::size_t>(count), rewrite_check_bytes);
        last_bytes_.assign(chunk.data() + count - kept_bytes, kept_bytes);
        if (discard_ && offset_ - discarded_bytes_ > 2 * discard_step_bytes) {
            discarded_bytes_ += discard_step_bytes;
            ::fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                        discarded_bytes_);
        }
    }
    return offset_ > start;
}

void copy_while(std::vector<FileTail>& tails, TimeMs started_at,
                const std::function<void()>& block) {
    // A task counts as started a moment before it has emptied an older file of the same name.
    const TimeMs changed_since = started_at - file_time_lag_ms;
    std::exception_ptr failure;
    {
        const std::jthread copier([&](const std::stop_token& stop) {
            std::mutex mutex;
            std::condition_variable_any wake;
            std::unique_lock lock(mutex);
            try {
                for (auto pause = min_tail_pause; !stop.stop_requested();) {
                    pause = copy_all_new_bytes(tails, changed_since)
                                ? min_tail_pause
                                : std::min(2 * pause, max_tail_pause);
                    wake.wait_for(lock, stop, pause, [] { return false; });
                }
            } catch (const Error& error) {
                failure = std::current_exception();
                if (error.error_number() == EPIPE) ::kill(::getpid(), SIGPIPE);
            }
        });
        block();
    }
    if (failure) std::rethrow_exception(failure);
    copy_all_new_bytes(tails);
}

void relay_output(Client& client, const Target& target, const RelayOptions& options) {
    const JobDetails details = client.show(target);
    TaskRelay relay(client, details.job, options);
    if (details.task) return relay.relay(*details.task);
    if (!details.job.spec.is_array()) {
        return relay.relay({.state = details.job.state, .latest = details.job.latest});
    }
    client.for_each_task(target.job, [&](const TaskInfo& task) { relay.relay(task); });
}

}  // namespace drover
