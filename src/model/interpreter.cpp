#include "model/interpreter.hpp"

namespace drover {

std::vector<std::string> interpreter_line(std::string_view script) {
    constexpr std::string_view blanks = " \t";
    if (!script.starts_with("#!")) return {};
    std::string_view line = script.substr(2, script.find('\n') - 2);
    line = line.substr(0, line.find_last_not_of(blanks) + 1);
    if (line.empty()) return {};
    line.remove_prefix(line.find_first_not_of(blanks));
    const std::size_t gap = line.find_first_of(blanks);
    if (gap == std::string_view::npos) return {std::string(line)};
    return {std::string(line.substr(0, gap)),
            std::string(line.substr(line.find_first_not_of(blanks, gap)))};
}

}  // namespace drover
