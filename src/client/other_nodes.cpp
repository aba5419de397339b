#include "client/other_nodes.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/clock.hpp"
#include "base/codec.hpp"
#include "base/process.hpp"
#include "base/random.hpp"
#include "base/signals.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"
#include "client/interruption.hpp"
#include "client/stream_link.hpp"
#include "model/job_variables.hpp"

namespace drover {
namespace {

// This is ssh's status for a failure of its own.
constexpr int link_failure_status = 255;

// The order to start the command is lost if the server or the node's worker is away.
constexpr DurationMs exec_repeat_ms = 2000;

template <class Number>
std::optional<Number> number_in_variable(const char* name) {
    return parse_number<Number>(environment_value(name).value_or(""));
}

// The other node has its own values of what Drover sets, such as its GPUs.
Environment variables_to_pass_on() {
    const Environment all = current_environment();
    Environment passed = all;
    std::erase_if(passed, [&](const std::string& entry) {
        return entry.find('=') == std::string::npos || is_own_variable(all, variable_name(entry));
    });
    return passed;
}

class NodeLink {
public:
    NodeLink(std::uint32_t node, std::vector<std::string> words, Fd control)
        : request_{.task = {number_in_variable<JobId>("DROVER_JOB_ID").value_or(0),
                            number_in_variable<TaskIndex>("DROVER_TASK_INDEX")},
                   .command = {.stream = random_token(),
                               .words = std::move(words),
                               .variables = variables_to_pass_on(),
                               .is_of_task = true},
                   .attempt_number =
                       number_in_variable<std::uint32_t>("DROVER_ATTEMPT").value_or(0),
                   .node_index = node},
          control_(std::move(control)) {}

    // Returns the command's wait status.
    int run() {
        for (;;) {
            const int server = link_.flush();
            if (wait_status_) break;
            if (!started_ && steady_clock_ms() >= next_request_at_ms_) {
                client_.call(request_, true);
                next_request_at_ms_ = steady_clock_ms() + exec_repeat_ms;
            }
            wait_and_move_bytes(server);
        }
        control_.write_queued_and_wait();
        return *wait_status_;
    }

private:
    void wait_and_move_bytes(int server) {
        const bool reads_input = started_ && input_is_open_ && link_.end().has_credit();
        std::array<pollfd, 4> ready{{{server, POLLIN, 0},
                                     {reads_input ? STDIN_FILENO : -1, POLLIN, 0},
                                     {signals_.descriptor(), POLLIN, 0},
                                     started_ ? control_.wanted() : pollfd{-1, 0, 0}}};
        const DurationMs timeout_ms = started_ ? node_link_patience_ms : exec_repeat_ms;
        if (::poll(ready.data(), ready.size(), static_cast<int>(timeout_ms)) == 0 && started_ &&
            !link_.end().is_paired())
            fail(ErrorKind::unavailable, "the node has been out of reach for too long");
        if (ready[0].revents != 0) receive();
        if (ready[1].revents != 0 && link_.send_from(STDIN_FILENO, PacketKind::input) == 0U) {
            link_.end().send(PacketKind::end_of_input);
            input_is_open_ = false;
        }
        if (ready[2].revents != 0) pass_on(signals_.take().value_or(SIGTERM));
        if (ready[3].revents != 0 && !link_.serve(control_)) pass_on(SIGKILL);
    }

    void receive() {
        if (const auto status = link_.receive_output(&control_)) wait_status_ = status;
        if (started_ || !link_.end().is_paired()) return;
        started_ = true;
        link_.end().send(PacketKind::terminal, encode(TerminalState{}));
    }

    void pass_on(int signal) {
        if (!link_.end().is_paired() && signal != SIGPIPE)
            fail(ErrorKind::unavailable, "got {}", signal_name(signal));
        link_.end().send(PacketKind::signal, signal_name(signal == SIGPIPE ? SIGTERM : signal));
    }

    ExecRequest request_;
    QueuedSocket control_;
    Interruption signals_;
    Client client_{
        {.directory = StateDirectory(environment_value("DROVER_SERVER").value_or("/"), true)}};
    StreamLink link_{client_, {request_.command.stream, false}};
    DurationMs next_request_at_ms_ = 0;
    bool started_ = false;
    bool input_is_open_ = true;
    std::optional<int> wait_status_;
};

[[noreturn]] void fail_as_link(std::string_view message) {
    write_all(STDERR_FILENO, format("{}: {}\n", node_shell_name, message));
    ::_exit(link_failure_status);
}

}  // namespace

std::vector<std::string> task_hosts() {
    const std::string list = environment_value(hosts_variable).value_or(host_name());
    const auto hosts = split(list, ',');
    return {hosts.begin(), hosts.end()};
}

std::uint32_t own_node_index() {
    return number_in_variable<std::uint32_t>(node_index_variable).value_or(0);
}

std::uint32_t node_index_of(std::string_view host) {
    if (host == "localhost") return own_node_index();
    const std::vector<std::string> hosts = task_hosts();
    const auto short_name = [](std::string_view name) { return name.substr(0, name.find('.')); };
    auto found = std::ranges::find(hosts, host);
    if (found == hosts.end()) found = std::ranges::find(hosts, short_name(host), short_name);
    if (found == hosts.end()) refuse("the job has no slots on {}", in_quotes(host));
    return static_cast<std::uint32_t>(found - hosts.begin());
}

std::vector<std::string> command_on_node(std::uint32_t node, std::vector<std::string> words,
                                         int control) {
    if (node != own_node_index())
        words.insert(words.begin(), {"/proc/self/exe", "--role=on-node", std::to_string(node),
                                     std::to_string(control)});
    return words;
}

int run_on_node(std::span<const std::string> arguments) {
    try {
        if (arguments.size() < 3) refuse("this role is only for Drover's own use");
        // The node's own shepherd signals the command. If srun dies, the link is what ends it.
        block_all_signals();
        ::prctl(PR_SET_PDEATHSIG, 0);
        const int status = NodeLink(parse_number<std::uint32_t>(arguments[0]).value_or(0),
                                    {arguments.begin() + 2, arguments.end()},
                                    Fd(parse_number<int>(arguments[1]).value_or(-1)))
                               .run();
        return WIFSIGNALED(status) ? signalled_status_base + WTERMSIG(status) : WEXITSTATUS(status);
    } catch (const Error& error) {
        fail_as_link(error.what());
    }
}

void become_node_shell(std::span<const std::string> arguments) {
    try {
        const auto host = std::ranges::find_if(
            arguments, [](const std::string& word) { return !word.starts_with('-'); });
        if (arguments.end() - host < 2) refuse("give a host and a command");
        const auto command = command_on_node(
            node_index_of(*host), {"/bin/sh", "-c", join({host + 1, arguments.end()}, " ")});
        ::execv(command.front().c_str(), c_strings(command).data());
        fail_system("cannot run {}", command.front());
    } catch (const Error& error) {
        fail_as_link(error.what());
    }
}

}  // namespace drover
