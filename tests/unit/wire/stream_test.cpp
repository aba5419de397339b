#include "wire/stream.hpp"

#include <gmock/gmock.h>

#include <random>

#include "base/codec.hpp"

namespace drover {
namespace {

void pair_up(StreamEnd& first, StreamEnd& second) {
    first.receive(encode_message(Pairing{true}));
    second.receive(encode_message(Pairing{true}));
}

TEST(Stream, DeliversEachByteOnceThoughFramesAreLost) {
    std::minstd_rand random(1);
    StreamEnd sender;
    StreamEnd receiver;
    std::string sent;
    std::string received;
    const auto carry = [&](StreamEnd& from, StreamEnd& to, bool lossy) {
        for (const std::string& frame : from.take_frames()) {
            if (lossy && random() % 4 == 0) continue;
            if (const auto packet = to.receive(frame)) {
                received += packet->bytes;
                to.consume(packet->bytes.size());
            }
        }
    };
    for (int round = 0; round < 300; ++round) {
        sent += std::to_string(round);
        sender.send(PacketKind::output, std::to_string(round));
        if (round % 10 == 0) pair_up(sender, receiver);
        carry(sender, receiver, true);
        carry(receiver, sender, true);
    }
    pair_up(sender, receiver);
    carry(sender, receiver, false);
    carry(receiver, sender, false);
    EXPECT_EQ(received, sent);
    EXPECT_TRUE(sender.is_all_delivered());
}

TEST(Stream, AReaderThatStallsStopsTheWriterAtTheWindow) {
    StreamEnd sender;
    StreamEnd receiver;
    pair_up(sender, receiver);
    std::size_t sent_bytes = 0;
    for (; sender.has_credit(); sent_bytes += max_packet_bytes) {
        ASSERT_LT(sent_bytes, stream_window_bytes);
        sender.send(PacketKind::output, std::string(max_packet_bytes, 'x'));
        for (const std::string& frame : sender.take_frames()) receiver.receive(frame);
        for (const std::string& frame : receiver.take_frames()) sender.receive(frame);
    }
    receiver.consume(max_packet_bytes);
    for (const std::string& frame : receiver.take_frames()) sender.receive(frame);
    EXPECT_TRUE(sender.has_credit());
}

}  // namespace
}  // namespace drover
