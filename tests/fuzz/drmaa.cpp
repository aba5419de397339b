// A DRMAA template in any dialect. Each line sets one attribute, with tabs between its values.
#include <array>

#include "base/text.hpp"
#include "drmaa/boundary.hpp"
#include "drmaa/submission.hpp"
#include "fuzz.hpp"

namespace drover::fuzz {
namespace {

void set_attribute_from(drmaa::Template& attributes, std::string_view line) {
    const auto field =
        static_cast<drmaa::Field>(take_choice(line, names_of(drmaa::Field{}).size()));
    const bool is_vector = field >= drmaa::Field::arguments;
    line = line.substr(0, line.find('\0'));  // as a C string ends
    const auto values = is_vector ? split(line, '\t') : std::vector{line};
    for (const std::string_view value : values) drmaa::check_value(field, value);
    attributes.set(field, values);
    expect(
        is_vector ? join(attributes.vector(field), "\t") == line : attributes.scalar(field) == line,
        "an attribute reads back");
}

}  // namespace

void fuzz_drmaa(std::string_view input) {
    constexpr std::array dialects{Dialect::sge, Dialect::torque, Dialect::pbs, Dialect::slurm};
    const std::size_t choice = take_choice(input, 2 * dialects.size());
    const IndexSet tasks = choice < dialects.size() ? IndexSet{} : IndexSet{{{1, 9, 2}}};
    drmaa::Template attributes;
    set_attribute_from(attributes, "0/bin/true");
    while (!input.empty()) {
        try {
            set_attribute_from(attributes, take_until(input, '\n'));
        } catch (const drmaa::CodedError& error) {
            check_message(error.what());
        }
    }
    const auto submission = unless_refused([&] {
        return drmaa::build_submission(attributes, tasks, dialects.at(choice % dialects.size()),
                                       sample_submitter(), {{"big", "-N big"}});
    });
    if (submission) check_job(submission->job, submission->context);
}

}  // namespace drover::fuzz
