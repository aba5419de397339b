#include "dialects/slurm/mistakes.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::slurm {
namespace {

std::string getopt_words(const OptionMistake& mistake) {
    const bool is_long = mistake.name.starts_with("--");
    const std::string name = printable(mistake.name.substr(is_long ? 0 : 1));
    switch (mistake.kind) {
        case OptionMistake::Kind::ambiguous:
            return format("option '{}' is ambiguous; possibilities: '{}'", name,
                          join(mistake.candidates, "' '"));
        case OptionMistake::Kind::missing_value:
            return is_long ? format("option '{}' requires an argument", name)
                           : format("option requires an argument -- '{}'", name);
        case OptionMistake::Kind::unwanted_value:
            return format("option '{}' doesn't allow an argument", name);
        case OptionMistake::Kind::unknown:
            break;
    }
    return is_long ? format("unrecognized option '{}'", printable(mistake.word))
                   : format("invalid option -- '{}'", name);
}

[[noreturn]] std::string reject_option(const OptionMistake& mistake) {
    throw Error(ErrorKind::refused, getopt_words(mistake), bad_option_mark);
}

}  // namespace

Grammar grammar(OperandRule operands) {
    return {OptionStyle::getopt, operands, reject_option};
}

void reject_value(std::string_view option) {
    throw Error(ErrorKind::refused, format("Invalid {} specification", option), bad_value_mark);
}

}  // namespace drover::slurm
