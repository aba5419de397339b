#include "model/state_list.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover {

std::vector<State> parse_state_list(std::string_view list) {
    std::vector<State> states;
    for (const std::string_view name : split(list, ',')) {
        const auto state = enum_named<State>(lowercase(trim(name)));
        if (!state) {
            const auto names = names_of(State{});
            refuse("{} is none of {}", in_quotes(name), join({names.begin(), names.end()}, ", "));
        }
        states.push_back(*state);
    }
    return states;
}

}  // namespace drover
