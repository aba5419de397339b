#include "base/frames.hpp"

#include <endian.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cstring>

#include "base/error.hpp"

namespace drover {
namespace {

constexpr std::size_t frame_header_bytes = 4;
constexpr std::size_t frame_read_bytes = 65536;
constexpr std::size_t max_idle_buffer_bytes = 4 * frame_read_bytes;

}  // namespace

void append_frame(std::string& output, std::string_view payload) {
    const auto header = std::bit_cast<std::array<char, frame_header_bytes>>(
        htobe32(static_cast<std::uint32_t>(payload.size())));
    output.append(header.data(), header.size()).append(payload);
}

void FrameReader::add(std::string_view bytes) {
    buffer_.erase(0, consumed_bytes_);
    consumed_bytes_ = 0;
    buffer_ += bytes;
}

FrameReader::Fill FrameReader::fill_from(int descriptor) {
    std::array<char, frame_read_bytes> chunk;
    const ssize_t count = ::read(descriptor, chunk.data(), chunk.size());
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return Fill::would_block;
    if (count <= 0) return Fill::closed;
    add({chunk.data(), static_cast<std::size_t>(count)});
    return Fill::got_bytes;
}

std::optional<std::string_view> FrameReader::next() {
    const std::string_view bytes = unread();
    if (bytes.empty() && buffer_.capacity() > max_idle_buffer_bytes) {
        std::string().swap(buffer_);
        consumed_bytes_ = 0;
    }
    if (bytes.size() < frame_header_bytes) return std::nullopt;
    std::uint32_t header = 0;
    std::memcpy(&header, bytes.data(), frame_header_bytes);
    const std::size_t length = be32toh(header);
    if (length > max_frame_bytes_) {
        fail(ErrorKind::malformed, "a frame of {} bytes, over the limit of {}", length,
             max_frame_bytes_);
    }
    if (bytes.size() - frame_header_bytes < length) return std::nullopt;
    consumed_bytes_ += frame_header_bytes + length;
    return bytes.substr(frame_header_bytes, length);
}

}  // namespace drover
