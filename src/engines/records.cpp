#include "engines/records.hpp"

#include "base/text.hpp"

namespace drover::engines {
namespace {

std::string without(std::string_view text, std::string_view piece) {
    std::string rest;
    for (std::size_t at = 0; (at = text.find(piece)) != std::string_view::npos;
         text.remove_prefix(at + piece.size())) {
        rest += text.substr(0, at);
    }
    return rest.append(text);
}

}  // namespace

std::string_view Record::operator[](std::string_view key) const {
    const auto found = values.find(key);
    return found == values.end() ? std::string_view() : std::string_view(found->second);
}

std::vector<Record> parse_pbs_records(std::string_view text) {
    std::vector<Record> records;
    const std::string joined = without(text, "\n\t");
    for (const std::string_view line : split(joined, '\n')) {
        if (trim(line).empty()) continue;
        const std::size_t equals = line.find(" = ");
        if (!line.starts_with(' ')) {
            records.push_back({.name = std::string(split_on_spaces(line).back())});
        } else if (equals != std::string_view::npos && !records.empty()) {
            records.back().values.emplace(trim(line.substr(0, equals)),
                                          trim(line.substr(equals + 3)));
        }
    }
    // The rest are lines of a banner, or of a value that holds a newline.
    std::erase_if(records, [](const Record& record) { return record.values.empty(); });
    return records;
}

std::vector<Record> parse_grid_engine_records(std::string_view text, std::string_view first_key) {
    std::vector<Record> records;
    const std::string joined = without(text, "\\\n");
    const char separator = first_key.ends_with(':') ? ':' : ' ';
    for (const std::string_view line : split(joined, '\n')) {
        const std::size_t end = line.find(separator);
        if (end == std::string_view::npos) continue;
        const std::string_view value = trim(line.substr(end + 1));
        if (trim(line.substr(0, end + 1)) == first_key) {
            records.push_back({.name = std::string(value)});
        }
        if (!records.empty()) records.back().values.emplace(line.substr(0, end), value);
    }
    return records;
}

std::vector<std::string_view> spans_between(std::string_view text, std::string_view open,
                                            std::string_view close) {
    std::vector<std::string_view> spans;
    for (std::size_t start = 0; (start = text.find(open)) != std::string_view::npos;) {
        text.remove_prefix(start + open.size());
        const std::size_t end = text.find(close);
        if (end == std::string_view::npos) break;
        spans.push_back(text.substr(0, end));
        text.remove_prefix(end);
    }
    return spans;
}

std::string_view first_span(std::string_view text, std::string_view open, std::string_view close) {
    const auto spans = spans_between(text, open, close);
    return spans.empty() ? std::string_view() : spans.front();
}

}  // namespace drover::engines
