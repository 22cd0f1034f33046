"""SeaweedFS as a real S3 server on loopback, and a link to it that breaks."""

import json
import socket
import socketserver
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

from farm.lab import tools
from farm.lab.services import Service


class SeaweedFs(Service):
    stop_signal = "KILL"

    def __init__(self, program):
        super().__init__()
        self._program, self._ports = program, {}

    def stop(self):
        super().stop()
        # No option moves these.
        for name, port in self._ports.items():
            Path(f"/tmp/seaweedfs-{name.partition('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)

    def _find_tool(self):
        return tools.Tool(self._program)

    def _prepare(self):
        credentials = [{"accessKey": "farm", "secretKey": self.password}]
        identity = {"name": "farm", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def _command(self):
        names = [f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
        with ExitStack() as stack:
            self._ports = {
                name: stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
                for name in (*names, "s3.port.grpc")
            }
        options = self._ports | {
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "dir": self.folder,
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 1000,
            "volume.max": 30,
            "volume.minFreeSpace": 0,
            "filer.localSocket": self.folder / "filer.sock",
            "s3": "true",
            "s3.config": "s3.json",
            "s3.port": self.port,
            "s3.port.iceberg": 0,
            "s3.localSocket": self.folder / "s3.sock",
        }
        return [str(self._program), "server", *(f"-{name}={value}" for name, value in options.items())]

    def _answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Link(socketserver.ThreadingTCPServer):
    """Counts the bytes that come from `port`, and cuts a connection as the count passes each of `breaks`."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Forward)
        self.port, self.received, self.breaks = port, 0, []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class _Forward(socketserver.BaseRequestHandler):
    def handle(self):
        link = self.server
        with socket.create_connection(("127.0.0.1", link.port)) as far, suppress(OSError):
            threading.Thread(target=self._send, args=(far,), daemon=True).start()
            while data := far.recv(1 << 16):
                link.received += len(data)
                if link.breaks and link.received > link.breaks[0]:
                    link.breaks.pop(0)
                    break
                self.request.sendall(data)
            self.request.shutdown(socket.SHUT_RDWR)

    def _send(self, far):
        with suppress(OSError):
            while data := self.request.recv(1 << 16):
                far.sendall(data)
