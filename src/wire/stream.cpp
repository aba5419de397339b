#include "wire/stream.hpp"

#include <utility>

#include "base/codec.hpp"

namespace drover {
namespace {

// Keeps the window bounded in frames too, when each holds a single keystroke.
constexpr std::size_t max_undelivered_packets = 1024;

}  // namespace

bool StreamEnd::has_credit() const {
    return sent_bytes_ - bytes_consumed_by_peer_ + max_packet_bytes <= stream_window_bytes &&
           undelivered_.size() < max_undelivered_packets;
}

void StreamEnd::send(PacketKind kind, std::string bytes) {
    sent_bytes_ += bytes.size();
    undelivered_.push_back({sent_packets_++, kind, std::move(bytes)});
}

std::optional<Packet> StreamEnd::receive(std::string_view frame) {
    auto message = decode<StreamFrame>(frame);
    if (const auto* pairing = std::get_if<Pairing>(&message)) {
        // Whatever was under way may have been lost.
        paired_ = pairing->paired;
        next_to_transmit_ = 0;
        owes_receipt_ = true;
    } else if (const auto* receipt = std::get_if<Receipt>(&message)) {
        while (!undelivered_.empty() && undelivered_.front().number < receipt->received_packets) {
            undelivered_.pop_front();
        }
        bytes_consumed_by_peer_ = std::max(bytes_consumed_by_peer_, receipt->consumed_bytes);
    } else if (auto& packet = std::get<Packet>(message);
               packet.number == receipt_.received_packets) {
        ++receipt_.received_packets;
        owes_receipt_ = true;
        return std::move(packet);
    }
    return std::nullopt;
}

void StreamEnd::consume(std::size_t bytes) {
    receipt_.consumed_bytes += bytes;
    owes_receipt_ = true;
}

std::vector<std::string> StreamEnd::take_frames() {
    std::vector<std::string> frames;
    if (!paired_) return frames;
    if (std::exchange(owes_receipt_, false)) frames.push_back(encode_message(receipt_));
    for (const Packet& packet : undelivered_) {
        if (packet.number >= next_to_transmit_) frames.push_back(encode_message(packet));
    }
    next_to_transmit_ = sent_packets_;
    return frames;
}

}  // namespace drover
