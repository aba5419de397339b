// Frames over a blocking socket. It never raises SIGPIPE.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "base/frames.hpp"
#include "model/limits.hpp"

namespace drover {

// While a call blocks, `handle` runs whenever the descriptor is readable. It either makes it
// unreadable, and the call goes on, or throws, and the call ends with that.
struct Interrupt {
    int descriptor = -1;
    std::function<void()> handle;
};

class Channel {
public:
    explicit Channel(Fd socket) : socket_(std::move(socket)) {}

    // Both report a closed connection by their result.
    bool send(std::string_view payload);
    std::optional<std::string_view> receive(const Interrupt& interrupt = {});

    [[nodiscard]] int descriptor() const { return socket_.get(); }
    FrameReader& reader() { return reader_; }

private:
    Fd socket_;
    FrameReader reader_{max_frame_bytes};
};

void pause_ms(DurationMs duration, const Interrupt& interrupt);

}  // namespace drover
