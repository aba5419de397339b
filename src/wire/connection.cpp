#include "wire/connection.hpp"

#include <sys/socket.h>

#include "base/error.hpp"
#include "model/limits.hpp"

namespace drover {
namespace {

constexpr std::size_t max_unsent_bytes = max_frame_bytes;
constexpr std::size_t max_idle_send_buffer_bytes = 256 * kibibyte;

}  // namespace

Connection::Connection(EventLoop& loop, Transport transport, std::size_t frame_limit_bytes,
                       Handlers handlers)
    : transport_(std::move(transport)),
      reader_(frame_limit_bytes),
      shared_(std::make_shared<Shared>(Shared{std::move(handlers)})) {
    set_nonblocking(descriptor());
    watch_.emplace(loop, descriptor(), [this] { on_ready(); });
}

Connection::~Connection() {
    shared_->destroyed = true;
}

void Connection::send(std::string_view payload) {
    add(payload);
    if (watch_ && !overflowed_) flush();
}

void Connection::add(std::string_view payload) {
    if (!watch_ || overflowed_) return;
    if (unsent_bytes() > max_unsent_bytes) {
        overflowed_ = true;
        ::shutdown(descriptor(), SHUT_RDWR);  // wakes the loop, which reports the close
        return;
    }
    transport_.pack_frame(payload, unsent_);
}

void Connection::flush() {
    while (unsent_bytes() > 0) {
        const ssize_t count =
            ::send(descriptor(), unsent_.data() + sent_bytes_, unsent_bytes(), MSG_NOSIGNAL);
        if (count >= 0) {
            sent_bytes_ += static_cast<std::size_t>(count);
        } else if (errno == EAGAIN) {
            break;
        } else if (errno != EINTR) {
            // The close is reported once the peer's last frames have been read.
            sent_bytes_ = unsent_.size();
            ::shutdown(descriptor(), SHUT_RDWR);
        }
    }
    if (sent_bytes_ > unsent_bytes()) {
        unsent_.erase(0, sent_bytes_);
        sent_bytes_ = 0;
        if (unsent_.empty() && unsent_.capacity() > max_idle_send_buffer_bytes) {
            std::string().swap(unsent_);
        }
    }
    if (watch_) watch_->set_interest(true, unsent_bytes() > 0);
}

void Connection::on_ready() {
    if (overflowed_) return close("it stopped reading");
    if (unsent_bytes() > 0) flush();
    const FrameReader::Fill fill = transport_.fill(reader_);
    if (fill == FrameReader::Fill::closed) return close("");
    if (fill == FrameReader::Fill::got_bytes) has_heard_ = true;
    const std::shared_ptr<Shared> shared = shared_;
    try {
        while (!shared->destroyed) {
            const auto frame = reader_.next();
            if (!frame) break;
            shared->handlers.on_frame(*frame);
        }
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::malformed) throw;
        if (!shared->destroyed) close(format("it sent {}", error.what()));
    }
}

void Connection::close(const std::string& reason) {
    watch_.reset();
    transport_.close();
    const std::shared_ptr<Shared> shared = shared_;
    shared->handlers.on_close(reason);
}

}  // namespace drover
