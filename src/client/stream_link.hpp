// A StreamLink is one end of a byte stream with its connection, for a poll() loop. It reconnects by
// itself.
#pragma once

#include <optional>
#include <vector>

#include "base/queued_socket.hpp"
#include "client/client.hpp"
#include "wire/stream.hpp"

namespace drover {

// The link between two nodes of a task bears a cut for this long. The end of the task ends it
// sooner.
inline constexpr DurationMs node_link_patience_ms = 3'600'000;

class StreamLink {
public:
    StreamLink(Client& client, JoinStream identity)
        : client_(&client), identity_(std::move(identity)) {}

    StreamEnd& end() { return end_; }

    // Sends what is due, and returns the descriptor to wait on. Blocks while there is no server.
    int flush();

    // Call it when that descriptor is readable.
    std::vector<Packet> receive();

    // The submitter's end calls this instead, which writes the command's output to this process's
    // own streams. Returns the command's wait status, if that has come.
    std::optional<int> receive_output(QueuedSocket* control = nullptr);

    // Sends what one read of `source` gives. Returns its size; 0 at the end, nothing if it would
    // block.
    std::optional<std::size_t> send_from(int source, PacketKind kind);

    // Moves what is ready between the stream and its fourth channel. Returns false once that ends.
    bool serve(QueuedSocket& control);

private:
    void disconnect();

    Client* client_;
    JoinStream identity_;
    std::optional<Channel> channel_;
    StreamEnd end_;
};

}  // namespace drover
