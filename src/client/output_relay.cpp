#include "client/output_relay.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "client/log_relay.hpp"
#include "model/placeholders.hpp"

namespace drover {
namespace {

// Polling, since no notification reaches across a network file system.
constexpr std::chrono::milliseconds min_tail_pause{5};
constexpr std::chrono::milliseconds max_tail_pause{200};
constexpr std::size_t rewrite_check_bytes = 256;
constexpr std::uint64_t discard_step_bytes = 4 * mebibyte;

// File times come from a clock that lags by up to this much.
constexpr DurationMs file_time_lag_ms = 10;

// By then a task has emptied any older file, and a file server's clock no longer matters.
constexpr DurationMs older_file_patience_ms = 3000;

// How often a follower checks whether the task has moved on to another worker.
constexpr DurationMs placement_check_ms = 1000;

bool copy_all_new_bytes(std::vector<FileTail>& tails, const FileTail::Pass& pass) {
    bool any = false;
    for (FileTail& tail : tails) any = tail.copy_new_bytes(pass) || any;
    return any;
}

// Repeats `copy` on a thread of its own while `block` runs, less often while it finds nothing new.
// If a sink is closed, the process gets SIGPIPE, as it would have had it written there itself.
void copy_while(const std::function<bool()>& copy, const std::function<void()>& block,
                const std::function<void()>& on_failure) {
    std::exception_ptr failure;
    try {
        const std::jthread copier([&](const std::stop_token& stop) {
            std::mutex mutex;
            std::condition_variable_any wake;
            std::unique_lock lock(mutex);
            try {
                for (auto pause = min_tail_pause; !stop.stop_requested();) {
                    pause = copy() ? min_tail_pause : std::min(2 * pause, max_tail_pause);
                    wake.wait_for(lock, stop, pause, [] { return false; });
                }
            } catch (const Error& error) {
                failure = std::current_exception();
                if (error.error_number() == EPIPE) ::kill(::getpid(), SIGPIPE);
                if (on_failure) on_failure();
            }
        });
        block();
    } catch (const Error&) {
        if (!failure) throw;  // or else `on_failure` has broken it off
    }
    if (failure) std::rethrow_exception(failure);
}

class TaskRelay {
public:
    TaskRelay(Client& client, const JobInfo& job, const RelayOptions& options)
        : client_(&client), job_(&job), options_(&options) {}

    void relay(const TaskInfo& task) {
        const JobSpec& spec = job_->spec;
        if (!spec.output_log.empty()) return relay_logged_task(*client_, *job_, task, *options_);
        const Target target{job_->id, spec.is_array() ? std::optional(task.index) : std::nullopt};
        const bool follows = options_->follow && !is_final(task.state);
        std::optional<Attempt> latest = task.latest;
        if (!latest && follows) {
            // Until then the file may be an older one of the same name.
            client_->wait({.targets = {target}, .until_started = true});
            latest = latest_attempt(*client_, task.index);
        }
        const bool never_ran = latest && latest->result && latest->number() == 1 &&
                               spec.retries == 0 &&
                               latest->result->outcome.cause == Cause::could_not_start;
        if (!latest || never_ran) return;
        aim_at(task_paths(spec, task_values(spec, job_->id, task.index, task.line)));
        if (follows) {
            follow(target, task.index, *latest);
            latest = latest_attempt(*client_, task.index).value_or(*latest);
        }
        for (FileTail& tail : tails_) copy_rest(tail, *latest);
    }

private:
    std::optional<Attempt> latest_attempt(Client& client, TaskIndex index) const {
        return client.tasks({job_->id, index, 1}).tasks.at(0).latest;
    }

