#include "base/environment.hpp"

#include <unistd.h>

#include <cstdlib>

namespace drover {

Environment current_environment() {
    Environment environment;
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
        environment.emplace_back(*entry);
    }
    return environment;
}

std::optional<std::string> environment_value(const char* name) {
    const char* value = std::getenv(name);
    if (value == nullptr || *value == '\0') return std::nullopt;
    return value;
}

std::string_view variable_name(std::string_view entry) {
    return entry.substr(0, entry.find('='));
}

std::optional<std::string_view> find_variable(const Environment& environment,
                                              std::string_view name) {
    for (const std::string_view entry : environment) {
        if (entry.size() > name.size() && entry[name.size()] == '=' && entry.starts_with(name)) {
            return entry.substr(name.size() + 1);
        }
    }
    return std::nullopt;
}

void set_variable(Environment& environment, std::string_view name, std::string_view value) {
    std::string replacement = std::string(name).append("=").append(value);
    for (std::string& entry : environment) {
        if (variable_name(entry) == variable_name(replacement)) {
            entry = std::move(replacement);
            return;
        }
    }
    environment.push_back(std::move(replacement));
}

}  // namespace drover
