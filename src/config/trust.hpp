// Whether another user has had, or could have, a hand in the state directory. What is in it decides
// which programs run.
#pragma once

#include <optional>
#include <string>

namespace drover {

// Refuses a path that leads through what another user has put in a public directory such as /tmp,
// and a directory that holds another user's files. What does not exist yet passes.
void refuse_if_planted(const std::string& path);

// A directory above `path` in which other users could swap it for one of their own.
std::optional<std::string> find_exposed_ancestor(const std::string& path);

}  // namespace drover
