// Splits words into options and operands, for command lines and directives alike. It keeps no
// state, changes no word, and reports mistakes as Error.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover {

struct OptionSyntax {
    std::string_view names;       // "--follow -f"; the first is its name in messages
    std::string_view value_name;  // empty for a flag
    std::string_view help;

    [[nodiscard]] std::string_view name() const { return names.substr(0, names.find(' ')); }
};

struct ParsedOption {
    std::string_view name;  // the first of its names
    std::string value;
};

struct ParsedArguments {
    std::vector<ParsedOption> options;  // in the order given
    std::vector<std::string> operands;
};

enum class OperandRule : unsigned char {
    mixed,        // options may follow operands
    end_options,  // the first operand begins a command, which keeps its own options
};

// Takes "--name value", "--name=value", "-n value" and "-nvalue". "--" ends the options.
ParsedArguments parse_arguments(std::span<const OptionSyntax> syntax,
                                std::span<const std::string> words, OperandRule rule);

template <class T>
T whole_number(std::string_view text, T min, T max) {
    const auto value = parse_number<T>(trim(text.starts_with('+') ? text.substr(1) : text));
    if (!value || *value < min || *value > max) {
        refuse("{} is not a whole number from {} to {}", in_quotes(text), min, max);
    }
    return *value;
}

// Refuses a word that starts with a dash from a word processor, naming the character.
void check_for_pasted_dash(std::string_view word);

}  // namespace drover
