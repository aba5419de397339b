// HTTP requests with their URLs and queries, HOST:PORT, and the access file.
#include <sys/socket.h>

#include <array>

#include "base/fd.hpp"
#include "base/host_port.hpp"
#include "fuzz.hpp"
#include "web/guard.hpp"
#include "web/request_reader.hpp"
#include "wire/access.hpp"

namespace drover::fuzz {
namespace {

constexpr std::string_view web_token = "secret-token";

void read_parameters(const web::HttpRequest& request) {
    is_accepted([&] { static_cast<void>(request.flag("follow")); });
    is_accepted([&] { expect(request.number("limit", 1, 100) <= 100U, "a number is in range"); });
}

void read_http_request(std::string_view bytes) {
    std::array<int, 2> ends{};
    expect(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0, "there is a socket");
    const Fd server_end(ends[0]);
    const Fd browser_end(ends[1]);
    ::send(browser_end.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
    ::shutdown(browser_end.get(), SHUT_WR);

    static const web::Guard guard(std::string(web_token), 8642, {"login1"});
    web::RequestReader reader;
    try {
        is_accepted([&] {
            expect(reader.read_head(server_end.get()), "a head that has ended is not waited for");
            const web::HttpRequest& request = reader.request();
            read_parameters(request);
            expect(!guard.may_load_page(request) || request.parameter("token") == web_token ||
                       bytes.find(web_token) != std::string_view::npos,
                   "only the token opens a page");
            guard.check_source(request);
            expect(reader.read_body(server_end.get()), "a body that has ended is not waited for");
            expect(request.body.size() < bytes.size(), "a body has only bytes that were sent");
        });
    } catch (const web::HttpError& error) {
        check_message(error.what());
    }
}

std::string percent_encoded(std::string_view text) {
    std::string encoded;
    for (const char byte : text) encoded += format("%{:02x}", static_cast<unsigned char>(byte));
    return encoded;
}

void read_http_target(std::string_view target) {
    web::HttpRequest request;
    if (!is_accepted([&] { request.set_target(target); })) return;
    read_parameters(request);
    std::string spelt_out = request.path + "?";
    for (const auto& [name, value] : request.query)
        spelt_out += format("{}={}&", percent_encoded(name), percent_encoded(value));
    web::HttpRequest again;
    again.set_target(spelt_out);
    expect(again.path == request.path && again.query == request.query, "a query reads back");
}

void read_host_port(std::string_view text) {
    for (const auto parse : {parse_host_port, parse_host_and_any_port}) {
        if (const auto address = unless_refused([&] { return parse(text); }))
            expect(parse(format_host_port(*address)) == *address, "an address reads back");
    }
}

void read_access_file(std::string_view text) {
    const auto access = unless_refused([&] { return parse_access(text); });
    if (!access) return;
    const Access again = parse_access(format_access(*access));
    expect(again.key == access->key && again.addresses == access->addresses,
           "an access file reads back");
}

}  // namespace

void fuzz_addresses(std::string_view input) {
    constexpr auto readers = std::to_array<FuzzTarget*>(
        {read_http_request, read_http_target, read_host_port, read_access_file});
    FuzzTarget* const read = readers.at(take_choice(input, readers.size()));
    read(input);
}

}  // namespace drover::fuzz
