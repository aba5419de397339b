// Failures that a user can act on are thrown as Error. Broken invariants stop the program.
#pragma once

#include <cerrno>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/fields.hpp"
#include "base/format.hpp"

namespace drover {

enum class ErrorKind : std::uint8_t {
    refused,      // bad input, or a request that cannot be granted
    not_found,    // no such job or task
    wrong_state,  // the job exists, but is not in a state that allows this
    unavailable,  // no server, or one that cannot write; trying later may work
    system,       // the operating system said no
    malformed,    // bytes that do not decode
};
DROVER_ENUM_NAMES(ErrorKind, "refused", "not_found", "wrong_state", "unavailable", "system",
                  "malformed")

class Error : public std::runtime_error {
public:
    Error(ErrorKind kind, const std::string& message, int error_number = 0)
        : std::runtime_error(message), kind_(kind), error_number_(error_number) {}

    [[nodiscard]] ErrorKind kind() const { return kind_; }
    [[nodiscard]] int error_number() const { return error_number_; }

private:
    ErrorKind kind_;
    int error_number_;
};

std::string system_reason(int error_number);

template <class... Arguments>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<const Arguments&...> pattern,
                       const Arguments&... arguments) {
    throw Error(kind, drover::format(pattern, arguments...));
}

// The message is one line that names the cause and, where there is one, the fix.
template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<const Arguments&...> pattern,
                         const Arguments&... arguments) {
    throw Error(ErrorKind::refused, drover::format(pattern, arguments...));
}

// Appends the reason that errno gives.
template <class... Arguments>
[[noreturn]] void fail_system(fmt::format_string<const Arguments&...> pattern,
                              const Arguments&... arguments) {
    const int error_number = errno;
    throw Error(ErrorKind::system,
                drover::format(pattern, arguments...) + ": " + system_reason(error_number),
                error_number);
}

// Runs `action`, and puts `place` ("jobs.jsonl:3") before the message of any Error that it throws.
template <class Action>
decltype(auto) at_place(std::string_view place, const Action& action) {
    try {
        return action();
    } catch (const Error& error) {
        throw Error(error.kind(), format("{}: {}", place, error.what()), error.error_number());
    }
}

[[noreturn]] void abort_on_bug(const char* invariant);

inline void expect(bool holds, const char* invariant) {
    if (!holds) abort_on_bug(invariant);
}

}  // namespace drover
