"""A port on this computer's loopback, whose connections lead to a port on a device."""

import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Protocol

from farm.model.errors import FarmError

_CHUNK = 64 << 10


class Stream(Protocol):
    """What a socket and an SSH channel share."""

    def recv(self, size: int, /) -> bytes: ...

    def sendall(self, data: bytes, /) -> None: ...

    def shutdown(self, how: int, /) -> None: ...

    def close(self) -> None: ...


@contextmanager
def forwarding(dial: Callable[[], Stream]) -> Iterator[int]:
    """A client whose connection the device refuses sees it closed."""
    clients: set[socket.socket] = set()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            clients.add(self.request)
            with suppress(FarmError), closing(dial()) as device:
                threading.Thread(target=_pass_on_answers, args=(device, self.request), daemon=True).start()
                _copy(self.request, device)
                _hang_up(device)
            clients.discard(self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        server.socket.listen(socket.SOMAXCONN)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
            for client in clients.copy():
                _hang_up(client)


def _pass_on_answers(device: Stream, client: socket.socket) -> None:
    _copy(device, client)
    _hang_up(client)


def _copy(source: Stream, target: Stream) -> None:
    with suppress(OSError, EOFError):
        while data := source.recv(_CHUNK):
            target.sendall(data)


def _hang_up(stream: Stream) -> None:
    with suppress(OSError, EOFError):
        stream.shutdown(socket.SHUT_RDWR)
