#include "dialects/options.hpp"

#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover {
namespace {

const OptionSyntax& find_option(std::span<const OptionSyntax> syntax, std::string_view name) {
    for (const OptionSyntax& option : syntax) {
        for (const std::string_view known : split(option.names, ' ')) {
            if (known == name) return option;
        }
    }
    std::vector<std::string> names;
    for (const OptionSyntax& option : syntax) names.emplace_back(option.name());
    const std::string nearest = name.size() > 2 ? suggestion(name, names) : "";
    refuse("unknown option {}{}", in_quotes(name),
           nearest.empty() ? "; --help lists them" : nearest);
}

}  // namespace

void check_for_pasted_dash(std::string_view word) {
    constexpr auto dashes = std::to_array<std::pair<std::string_view, std::string_view>>({
        {"\u2013", "an en dash (U+2013)"},
        {"\u2014", "an em dash (U+2014)"},
        {"\u2212", "a minus sign (U+2212)"},
        {"\u2010", "a typographic hyphen (U+2010)"},
        {"\u2011", "a non-breaking hyphen (U+2011)"},
    });
    const std::string_view rest = word.substr(word.starts_with('-') ? 1 : 0);
    for (const auto& [dash, name] : dashes) {
        if (rest.starts_with(dash)) {
            refuse("{} has '{}', {}; type plain hyphens (-)", in_quotes(word), dash, name);
        }
    }
}

ParsedArguments parse_arguments(std::span<const OptionSyntax> syntax,
                                std::span<const std::string> words, OperandRule rule) {
    ParsedArguments parsed;
    auto next = words.begin();
    while (next != words.end()) {
        const std::string_view word = *next++;
        if (word == "--") break;
        check_for_pasted_dash(word);
        if (word.size() < 2 || word.front() != '-') {
            parsed.operands.emplace_back(word);
            if (rule == OperandRule::end_options) break;
            continue;
        }
        const bool is_long = word.starts_with("--");
        const std::string_view name = word.substr(0, is_long ? word.find('=') : 2);
        const bool has_attached_value = name.size() < word.size();
        const OptionSyntax& option = find_option(syntax, name);
        std::string value;
        if (option.value_name.empty()) {
            if (has_attached_value) refuse("{} takes no value", name);
        } else if (has_attached_value) {
            value = word.substr(name.size() + (is_long ? 1 : 0));
        } else if (next == words.end() || next->starts_with("--")) {
            refuse("{0} needs a value: {0} {1}", name, option.value_name);
        } else {
            value = *next++;
        }
        parsed.options.push_back({option.name(), std::move(value)});
    }
    parsed.operands.insert(parsed.operands.end(), next, words.end());
    return parsed;
}

}  // namespace drover
