// Sizes, times, array ranges, ids, placeholders, GPUs and the quoting of text.
#include <array>
#include <set>
#include <span>

#include "base/text.hpp"
#include "base/text_file.hpp"
#include "fuzz.hpp"
#include "model/gpus.hpp"
#include "model/index_set.hpp"
#include "model/interpreter.hpp"
#include "model/limits.hpp"
#include "model/placeholders.hpp"
#include "model/state_list.hpp"
#include "model/units.hpp"

namespace drover::fuzz {
namespace {

void read_size(std::string_view text) {
    const auto bytes = unless_refused([&] { return parse_size_bytes(text); });
    if (!bytes) return;
    expect(*bytes <= max_amount, "a size is within the limit");
    const std::uint64_t typed = parse_size_bytes(format_size_option(*bytes));
    expect(typed >= *bytes && typed - *bytes < mebibyte, "a size for typing is rounded up");
    parse_size_bytes(format_size(*bytes));
}

void read_duration(std::string_view text) {
    const auto seconds = unless_refused([&] { return parse_duration_s(text); });
    if (!seconds || *seconds == 0) return;
    expect(*seconds > 0 && *seconds <= max_duration_s, "a duration is within the limit");
    expect(parse_duration_s(format_duration(*seconds * ms_per_s)) == *seconds,
           "a duration reads back");
}

void read_start_time(std::string_view text) {
    const auto time = unless_refused([&] { return parse_start_time(text, fixed_now); });
    if (!time) return;
    expect(text.find('\0') == std::string_view::npos, "a start time is read to its end");
    expect(!format_time(*time).empty() && !format_utc_time(*time).empty(), "a time can be shown");
}

// Up to a few, from each end of each range.
std::set<TaskIndex> sample_members(const IndexSet& set) {
    std::set<TaskIndex> members;
    for (const IndexRange& range :
         std::span(set.ranges).first(std::min<std::size_t>(set.ranges.size(), 8))) {
        members.insert({range.first, range.last, std::min(range.first + range.step, range.last)});
    }
    return members;
}

void check_changes(IndexSet set, TaskIndex index) {
    const std::uint64_t others = set.size() - (set.contains(index) ? 1 : 0);
    set.erase(index);
    expect(set.is_well_formed() && !set.contains(index) && set.size() == others,
           "erasing takes one index away");
    set.insert(index);
    expect(set.is_well_formed() && set.contains(index) && set.size() == others + 1,
           "inserting adds one index");
}

void read_array(std::string_view text) {
    const auto set = unless_refused([&] { return parse_index_set(text); });
    if (!set) return;
    expect(!set->empty() && set->is_well_formed(), "an array is well formed");
    std::uint64_t sum = 0;
    for (const std::string_view piece : split(text, ',')) {
        const IndexSet part = parse_index_set(piece);
        sum += part.size();
        expect(set->size() >= part.size(), "an array is as large as each part");
        for (const TaskIndex index : sample_members(part))
            expect(set->contains(index), "an array holds each part");
    }
    expect(set->size() <= sum, "an array holds only its parts");
    if (set->ranges.size() > 1000) return;
    const IndexSet again = parse_index_set(format_index_set(*set));
    expect(again.size() == set->size(), "an array reads back");
    for (const TaskIndex index : sample_members(*set)) {
        expect(again.contains(index), "an array reads back");
        check_changes(*set, index);
        if (index > 0) check_changes(*set, index - 1);
    }
}

void read_names(std::string_view text) {
    if (const auto target = unless_refused([&] { return parse_target(text); }))
        expect(parse_target(format_target(*target)) == *target, "an id reads back");
    is_accepted([&] { parse_state_list(text); });
    is_accepted([&] { check_resource_name(text); });
}

void read_text(std::string_view text) {
    const TaskValues values{.id = 42, .index = 7, .line = "{id}"};
    expand_placeholders(text, values);
    expect(expand_placeholders(escape_placeholders(text), values) == text,
           "escaped text expands to itself");
    check_message(in_quotes(text));
    expect(shell_quote(text).size() >= text.size(), "quoting drops nothing");
    expect(interpreter_line(text).size() <= 2, "an interpreter has one argument at most");
    is_accepted([&] { without_byte_order_mark(text, "file"); });
}

void read_gpus(std::string_view text) {
    std::string_view type = text;
    const std::string_view model = take_until(type, '\n');
    is_of_type(model, type);
    Request request;
    if (!is_accepted([&] { set_gpus(request, text); }) || !request.gpu.parts) return;
    const auto parts = *request.gpu.parts;
    expect(parts > 0 && parts <= parts_per_gpu, "a part is some of one GPU");
    set_gpus(request, format_gpu_parts(parts));  // What is shown can be typed.
}

}  // namespace

void fuzz_values(std::string_view input) {
    constexpr auto readers = std::to_array<FuzzTarget*>(
        {read_size, read_duration, read_start_time, read_array, read_names, read_text, read_gpus});
    FuzzTarget* const read = readers.at(take_choice(input, readers.size()));
    read(input);
}

}  // namespace drover::fuzz
