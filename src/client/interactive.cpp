#include "client/interactive.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "base/codec.hpp"
#include "base/random.hpp"
#include "base/signals.hpp"
#include "base/text.hpp"
#include "client/interruption.hpp"
#include "client/stream_link.hpp"

namespace drover {
namespace {

// A guest has no end of a job to tell it that the other end of its stream will not come, or is
// gone.
constexpr DurationMs guest_patience_ms = 30'000;

// Passes every key on as it is typed, Ctrl-C too.
class RawInput {
public:
    RawInput() : is_terminal_(::tcgetattr(STDIN_FILENO, &saved_) == 0) {
        termios raw = saved_;
        ::cfmakeraw(&raw);
        if (is_terminal_) ::tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
    }
    RawInput(const RawInput&) = delete;
    RawInput& operator=(const RawInput&) = delete;
    ~RawInput() {
        if (is_terminal_) ::tcsetattr(STDIN_FILENO, TCSADRAIN, &saved_);
    }

private:
    termios saved_{};
    bool is_terminal_;
};

// Makes a descriptor readable once the job has ended, or cannot be waited for any more.
class JobEndWatch {
public:
    JobEndWatch(const StateDirectory& directory, const Target& job, bool is_own)
        : thread_([this, directory, job, is_own] {
              const Fd closed_at_the_end = std::move(ended_.writer);
              try {
                  Client client({.directory = directory});
                  client.set_interrupt(stop_.reader.get(), [] { refuse("no longer needed"); });
                  if (is_own) client.attend();
                  is_own ? client.wait({.targets = {job}})
                         : client.call(WaitRequest{.targets = {job}}, true);
              } catch (const Error&) {
                  return;  // the caller's own next request meets the same error
              }
          }) {}
    JobEndWatch(const JobEndWatch&) = delete;
    JobEndWatch& operator=(const JobEndWatch&) = delete;
    ~JobEndWatch() { stop_.writer.reset(); }

    [[nodiscard]] int descriptor() const { return ended_.reader.get(); }

private:
    Pipe ended_ = make_pipe();
    Pipe stop_ = make_pipe();
    std::jthread thread_;
};

std::string current_terminal_state() {
    winsize size{};
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (::ioctl(stream, TIOCGWINSZ, &size) == 0) break;
    }
    return encode(TerminalState{size.ws_row, size.ws_col});
}

class SubmitterEnd {
public:
    SubmitterEnd(Client& client, const Target& job, bool is_guest, std::string stream,
                 const InteractiveOptions& options)
        : client_(&client),
          job_(job),
          is_guest_(is_guest),
          options_(&options),
          link_(client, {std::move(stream), false}) {}

    // Returns the command's wait status, if it was told.
    std::optional<int> run(Interruption& signals) {
        // While there is no server, nothing can be passed on or cancelled, so a signal ends the
        // wait.
        client_->set_interrupt(signals.descriptor(), [&] {
            const int signal = signals.take().value_or(SIGWINCH);
            if (signal != SIGWINCH) leave_on(signal);
        });
        const std::unique_ptr<Client, void (*)(Client*)> restore(
            client_, [](Client* borrowed) { borrowed->set_interrupt(-1, {}); });
        const JobEndWatch job_end(client_->directory(), job_, !is_guest_);
        for (;;) {
            const int server = link_.flush();
            if (is_guest_ && wait_status_) return wait_status_;
            const bool reads_input = started_ && input_is_open_ && link_.end().has_credit();
            std::array<pollfd, 4> ready{{{server, POLLIN, 0},
                                         {reads_input ? STDIN_FILENO : -1, POLLIN, 0},
                                         {signals.descriptor(), POLLIN, 0},
                                         {job_end.descriptor(), POLLIN, 0}}};
            const bool is_alone = is_guest_ && !link_.end().is_paired();
            const int ready_count = ::poll(ready.data(), ready.size(),
                                           is_alone ? static_cast<int>(guest_patience_ms) : -1);
            if (ready_count == 0) return std::nullopt;
            if (ready_count < 0) continue;
            if (ready[0].revents != 0) receive();
            if (ready[1].revents != 0 && link_.send_from(STDIN_FILENO, PacketKind::input) == 0U) {
                link_.end().send(PacketKind::end_of_input);
                input_is_open_ = false;
            }
            if (ready[2].revents != 0) on_signal(signals.take().value_or(SIGWINCH));
            if (ready[3].revents != 0 && ready[0].revents == 0) return wait_status_;
        }
    }

private:
    [[noreturn]] void leave_on(int signal) const {
        fail(ErrorKind::unavailable, "left job {} on {}", format_target(job_), signal_name(signal));
    }

    void receive() {
        if (const auto status = link_.receive_output()) wait_status_ = status;
        if (started_ || !link_.end().is_paired()) return;
        started_ = true;
        if (options_->on_started) options_->on_started(job_.job);
        if (options_->terminal) raw_input_.emplace();
        link_.end().send(PacketKind::terminal, current_terminal_state());
    }

    void on_signal(int signal) {
        if (signal == SIGWINCH) {
            if (started_) link_.end().send(PacketKind::terminal, current_terminal_state());
        } else if (!started_ || signal == SIGHUP || signal == SIGPIPE) {
            if (is_guest_) leave_on(signal);
            client_->control(Control::cancel, job_);
        } else {
            link_.end().send(PacketKind::signal, signal_name(signal));
        }
    }

    Client* client_;
    Target job_;
    bool is_guest_;
    const InteractiveOptions* options_;
    StreamLink link_;
    bool started_ = false;
    bool input_is_open_ = true;
    std::optional<int> wait_status_;
    std::optional<RawInput> raw_input_;
};

}  // namespace

JobDetails run_interactively(Client& client, NewJob job, Context context,
                             const InteractiveOptions& options) {
    JobSpec& spec = job.spec;
    if (spec.has_script || spec.is_array()) {
        refuse("an interactive job is one command, and neither a script nor an array");
    }
    if (spec.retries > 0 || spec.memory_growth > 0 || spec.has_auto_memory())
        refuse("an interactive job cannot run a second time");
    if (spec.skips_done)
        refuse("an interactive job cannot be skipped, since its input is not known");
    const std::string stream = spec.stream = random_token();
    spec.terminal = options.terminal;
    spec.rerun_when_lost = false;
    spec.input.clear();
    spec.error.clear();
    spec.output = "/dev/null";

    Interruption signals({SIGWINCH, SIGUSR1, SIGUSR2});
    client.attend();
    const JobId id = client.submit(std::move(job), std::move(context));
    if (options.on_submitted) options.on_submitted(id);
    SubmitterEnd(client, {id}, false, stream, options).run(signals);
    return client.show({id});
}

int run_as_guest(Client& client, const Target& task, GuestCommand command) {
    const std::string stream = command.stream = random_token();
    const InteractiveOptions options{.terminal = command.terminal};
    Interruption signals({SIGWINCH, SIGUSR1, SIGUSR2});
    client.exec({.task = task, .command = std::move(command)});
    const auto wait_status = SubmitterEnd(client, task, true, stream, options).run(signals);
    if (!wait_status)
        refuse("job {} ended, or went out of reach, before the command did", format_target(task));
    return *wait_status;
}

}  // namespace drover
