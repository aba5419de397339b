#include "client/stream_link.hpp"

#include <unistd.h>

#include "base/clock.hpp"
#include "base/codec.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace drover {
namespace {

constexpr DurationMs rejoin_pause_ms = 50;

}  // namespace

void StreamLink::disconnect() {
    channel_.reset();
    end_.on_disconnected();
    sleep_ms(rejoin_pause_ms);
}

// A send that fails shows itself as a closed connection at the next receive().
int StreamLink::flush() {
    if (!channel_) {
        channel_ = client_->open_channel(true);
        channel_->send(encode_message(identity_));
    }
    for (const std::string& frame : end_.take_frames()) channel_->send(frame);
    return channel_->descriptor();
}

std::vector<Packet> StreamLink::receive() {
    std::vector<Packet> packets;
    FrameReader& reader = channel_->reader();
    if (channel_->fill() == FrameReader::Fill::closed) {
        disconnect();
        return packets;
    }
    while (const auto frame = reader.next()) {
        if (auto packet = end_.receive(*frame)) packets.push_back(std::move(*packet));
    }
    return packets;
}

std::optional<int> StreamLink::receive_output(QueuedSocket* control) {
    std::optional<int> wait_status;
    for (const Packet& packet : receive()) {
        if (packet.kind == PacketKind::close) {
            wait_status = parse_number<int>(packet.bytes);
        } else if (packet.kind == PacketKind::control) {
            if (control != nullptr) control->write(packet.bytes);
        } else {
            // A failed write raises SIGPIPE or SIGHUP, which ends the command.
            write_all(packet.kind == PacketKind::error ? STDERR_FILENO : STDOUT_FILENO,
                      packet.bytes);
        }
        end_.consume(packet.bytes.size());
    }
    return wait_status;
}

bool StreamLink::serve(QueuedSocket& control) {
    control.write_queued();
    std::optional<std::size_t> count;
    while ((count = send_from(control.descriptor(), PacketKind::control)) > 0U) {
    }
    if (count) control.close();
    return !count;
}

std::optional<std::size_t> StreamLink::send_from(int source, PacketKind kind) {
    std::string bytes(max_packet_bytes, '\0');
    const ssize_t count = ::read(source, bytes.data(), bytes.size());
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return std::nullopt;
    if (count <= 0) return 0;  // a pseudo-terminal ends with EIO
    end_.send(kind, bytes.substr(0, static_cast<std::size_t>(count)));
    return count;
}

}  // namespace drover
