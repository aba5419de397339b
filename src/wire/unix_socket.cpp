#include "wire/unix_socket.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/error.hpp"

namespace drover {
namespace {

Fd open_socket_directory(const std::string& directory) {
    return Fd(::open(directory.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
}

sockaddr_un socket_address(const Fd& directory, const char* name) {
    sockaddr_un address{};
    address.sun_family = AF_UNIX;
    format("/proc/self/fd/{}/{}", directory.get(), name)
        .copy(address.sun_path, sizeof address.sun_path - 1);
    return address;
}

Fd make_unix_socket(int flags) {
    Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
    if (!socket) fail_system("cannot make a socket");
    return socket;
}

}  // namespace

Fd listen_in(const std::string& directory, const char* name) {
    const Fd parent = open_socket_directory(directory);
    if (!parent) fail_system("cannot open {}", directory);
    const sockaddr_un address = socket_address(parent, name);
    Fd socket = make_unix_socket(SOCK_NONBLOCK);
    ::unlinkat(parent.get(), name, 0);
    if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        ::listen(socket.get(), SOMAXCONN) != 0) {
        fail_system("cannot listen on {}/{}", directory, name);
    }
    return socket;
}

Fd connect_in(const std::string& directory, const char* name) {
    const Fd parent = open_socket_directory(directory);
    if (!parent) return {};
    const sockaddr_un address = socket_address(parent, name);
    Fd socket = make_unix_socket(0);
    while (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) !=
           0) {
        if (errno == ENOENT || errno == ECONNREFUSED || errno == ECONNRESET) return {};
        if (errno != EINTR) fail_system("cannot connect to {}/{}", directory, name);
    }
    if (const unsigned uid = peer_credentials(socket.get()).uid; uid != ::geteuid()) {
        refuse(
            "the server in {} belongs to another user (uid {}); set DROVER_HOME to a directory "
            "of your own",
            directory, uid);
    }
    return socket;
}

PeerCredentials peer_credentials(int socket) {
    ucred credentials{};
    socklen_t length = sizeof credentials;
    if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &length) != 0) {
        fail_system("cannot identify a socket's peer");
    }
    return {credentials.uid, credentials.pid};
}

}  // namespace drover
