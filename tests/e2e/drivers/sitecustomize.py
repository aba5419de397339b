"""Python loads this first. It keeps the clients' sockets on the loopback interface."""

import errno
import sys


def refuse_other_hosts(event, arguments):
    if event in ("socket.bind", "socket.connect", "socket.sendto"):
        address = arguments[1]
        if isinstance(address, tuple) and address[0] not in ("127.0.0.1", "::1", "localhost"):
            raise OSError(errno.ENETUNREACH, f"the tests use only loopback, not {address[0]!r}")


sys.addaudithook(refuse_other_hosts)
