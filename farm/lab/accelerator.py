"""An accelerator that really computes: ggml's RPC server, which today's llama.cpp sees as the device RPC0."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

START_SECONDS = 60
# A driver recovers from a kernel that crashes.
_RESTARTING = 'while :; do "$@"; sleep 0.05; done'


@dataclass(frozen=True)
class AcceleratorPlan:
    build: Path
    ports: tuple[int, ...]
    """A server takes one client at a time, so each slot of a device has its own."""
    fault_file: Path


class VirtualAccelerator:
    """Its servers, inside the lab's network."""

    def __init__(self, plan: AcceleratorPlan) -> None:
        self._plan = plan
        self._servers: list[subprocess.Popen[bytes]] = []

    def start(self) -> None:
        self.stop()
        runtime = self._plan.build / "runtime"
        # The loader would split a whole path to fault.so at its spaces.
        loader = [f"{runtime}/loader", "--library-path", str(runtime), "--preload", "fault.so"]
        for port in self._plan.ports:
            options = ["--host", "127.0.0.1", "--port", str(port), "--threads", "1"]
            server = subprocess.Popen(
                ["sh", "-c", _RESTARTING, "sh", *loader, runtime / "ggml-rpc-server", *options],
                start_new_session=True,
                env={**os.environ, "LAB_FAULT": str(self._plan.fault_file)},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            self._servers.append(server)
            _await_port(port, server)

    def stop(self) -> None:
        for server in self._servers:
            os.killpg(server.pid, signal.SIGKILL)
            server.wait()
        self._servers = []


def _await_port(port: int, server: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)
    raise RuntimeError("the accelerator did not start")


@dataclass(frozen=True)
class Accelerator:
    """The controls of an accelerator, from outside the lab."""

    plan: AcceleratorPlan
    _ask: Callable[..., Any]

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.plan.ports[0]}"

    def break_kernel(
        self,
        operator: str = "MUL_MAT",
        *,
        weights: str = "any",
        from_rows: int = 1,
        effect: Literal["halve", "nan", "crash", "hang"] = "halve",
    ) -> None:
        self.plan.fault_file.write_text(f"{operator} {weights} {from_rows} {effect}\n")

    def mend(self) -> None:
        self.plan.fault_file.unlink(missing_ok=True)

    def switch_off(self) -> None:
        self._ask("stop")

    def switch_on(self) -> None:
        self._ask("start")
