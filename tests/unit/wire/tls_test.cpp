#include "wire/tls.hpp"

#include <gmock/gmock.h>

#include "refusal.hpp"
#include "wire/access.hpp"

namespace drover {
namespace {

using Handshake = TlsSession::Handshake;
using testing::HasSubstr;

TEST(Tls, CarriesFramesInSecretAndNoticesAChangedBit) {
    const TlsKey key = new_tls_key();
    TlsSession client(TlsSession::Side::client, key);
    TlsSession server(TlsSession::Side::server, key);
    std::string to_server;
    std::string to_client;
    ASSERT_EQ(client.shake_hands("", to_server), Handshake::going_on);
    ASSERT_EQ(server.shake_hands(std::exchange(to_server, {}), to_client), Handshake::going_on);
    ASSERT_EQ(client.shake_hands(to_client, to_server), Handshake::done);
    ASSERT_EQ(server.shake_hands(std::exchange(to_server, {}), to_client), Handshake::done);

    const std::string payload(100'000, 's');
    std::string frame;
    append_frame(frame, payload);
    client.encrypt(frame, to_server);
    EXPECT_EQ(to_server.find("ssssssss"), std::string::npos);
    FrameReader reader(payload.size());
    for (std::size_t start = 0; start < to_server.size(); start += 999) {
        ASSERT_TRUE(server.decrypt(std::string_view(to_server).substr(start, 999), reader));
    }
    EXPECT_EQ(reader.next(), payload);

    client.encrypt("more", to_server = "");
    to_server.back() ^= 1;
    EXPECT_FALSE(server.decrypt(to_server, reader));
    EXPECT_EQ(reader.unread(), "");
}

TEST(Tls, AnotherKeyFailsAtTheFirstMessage) {
    TlsSession client(TlsSession::Side::client, new_tls_key());
    TlsSession server(TlsSession::Side::server, new_tls_key());
    std::string to_server;
    std::string to_client;
    client.shake_hands("", to_server);
    EXPECT_EQ(server.shake_hands(to_server, to_client), Handshake::failed);
    EXPECT_EQ(client.shake_hands(to_client, to_server), Handshake::failed);
}

TEST(AccessFile, ReadsBackAndRefusesDamage) {
    const Access access{"login", "/a b", {{"::1", 4000}, {"login", 1}}, new_tls_key()};
    const std::string text = format_access(access);
    const Access read = parse_access(text + "a line from a later release\n");
    EXPECT_EQ(read.state_directory, "/a b");
    EXPECT_EQ(read.addresses, access.addresses);
    EXPECT_EQ(read.key, access.key);
    EXPECT_THAT(refusal_of([&] { parse_access(text.substr(0, text.size() - 2)); }),
                HasSubstr("damaged"));
    EXPECT_THAT(refusal_of([&] { parse_access("hello\n"); }), HasSubstr("not a Drover access"));
    for (const char* bad : {"", "4000", "a:", "a:65536", "::1:4000", "a b:1", "[]:1"}) {
        EXPECT_THAT(refusal_of([&] { parse_host_port(bad); }), HasSubstr("HOST:PORT")) << bad;
    }
}

}  // namespace
}  // namespace drover
