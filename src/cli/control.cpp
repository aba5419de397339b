// cancel, hold, release, suspend, resume, retry, requeue and signal.
#include <nlohmann/json.hpp>

#include "base/signals.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"
#include "cli/results.hpp"

namespace drover::cli {
namespace {

// The signal is the value of --signal, or else the first operand.
SignalChoice take_signal(Invocation& invocation) {
    std::vector<std::string>& operands = invocation.arguments.operands;
    auto name = invocation.value("--signal");
    if (!name) {
        if (operands.size() < (invocation.has("--all") ? 1U : 2U)) {
            refuse("signal takes a signal and job ids, as in `drover signal USR1 42`");
        }
        name = operands.front();
        operands.erase(operands.begin());
    }
    const auto number = signal_named(*name);
    if (!number) refuse("{} is not a signal; write USR1, SIGTERM or 10", in_quotes(*name));
    return {*number, invocation.has("--leader")};
}

int control(const Invocation& given) {
    Invocation invocation = given;
    ControlRequest request{.action = *enum_named<Control>(invocation.command)};
    if (request.action == Control::signal) request.signal = take_signal(invocation);
    if (invocation.has("--force")) request.action = Control::abandon;
    if (request.action == Control::retry && invocation.arguments.operands.empty()) {
        refuse("retry takes job ids, as in `drover retry 42`");
    }
    request.targets = invocation.targets_unless_all();
    request.all = invocation.has("--all");

    int status = 0;
    views::Json json = views::Json::array();
    for (const ControlResult& result : Client().control(std::move(request))) {
        if (result.failure) {
            tell(result.failure->message);
            status = exit_refused;
        }
        if (invocation.wants_json()) json.push_back(control_json(result));
    }
    if (invocation.wants_json()) print_json(json);
    return status;
}

Command control_command(std::string_view name, std::string_view summary,
                        std::string_view description, std::string_view example) {
    return {.name = name,
            .usages = {"[OPTIONS] ID...", "[OPTIONS] --all"},
            .summary = summary,
            .description = description,
            .examples = {example},
            .options = {{"--all", "", "every unfinished job that this applies to"}, json_option},
            .run = control};
}

}  // namespace

views::Json control_json(const ControlResult& result) {
    return {{"id", result.target.job},
            {"index", result.target.task ? views::Json(*result.target.task) : views::Json()},
            {"changed", result.changed},
            {"error", result.failure ? views::Json(result.failure->message) : views::Json()}};
}

std::vector<Command> control_commands() {
    Command cancel = control_command(
        "cancel", "end jobs",
        "Ends jobs or tasks. Every process that a task started gets SIGTERM, and SIGKILL after a\n"
        "grace. A job that failed by a dependency then stays away when its parent is retried.",
        "drover cancel 41 42.7");
    cancel.options.push_back(
        {"--force", "", "do not wait to hear from a worker that is not connected"});
    Command retry = control_command(
        "retry", "run failed tasks again",
        "Runs the failed tasks of a job again, under the same id. Jobs that failed because they\n"
        "depended on it come back too.",
        "drover retry 42");
    retry.usages.pop_back();
    retry.options = {json_option};
    Command signal = control_command("signal", "send a signal to running jobs",
                                     "Sends a signal to every process of a job or task.",
                                     "drover signal USR1 42");
    signal.usages = {"[OPTIONS] SIGNAL ID...", "[OPTIONS] SIGNAL --all"};
    signal.options.push_back({"--signal -s", "SIGNAL", "another way to name the signal"});
    signal.options.push_back(
        {"--leader", "", "only to the job's first process, such as its script"});
    return {
        cancel,
        control_command("hold", "keep jobs from starting",
                        "Keeps tasks from starting until they are released. Running tasks go on.",
                        "drover hold 42"),
        control_command("release", "let held jobs start", "Lets held tasks start.",
                        "drover release 42"),
        control_command("suspend", "pause running jobs",
                        "Stops every process of a job with SIGSTOP. It keeps what it was granted, "
                        "and its time\n"
                        "limit pauses. An array starts no further task.",
                        "drover suspend 42"),
        control_command("resume", "let suspended jobs go on", "Lets suspended tasks go on.",
                        "drover resume 42"),
        retry,
        control_command(
            "requeue", "start running jobs over",
            "Ends running tasks as a cancel does, and queues them again, using no retry.",
            "drover requeue 42"),
        signal,
    };
}

}  // namespace drover::cli
