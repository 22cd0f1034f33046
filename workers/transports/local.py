"""This computer as a device."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from farm.model.device import Device
from workers.transports.copying import LocalFile, refused
from workers.transports.program import ProgramTransport
from workers.transports.protocol import NO_HASHES, PATIENCE, never

_CHUNK = 1 << 20


class LocalTransport(ProgramTransport):
    # The kernel closes the watchdog's input when we die, and a laptop that slept has lost nothing.
    silence_limit = None

    def __init__(self, device: Device, patience: float = PATIENCE) -> None:
        super().__init__(device, patience)
        self.name = "this computer"

    def push(
        self,
        files: Sequence[tuple[Path, str]],
        *,
        hashes: Mapping[Path, str] = NO_HASHES,
        stop: Callable[[], bool] = never,
    ) -> None:
        for path, destination in files:
            source = LocalFile(path, hashes)
            try:
                with Path(destination).open("wb") as file:
                    file.writelines(source.chunks(_CHUNK, stop))
                Path(destination).chmod(source.mode)
            except OSError as error:
                raise refused(self.name, f"{destination}: {error.strerror}") from error

    def forward(self, port: int) -> AbstractContextManager[int]:
        return contextlib.nullcontext(port)

    def login_argv(self) -> Sequence[str]:
        return ("/bin/sh", "-c")
