// Runs a fuzz target on each input of a corpus, with any compiler. scripts/fuzz has the format.
//
// Usage: fuzz_replay TARGET CORPUS
#include <algorithm>
#include <cstdio>
#include <map>

#include "base/files.hpp"
#include "base/text.hpp"
#include "fuzz.hpp"
#include "model/limits.hpp"

namespace drover::fuzz {
namespace {

// A block of the exact size, so that a read past its end is seen.
std::vector<char> unescape_input(std::string_view line) {
    std::string bytes;
    while (!line.empty()) {
        const bool is_escape = line.starts_with('\\');
        if (line.starts_with("\\n")) {
            bytes += '\n';
        } else if (is_escape) {
            bytes += static_cast<char>(std::stoi(std::string(line.substr(2, 2)), nullptr, 16));
            line.remove_prefix(2);
        } else {
            bytes += line.front();
        }
        line.remove_prefix(is_escape ? 2 : 1);
    }
    return {bytes.begin(), bytes.end()};
}

void replay_corpus(FuzzTarget& target, const std::string& path) {
    const std::string corpus = read_file(path, mebibyte);
    std::size_t line_number = 0;
    std::size_t inputs = 0;
    for (const std::string_view line : split(corpus, '\n')) {
        ++line_number;
        if (line.empty() || line.starts_with("// ")) continue;
        std::fprintf(stderr, "%zu ", line_number);  // the last one printed is the one that failed
        const std::vector<char> input = unescape_input(line);
        run_within_bounds(target, {input.data(), input.size()});
        ++inputs;
    }
    expect(inputs > 0, "the corpus has inputs");
}

}  // namespace
}  // namespace drover::fuzz

int main(int count, char** arguments) {
    using namespace drover::fuzz;
    const std::map<std::string_view, FuzzTarget*> targets{
        {"values", fuzz_values},       {"messages", fuzz_messages}, {"directives", fuzz_directives},
        {"files", fuzz_files},         {"drmaa", fuzz_drmaa},       {"sites", fuzz_sites},
        {"addresses", fuzz_addresses},
    };
    drover::expect(count == 3, "the arguments are a target and a corpus");
    replay_corpus(*targets.at(arguments[1]), arguments[2]);
}
