#include "client/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

namespace drover {

bool Channel::send(std::string_view payload) {
    std::string frame;
    transport_.pack_frame(payload, frame);
    for (std::string_view rest = frame; !rest.empty();) {
        const ssize_t count = ::send(descriptor(), rest.data(), rest.size(), MSG_NOSIGNAL);
        if (count >= 0) {
            rest.remove_prefix(static_cast<std::size_t>(count));
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

std::optional<std::string_view> Channel::receive(const Interrupt& interrupt) {
    for (;;) {
        if (const auto frame = reader_.next()) return frame;
        if (interrupt.descriptor >= 0) {
            std::array<pollfd, 2> ready{
                {{descriptor(), POLLIN, 0}, {interrupt.descriptor, POLLIN, 0}}};
            if (::poll(ready.data(), ready.size(), -1) < 0) continue;
            if (ready[1].revents != 0) interrupt.handle();
            if (ready[0].revents == 0) continue;
        }
        if (fill() == FrameReader::Fill::closed) return std::nullopt;
    }
}

void pause_ms(DurationMs duration, const Interrupt& interrupt) {
    pollfd ready{interrupt.descriptor, POLLIN, 0};
    if (::poll(&ready, 1, static_cast<int>(duration)) > 0) interrupt.handle();
}

}  // namespace drover
