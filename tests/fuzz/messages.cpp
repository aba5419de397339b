// Frames, and the messages in them.
#include <array>

#include "base/codec.hpp"
#include "base/frames.hpp"
#include "fuzz.hpp"
#include "wire/requests.hpp"

namespace drover::fuzz {
namespace {

constexpr std::size_t frame_limit_bytes = 1000;

struct Framing {
    std::string frames;  // put together again
    bool is_refused = false;
    bool operator==(const Framing&) const = default;
};

Framing frames_in(std::string_view bytes, std::size_t piece_bytes) {
    FrameReader reader(frame_limit_bytes);
    Framing framing;
    framing.is_refused = !is_accepted([&] {
        for (std::size_t offset = 0; offset < bytes.size(); offset += piece_bytes) {
            reader.add(bytes.substr(offset, piece_bytes));
            while (const auto frame = reader.next()) {
                expect(frame->size() <= frame_limit_bytes, "a frame is within the limit");
                append_frame(framing.frames, *frame);
            }
        }
        expect(framing.frames + std::string(reader.unread()) == bytes, "no byte is lost");
    });
    return framing;
}

void read_frames(std::string_view input) {
    const std::size_t piece_bytes = 1 + take_choice(input, 64);
    expect(frames_in(input, piece_bytes) == frames_in(input, input.size()),
           "frames do not depend on how their bytes arrive");
}

template <class Message>
std::optional<Message> decoded(std::string_view bytes) {
    auto message = unless_refused([&] { return decode<Message>(bytes); });
    if (message) {
        const std::string again = encode(*message);
        expect(encode(decode<Message>(again)) == again, "a message reads back");
    }
    return message;
}

template <class Message>
void read_message(std::string_view bytes) {
    decoded<Message>(bytes);
}

void read_request(std::string_view bytes) {
    const auto request = decoded<ClientRequest>(bytes);
    if (const auto* submit = request ? std::get_if<SubmitRequest>(&*request) : nullptr) {
        for (const NewJob& job : submit->jobs) check_job(job, submit->context);
    }
}

// One end of a byte stream, with data under way, whose peer says anything.
void read_stream(std::string_view input) {
    StreamEnd end;
    std::uint64_t next_number = 0;
    is_accepted([&] {
        while (!input.empty()) {
            if (end.has_credit()) end.send(PacketKind::output, "data");
            if (const auto packet = end.receive(take_until(input, '\n'))) {
                expect(packet->number == next_number++, "packets come once, and in order");
                end.consume(packet->bytes.size());
            }
            end.take_frames();
        }
    });
}

}  // namespace

void fuzz_messages(std::string_view input) {
    constexpr auto readers = std::to_array<FuzzTarget*>(
        {read_frames, read_message<Greeting>, read_message<GreetingReply>, read_request,
         read_message<WorkerMessage>, read_message<MessageToWorker>, read_stream});
    FuzzTarget* const read = readers.at(take_choice(input, readers.size()));
    read(input);
}

}  // namespace drover::fuzz
