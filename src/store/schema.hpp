// The store's format: a list of migrations, whose length is the format version.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "store/database.hpp"

namespace drover {

using Migrations = std::span<const std::string_view>;

// A released migration is never edited; a change is a new one at the end.
Migrations store_migrations();

// Opens the store, making or upgrading it as needed. One from a newer version, or a damaged one, is
// refused (Error) and left as it is.
Database open_store_database(const std::string& path, Migrations migrations = store_migrations());

// The line that tells a user about damage.
std::string describe_damage(const std::string& path, std::string_view finding);

}  // namespace drover
