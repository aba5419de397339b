#include "dialects/script.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace drover {
namespace {

void check_for_pasted_punctuation(std::string_view rest) {
    constexpr auto pasted = std::to_array<std::pair<std::string_view, std::string_view>>({
        {"\u2018", "a curly quote (U+2018); type a plain one (')"},
        {"\u2019", "a curly quote (U+2019); type a plain one (')"},
        {"\u201c", "a curly quote (U+201C); type a plain one (\")"},
        {"\u201d", "a curly quote (U+201D); type a plain one (\")"},
        {"\u201e", "a curly quote (U+201E); type a plain one (\")"},
        {"\u00a0", "a no-break space (U+00A0); type a plain space"},
    });
    for (const auto& [character, description] : pasted) {
        if (rest.starts_with(character)) refuse("'{}' is {}", character, description);
    }
}

// Moves the quoted text that `rest` starts with onto `word`.
void take_quoted(std::string_view& rest, std::string& word) {
    const char quote = rest.front();
    for (rest.remove_prefix(1); !rest.starts_with(quote); rest.remove_prefix(1)) {
        if (rest.empty()) refuse("a quote ({}) is not closed", quote);
        if (quote == '"' && (rest.starts_with("\\\"") || rest.starts_with("\\\\")))
            rest.remove_prefix(1);
        word += rest.front();
    }
    rest.remove_prefix(1);
}

// #DROVER_NOTES and #${HOME} are comments.
bool continues_a_word(std::string_view text) {
    return !text.empty() && (std::isalnum(static_cast<unsigned char>(text[0])) != 0 ||
                             text.find_first_of("_{($") == 0);
}

}  // namespace

void set_script(NewJob& job, std::string_view content, std::string_view name) {
    const std::string_view text = without_byte_order_mark(content, name);
    if (text.size() != content.size()) {
        job.spec.notes.emplace_back("the script began with a byte-order mark, which was removed");
    }
    if (text.starts_with("\177ELF")) {
        refuse("{} is a compiled program, not a script; run it as a command", name);
    }
    job.spec.has_script = true;
    job.script = text;
    const std::size_t first_newline = text.find('\n');
    if (first_newline == std::string_view::npos) {
        if (text.find('\r') == std::string_view::npos) return;
        std::replace(job.script.begin(), job.script.end(), '\r', '\n');
        job.spec.notes.emplace_back("the script had CR line ends, which were changed to LF");
    } else if (text.substr(0, first_newline).ends_with('\r')) {
        job.script.clear();
        for (std::size_t position = 0; position < text.size(); ++position) {
            const bool ends_line = position + 1 == text.size() || text[position + 1] == '\n';
            if (text[position] != '\r' || !ends_line) job.script += text[position];
        }
        job.spec.notes.emplace_back("the script had CRLF line ends, which were changed to LF");
    }
}

std::vector<std::string> split_directive(std::string_view text) {
    std::vector<std::string> words;
    for (text = trim(text); !text.empty() && text.front() != '#'; text = trim(text)) {
        std::string& word = words.emplace_back();
        while (!text.empty() && !trim(text.substr(0, 1)).empty()) {
            check_for_pasted_punctuation(text);
            if (text.front() == '\'' || text.front() == '"') {
                take_quoted(text, word);
                continue;
            }
            if (text.front() == '\\' && text.size() > 1) text.remove_prefix(1);
            word += text.front();
            text.remove_prefix(1);
        }
    }
    return words;
}

void for_each_directive(NewJob& job, std::string_view name, std::string_view prefix,
                        const std::function<void(const std::vector<std::string>&)>& visit,
                        LateDirectives late) {
    bool past_first_command = false;
    std::string_view rest = job.script;
    for (std::size_t number = 1; !rest.empty(); ++number) {
        const std::string_view whole_line = rest.substr(0, rest.find('\n'));
        rest.remove_prefix(std::min(rest.size(), whole_line.size() + 1));
        const std::string_view line = trim(whole_line);
        if (!line.empty() && line.front() != '#') past_first_command = true;
        if (!line.starts_with(prefix)) continue;
        const std::string_view text = line.substr(prefix.size());
        if (continues_a_word(text)) continue;
        if (past_first_command && late == LateDirectives::apply) {
            if (!whole_line.starts_with(prefix) || !trim(text).starts_with('-')) continue;
        } else if (past_first_command) {
            job.spec.notes.push_back(format(
                "{} lines after the first command are ignored, from line {} on", prefix, number));
            return;
        }
        at_place(format("{}:{}", name, number), [&] { visit(split_directive(text)); });
    }
}

}  // namespace drover
