// Scripts with each dialect's options, and the other little languages of the dialects' commands.
#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "dialects/foreign_script.hpp"
#include "dialects/native.hpp"
#include "dialects/native_arrays.hpp"
#include "dialects/script.hpp"
#include "dialects/slurm/columns.hpp"
#include "dialects/slurm/gpu_binding.hpp"
#include "dialects/slurm/multi_program.hpp"
#include "dialects/slurm/pmi.hpp"
#include "dialects/slurm/syntax.hpp"
#include "dialects/slurm/update.hpp"
#include "fuzz.hpp"

namespace drover::fuzz {
namespace {

// As `drover submit --script` does.
void read_script(std::string_view script) {
    const Submitter& submitter = sample_submitter();
    const auto submission = unless_refused([&] {
        native::Draft draft = native::new_draft(submitter.directory, submitter.now);
        native::use_script(draft, script, "job.sh");
        const auto foreign = apply_foreign_directives(draft.job, "job.sh", sample_submitter);
        native::apply_directives(draft, "job.sh");
        if (!draft.lines_file.empty()) native::apply_lines(draft, script, "lines");
        return Submission{native::finish(std::move(draft)),
                          foreign.context.value_or(submitter.context)};
    });
    if (submission) check_job(submission->job, submission->context);
}

void read_words(std::string_view text) {
    const auto words = unless_refused([&] { return split_directive(text); });
    if (!words) return;
    is_accepted(
        [&] { parse_native_options(native::with_job_options({}), *words, OperandRule::mixed); });
    NewJob job{.spec = {.command = {"true"}, .directory = "/work", .dialect = Dialect::slurm}};
    job.spec.request.time_limit_s = 600;
    if (is_accepted([&] { job.spec = slurm::updated_spec(job.spec, *words, sample_submitter()); }))
        check_job(job, {});
}

void read_ids(std::string_view text) {
    for (const Dialect dialect : {Dialect::sge, Dialect::torque, Dialect::pbs, Dialect::slurm}) {
        const DialectFunctions& functions = *functions_of(dialect);
        is_accepted([&] { functions.format_id(functions.parse_id(text)); });
    }
    is_accepted([&] { slurm::parse_job_choice(text); });
}

void read_hosts(std::string_view text) {
    // A short text may rightly stand for a million hosts.
    std::size_t digits = 0;
    for (const char letter : text) digits += letter >= '0' && letter <= '9' ? 1 : 0;
    if (digits > 4) return;
    if (const auto hosts = slurm::expand_hosts(text)) slurm::compress_hosts(*hosts);
}

void read_columns(std::string_view text) {
    for (const auto parse :
         {slurm::parse_letter_format, slurm::parse_name_format, slurm::parse_accounting_format}) {
        is_accepted([&] {
            for (const slurm::Column& column : parse(text)) slurm::fit_cell(column, "naïve", "+");
        });
    }
}

void read_step(std::string_view text) {
    constexpr std::uint32_t ranks = 3;
    if (const auto commands =
            unless_refused([&] { return slurm::parse_multi_program(text, "file", ranks); })) {
        expect(commands->size() == ranks, "each task has a command");
        for (const auto& command : *commands) expect(!command.empty(), "no command is empty");
    }
    slurm::PmiServer server(ranks, "world");
    while (!text.empty()) {
        const auto rank = static_cast<std::uint32_t>(take_choice(text, ranks));
        is_accepted([&] {
            for (const auto& reply : server.receive(rank, take_until(text, '\n')))
                expect(reply.rank < ranks && reply.line.ends_with('\n'), "a reply is a line");
        });
    }
}

void read_gpu_binding(std::string_view text) {
    const slurm::GpuPositions of_step{1, 2, 5};
    const auto rank = static_cast<std::uint32_t>(take_choice(text, 8));
    if (!is_accepted([&] { slurm::check_gpu_binding(text); })) return;
    is_accepted([&] {
        for (const std::uint32_t position : slurm::bind_gpus(text, of_step, rank))
            expect(std::ranges::count(of_step, position) == 1, "a task has only its step's GPUs");
    });
}

}  // namespace

void fuzz_directives(std::string_view input) {
    if (input.starts_with('#')) return read_script(input);
    constexpr auto readers = std::to_array<FuzzTarget*>(
        {read_script, read_words, read_ids, read_hosts, read_columns, read_step, read_gpu_binding});
    FuzzTarget* const read = readers.at(take_choice(input, readers.size()));
    read(input);
}

}  // namespace drover::fuzz
