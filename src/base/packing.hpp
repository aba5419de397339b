// MessagePack, one item at a time. msgpack-cxx stays inside packing.cpp.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace drover {

class Packer {
public:
    explicit Packer(std::string& output) : output_(&output) {}

    void nil();
    void boolean(bool value);
    void integer(std::int64_t value);
    void natural(std::uint64_t value);
    void real(double value);
    void bytes(std::string_view value);
    void array(std::size_t length);
    void map(std::size_t length);

private:
    std::string* output_;
};

// Memory grows with the bytes that are present, never with a length that they claim.
// Every mismatch throws Error (malformed). The input must outlive the Unpacker.
class Unpacker {
public:
    enum class Type : std::uint8_t { nil, boolean, natural, negative, real, bytes, array, map };
    struct Item {
        Type type;
        std::uint32_t length;
        std::uint64_t value;  // for bytes, the offset in the input
    };

    explicit Unpacker(std::string_view input);

    bool take_nil();
    bool boolean();
    std::int64_t integer(std::int64_t min, std::int64_t max);
    std::uint64_t natural(std::uint64_t max);
    double real();
    std::string_view bytes();
    std::size_t array();
    std::size_t map();
    void skip();

private:
    [[nodiscard]] const Item& peek() const;
    const Item& take(Type type);

    std::string_view input_;
    std::vector<Item> items_;
    std::size_t next_ = 0;
};

}  // namespace drover
