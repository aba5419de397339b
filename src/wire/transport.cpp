#include "wire/transport.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "model/limits.hpp"

namespace drover {
namespace {

constexpr std::size_t encrypted_read_bytes = 32 * kibibyte;

}  // namespace

void Transport::pack_frame(std::string_view payload, std::string& output) {
    if (!tls_) return append_frame(output, payload);
    std::string frame;
    append_frame(frame, payload);
    tls_->encrypt(frame, output);
}

FrameReader::Fill Transport::fill(FrameReader& reader) {
    using Fill = FrameReader::Fill;
    if (!tls_) return reader.fill_from(socket_.get());
    if (has_ended_) return Fill::closed;
    std::array<char, encrypted_read_bytes> chunk;
    const ssize_t count = ::read(socket_.get(), chunk.data(), chunk.size());
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return Fill::would_block;
    if (count <= 0) return Fill::closed;
    has_ended_ = !tls_->decrypt({chunk.data(), static_cast<std::size_t>(count)}, reader);
    // The frames before the end are read first. This makes the socket readable for the end itself.
    if (has_ended_) ::shutdown(socket_.get(), SHUT_RDWR);
    return Fill::got_bytes;
}

}  // namespace drover
