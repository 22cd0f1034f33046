"""A cable: carries TCP connections to a daemon in the lab's network, and can be cut or fall silent."""

import socket
import threading
import time
from contextlib import suppress

BOOT_SECONDS = 20


class Relay:
    def __init__(self, listener: socket.socket, port: int) -> None:
        self._listener, self._port = listener, port
        self._clients: set[socket.socket] = set()
        self._speaking = threading.Event()
        self._speaking.set()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def drop_connections(self) -> None:
        for client in self._clients.copy():
            _hang_up(client)

    def go_silent(self) -> None:
        """Nothing passes, not even a hang-up. New connections are accepted, and hear nothing."""
        self._speaking.clear()

    def speak_again(self) -> None:
        self._speaking.set()

    def close(self) -> None:
        _hang_up(self._listener)
        self._acceptor.join()
        self.drop_connections()
        self.speak_again()

    def _accept(self) -> None:
        with self._listener, suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self._clients.add(client)
                threading.Thread(target=self._carry, args=(client,), daemon=True).start()

    def _carry(self, client: socket.socket) -> None:
        with client, suppress(OSError), self._reach_daemon() as daemon:
            replies = threading.Thread(target=_pump, args=(daemon, client, self._speaking), daemon=True)
            replies.start()
            _pump(client, daemon, self._speaking)
            replies.join()
        self._clients.discard(client)

    def _reach_daemon(self) -> socket.socket:
        deadline = time.monotonic() + BOOT_SECONDS
        while True:
            try:
                return socket.create_connection(("127.0.0.1", self._port))
            except ConnectionRefusedError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.02)


def _pump(source: socket.socket, sink: socket.socket, speaking: threading.Event) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 18):
            speaking.wait()
            sink.sendall(data)
    speaking.wait()
    _hang_up(source)
    _hang_up(sink)


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
