// Reads one request from a socket, never blocking and never past the limits.
#pragma once

#include <memory>

#include "web/http.hpp"

namespace drover::web {

class RequestReader {
public:
    RequestReader();
    RequestReader(const RequestReader&) = delete;
    RequestReader& operator=(const RequestReader&) = delete;
    ~RequestReader();

    // Each takes what has arrived, and tells whether its part of request() is complete. Nothing is
    // set aside for a body until read_body() is called.
    bool read_head(int socket);
    bool read_body(int socket);

    [[nodiscard]] const HttpRequest& request() const { return request_; }

private:
    struct Parser;

    bool receive(int socket);
    bool parse();

    std::unique_ptr<Parser> parser_;
    std::string unparsed_;
    HttpRequest request_;
};

}  // namespace drover::web
