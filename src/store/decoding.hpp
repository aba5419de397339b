#pragma once

#include "base/codec.hpp"
#include "store/database.hpp"

namespace drover {

// Bytes from the store that do not decode are damage, and not a peer's mistake.
template <class T>
T decode_column(const Rows& rows, int column) {
    try {
        return decode<T>(rows.bytes(column));
    } catch (const Error& error) {
        throw StoreFailure(format("a record cannot be read: {}", error.what()), true);
    }
}

template <class T>
std::vector<T> decode_rows(Rows rows) {
    std::vector<T> values;
    while (rows.next()) values.push_back(decode_column<T>(rows, 0));
    return values;
}

template <class T>
std::optional<T> decode_first_row(Rows rows) {
    if (!rows.next()) return std::nullopt;
    return decode_column<T>(rows, 0);
}

}  // namespace drover
