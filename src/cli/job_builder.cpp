#include "cli/job_builder.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.hpp"
#include "base/codec.hpp"
#include "base/files.hpp"
#include "base/random.hpp"
#include "cli/output.hpp"
#include "client/submitter.hpp"
#include "dialects/foreign_script.hpp"
#include "model/limits.hpp"

namespace drover::cli {

namespace {

constexpr std::size_t output_log_tag_digits = 12;

// People who come from sbatch expect them to apply.
bool has_unread_directives(const JobSpec& spec) {
    constexpr std::size_t examined_bytes = 4096;
    if (spec.has_script || spec.command.front().find('/') == std::string::npos) return false;
    const std::string path = join_path(spec.directory, spec.command.front());
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
    const Fd file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    std::string start(examined_bytes, '\0');
    return ::read(file.get(), start.data(), start.size()) > 0 && start.starts_with('#') &&
           start.find("\n#DROVER ") != std::string::npos;
}

}  // namespace

std::vector<OptionSyntax> with_job_options(std::vector<OptionSyntax> own) {
    const auto job_options = native::job_option_syntax();
    own.insert(own.end(), job_options.begin(), job_options.end());
    return own;
}

std::string display_name(const std::string& name) {
    return name == "-" ? "stdin" : name;
}

std::string read_named_file(const std::string& name, std::size_t max_bytes) {
    return name == "-" ? read_all(STDIN_FILENO, max_bytes, "standard input")
                       : read_file(name, max_bytes);
}

JobBuilder::JobBuilder() : directory_(current_directory()), now_(wall_clock_ms()) {}

NewJob JobBuilder::build(native::Recipe recipe, std::optional<Context>& changed_context) {
    native::Draft draft = native::new_draft(directory_, now_);
    if (!recipe.script_file.empty()) {
        const std::string name = display_name(recipe.script_file);
        native::use_script(draft, read_named_file(recipe.script_file, max_script_bytes), name);
        if (may_have_foreign_directives(draft.job.script)) {
            if (!submitter_) submitter_ = gather_submitter(client_);
            Submission submission{std::move(draft.job), submitter_->context};
            apply_foreign_directives(submission, name, *submitter_);
            draft.job = std::move(submission.job);
            if (encode(submission.context) != encode(submitter_->context)) {
                changed_context = std::move(submission.context);
            }
        }
        native::apply_directives(draft, name);
    }
    for (const ParsedOption& option : recipe.options) native::apply_option(draft, option);
    draft.job.spec.command = std::move(recipe.command);
    if (const std::string file = draft.lines_file; !file.empty()) {
        native::apply_lines(draft, read_named_file(file, max_lines_file_bytes), display_name(file));
    }
    if (!draft.job.spec.output_log.empty()) {
        if (output_log_tag_.empty())
            output_log_tag_ = random_token().substr(0, output_log_tag_digits);
        draft.job.spec.output_log_tag = output_log_tag_;
    }
    return native::finish(std::move(draft));
}

NewJob JobBuilder::build(native::Recipe recipe) {
    std::optional<Context> changed_context;
    NewJob job = build(std::move(recipe), changed_context);
    if (changed_context) {
        job.spec.notes.emplace_back(
            "directives about the exported environment or ulimits have no effect with --jobs");
    }
    return job;
}

Submission JobBuilder::build(const Invocation& invocation) {
    const auto script = invocation.value("--script");
    if (script && script->empty()) refuse("--script: the value is empty");
    std::optional<Context> changed_context;
    NewJob job =
        build({invocation.arguments.options, script.value_or(""), invocation.arguments.operands},
              changed_context);
    if (has_unread_directives(job.spec)) {
        job.spec.notes.push_back(format("the #DROVER lines of {0} apply only with --script {0}",
                                        job.spec.command.front()));
        tell(job.spec.notes.back());
    }
    return {std::move(job), changed_context ? std::move(*changed_context) : capture_context()};
}

}  // namespace drover::cli
