#include <unistd.h>

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "client/output_relay.hpp"

namespace drover::cli {
namespace {

int show_logs(const Invocation& invocation) {
    const Target target = invocation.only_target();
    if (invocation.has("--stdout") && invocation.has("--stderr")) {
        refuse("--stdout and --stderr each pick one stream; with neither, both are shown");
    }
    Client client({.on_server_stopped = [] {
        tell("the server was stopped; waiting for it to start again");
    }});
    int status = 0;
    RelayOptions options{.follow = invocation.has("--follow")};
    options.on_missing_file = [&](const std::string& path) {
        tell(format("{} is not there; `drover why {}` tells how the job went", path,
                    format_target(target)));
        status = exit_unsuccessful;
    };
    options.on_out_of_reach = [&](const std::string& sentence) {
        tell(sentence);
        status = exit_unsuccessful;
    };
    if (invocation.has("--stdout")) options.error_sink = -1;
    if (invocation.has("--stderr")) {
        options.output_sink = -1;
        options.error_sink = STDOUT_FILENO;
    }
    relay_output(client, target, options);
    return status;
}

}  // namespace

std::vector<Command> logs_commands() {
    return {{
        .name = "logs",
        .usages = {"[OPTIONS] ID"},
        .summary = "print a job's output",
        .description =
            "Prints what a job has written, each stream to its own. For an array, it prints the\n"
            "output of each task that has started, in order of index.",
        .examples = {"drover logs -f 42", "drover logs 42.7"},
        .options = {{"--follow -f", "", "go on until the job has ended"},
                    {"--stdout", "", "only the standard output"},
                    {"--stderr", "", "only the error output, on standard output"}},
        .run = show_logs,
    }};
}

}  // namespace drover::cli