    void follow(const Target& target, TaskIndex index, const Attempt& attempt) {
        const DurationMs began_at_ms = steady_clock_ms();
        // A task counts as started a moment before it has emptied an older file of the same name.
        const auto changed_since = [&] {
            const bool is_early = steady_clock_ms() < began_at_ms + older_file_patience_ms;
            return is_early ? attempt.started_at.value_or(0) - file_time_lag_ms : 0;
        };
        if (!ran_elsewhere(attempt)) {
            return copy_while(
                [&] { return copy_all_new_bytes(tails_, {.changed_since = changed_since()}); },
                [&] { client_->wait({.targets = {target}}); }, options_->on_failure);
        }
        Pipe following = make_pipe();
        Client asker = client_->sibling();
        asker.set_interrupt(following.reader.get(),
                            [] { fail(ErrorKind::unavailable, "the task has ended"); });
        WorkerId worker = attempt.worker;
        DurationMs checked_at_ms = began_at_ms;
        const auto copy = [&] {
            try {
                if (steady_clock_ms() >= checked_at_ms + placement_check_ms) {
                    checked_at_ms = steady_clock_ms();
                    worker = latest_attempt(asker, index).value_or(attempt).worker;
                }
                return copy_all_new_bytes(tails_, {reader_on(asker, worker), changed_since()});
            } catch (const Error& error) {
                // The wait for the task outlasts a server's absence, or says why it cannot.
                if (error.kind() != ErrorKind::unavailable) throw;
                return false;
            }
        };
        copy_while(
            copy,
            [&] {
                const Fd closed_at_the_end = std::move(following.writer);
                client_->wait({.targets = {target}});
            },
            options_->on_failure);
    }

    // From the task's own machine if its worker is still there, and otherwise from this one.
    void copy_rest(FileTail& tail, const Attempt& attempt) const {
        const bool is_remote = ran_elsewhere(attempt);
        if (is_remote) {
            tail.copy_new_bytes({.read = reader_on(*client_, attempt.worker),
                                 .is_last = attempt.result && options_->discards_spool});
        }
        const FileStatus there = is_remote ? tail.status() : FileStatus::missing;
        if (there != FileStatus::present) {
            if (is_remote) look_again_for(tail.path());
            tail.copy_new_bytes({.is_second_source = is_remote});
        }
        if (tail.has_discarded()) ::unlink(tail.path().c_str());
        if (tail.status() != FileStatus::missing) return;
        if (there == FileStatus::missing) {
            if (options_->on_missing_file) options_->on_missing_file(tail.path());
        } else if (options_->on_out_of_reach) {
            options_->on_out_of_reach(explain_out_of_reach(tail.path(), attempt));
        }
    }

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

bool FileTail::copy_new_bytes(const Pass& pass) {
    struct stat file{};
    if (struct stat sink{}; ::stat(path().c_str(), &file) == 0 && ::fstat(sink_, &sink) == 0 &&
                            sink.st_dev == file.st_dev && sink.st_ino == file.st_ino) {
        status_ = FileStatus::present;
        return false;  // it is there already, and copying would never end
    }
    query_.changed_since = pass.changed_since;
    query_.is_last = pass.is_last;
    std::optional<std::uint64_t> end;  // as it was at first, since it may grow without end
    for (bool any = false;; any = true) {
        const FilePiece piece = pass.read(query_);
        status_ = piece.status;
        if (status_ == FileStatus::unreadable) fail(ErrorKind::system, "{}", piece.problem);
        if (status_ != FileStatus::present) return any;
        if (pass.is_second_source && piece.offset < query_.offset) return any;
        pass_on(piece);
        if (piece.bytes.empty()) return any;
        if (!end) end = piece.file_bytes;
        if (query_.offset >= *end && !pass.is_last) return true;
    }
}

void FileTail::pass_on(const FilePiece& piece) {
    if (!write_all(sink_, piece.bytes)) fail_system("cannot pass on the output");
    if (piece.offset != query_.offset) {
        query_.last_bytes.clear();
        query_.discard_below = 0;
    }
    query_.offset = piece.offset + piece.bytes.size();
    if (piece.bytes.empty()) return;
    query_.tail_bytes.reset();
    query_.last_bytes =
        piece.bytes.substr(piece.bytes.size() - std::min(piece.bytes.size(), rewrite_check_bytes));
    if (discard_ && query_.offset - query_.discard_below > 2 * discard_step_bytes) {
        query_.discard_below += discard_step_bytes;
    }
}

void relay_output(Client& client, const Target& target, const RelayOptions& options) {
    const JobDetails details = client.show(target);
    if (options.attempt && details.job.spec.output_log.empty()) {
        refuse("only a job with --output-log keeps the output of each attempt");
    }
    if (options.attempt && !details.task && details.job.spec.is_array()) {
        refuse("an attempt is of one task; write {}.INDEX", target.job);
    }
    TaskRelay relay(client, details.job, options);
    if (details.task) return relay.relay(*details.task);
    if (!details.job.spec.is_array()) {
        return relay.relay({.state = details.job.state, .latest = details.job.latest});
    }
    client.for_each_task(target.job, [&](const TaskInfo& task) { relay.relay(task); });
}

}  // namespace drover
