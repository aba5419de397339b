// --jobs files and config.toml.
#include "config/settings.hpp"
#include "dialects/jobs_file.hpp"
#include "fuzz.hpp"

namespace drover::fuzz {
namespace {

NewJob job_from_recipe(native::Recipe recipe) {
    native::Draft draft = native::new_draft("/work", fixed_now);
    if (!recipe.script_file.empty()) native::use_script(draft, "true\n", "job.sh");
    for (const ParsedOption& option : recipe.options) native::apply_option(draft, option);
    draft.job.spec.command = std::move(recipe.command);
    if (!draft.lines_file.empty()) native::apply_lines(draft, "a\nb\n", "lines");
    return native::finish(std::move(draft));
}

void read_jobs_file(std::string_view content) {
    const auto file =
        unless_refused([&] { return native::parse_jobs_file(content, "jobs", job_from_recipe); });
    if (!file) return;
    expect(file->jobs.size() == file->line_numbers.size(), "each job has its line");
    for (const NewJob& job : file->jobs) {
        for (const Dependency& dependency : job.spec.dependencies)
            expect(dependency.sibling.value_or(0) < file->jobs.size(), "a sibling is in the file");
        check_job(job, {});
    }
}

void read_config(std::string_view content) {
    Settings settings;
    if (!is_accepted([&] { apply_config(settings, content, "config.toml"); })) return;
    local_worker_settings(settings, {.hardware = {.cpus = 2, .memory_bytes = 1U << 30U}});
}

}  // namespace

void fuzz_files(std::string_view input) {
    input.starts_with('{') ? read_jobs_file(input) : read_config(input);
}

}  // namespace drover::fuzz
