// How a value describes itself, once, for the wire and the store.
//
// Field names, message names and enumerator positions are part of both formats: add new ones (last,
// for enumerators), and never rename, reorder or give an existing field another default.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

#define DROVER_FIELDS(...)                                        \
    static constexpr std::string_view field_names = #__VA_ARGS__; \
    template <class Visitor>                                      \
    void visit_fields(const Visitor& visitor) {                   \
        visitor(__VA_ARGS__);                                     \
    }                                                             \
    template <class Visitor>                                      \
    void visit_fields(const Visitor& visitor) const {             \
        visitor(__VA_ARGS__);                                     \
    }

// A struct that can be an alternative of an encoded std::variant.
#define DROVER_MESSAGE(name, ...)                          \
    static constexpr std::string_view message_name = name; \
    DROVER_FIELDS(__VA_ARGS__)

#define DROVER_ENUM_NAMES(Enum, ...)                           \
    constexpr auto names_of(Enum) {                            \
        return std::to_array<std::string_view>({__VA_ARGS__}); \
    }

namespace drover {

template <class Enum>
constexpr std::string_view name_of(Enum value) {
    return names_of(value).at(static_cast<std::size_t>(value));
}

template <class Enum>
constexpr std::optional<Enum> enum_named(std::string_view name) {
    const auto names = names_of(Enum{});
    for (std::size_t position = 0; position < names.size(); ++position) {
        if (names.at(position) == name) return static_cast<Enum>(position);
    }
    return std::nullopt;
}

}  // namespace drover
