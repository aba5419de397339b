#pragma once

#include <string>

#include "base/error.hpp"

namespace drover {

// The message of the Error that `action` throws.
template <class Action>
std::string refusal_of(const Action& action) {
    try {
        action();
    } catch (const Error& error) {
        return error.what();
    }
    return "(accepted)";
}

}  // namespace drover
