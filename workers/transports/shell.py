"""`run`, `lines` and `pull`, for every transport that can start a shell command."""

import contextlib
import shlex
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from pathlib import Path

from farm.model.errors import UserError
from workers.transports.command import Channel, RemoteCommand
from workers.transports.copying import CopyStoppedError
from workers.transports.output import HeadAndTail
from workers.transports.process_tree import GRACE_SECONDS
from workers.transports.protocol import OUTPUT_LIMIT, PATIENCE, Completed, ConnectionLostError, never, silent
from workers.transports.wrapper import Wrapper

_STOP_PATIENCE = GRACE_SECONDS + 1.5
_TIMEOUT_PATIENCE = GRACE_SECONDS + 5.0
_LINE_LIMIT = 1 << 20


class ShellTransport(ABC):
    silence_limit: int | None = 15
    """Seconds after which a device that hears nothing from us kills our scripts."""

    def __init__(self, name: str, patience: float = PATIENCE) -> None:
        self.name = name
        self.patience = patience
        """Seconds after which we take a device that says nothing for lost."""
        self._commands: set[RemoteCommand] = set()

    @abstractmethod
    def _open(self, command: str) -> Channel:
        """Starts the command in a session of its own, connecting first if need be."""

    def _hang_up(self, channel: Channel) -> None:  # noqa: B027
        """Drops the silent connection under the channel, so that the next call makes a new one."""

    def run(
        self,
        script: str,
        *,
        timeout: float = 30,
        stdin: bytes = b"",
        stop: Callable[[], bool] = never,
        limit: int = OUTPUT_LIMIT,
    ) -> Completed:
        stdout, stderr = HeadAndTail(limit), HeadAndTail(limit)

        def keep(output: Iterator[tuple[bytes, bytes]]) -> None:
            for out, err in output:
                stdout.add(out)
                stderr.add(err)

        with self._start(script, stdin) as command:
            began = time.monotonic()
            keep(command.output(lambda: time.monotonic() - began >= timeout or stop()))
            seconds, status, lost = time.monotonic() - began, command.exit_status, command.lost
            timed_out = status is None and not lost and seconds >= timeout
            if status is None and not lost:
                keep(command.kill(_TIMEOUT_PATIENCE if timed_out else _STOP_PATIENCE))
        dropped = stdout.dropped + stderr.dropped
        completed = Completed(status, bytes(stdout), bytes(stderr), seconds, timed_out, dropped)
        # A hung script and a silent link both run out the clock. Only the first is answered.
        unanswered = timed_out and (command.silent or not command.lost) and command.exit_status is None
        if status is None and (lost or unanswered):
            raise self._lost(command, completed)
        return completed

    def lines(self, script: str, *, stop: Callable[[], bool]) -> Generator[bytes, None, None]:
        began, rest = time.monotonic(), b""
        with self._start(script, b"") as command:
            for stdout, _ in command.output(stop):
                *whole, rest = (rest + stdout).split(b"\n")
                rest = rest[:_LINE_LIMIT]
                yield from whole
            if command.exit_status is None and command.lost:
                raise self._lost(command, Completed(None, rest, b"", time.monotonic() - began))
            if command.exit_status is not None and rest:
                yield rest

    def pull(self, path: str, target: Path, *, limit: int, stop: Callable[[], bool] = never) -> None:
        complaint = b""
        with (
            self._start(f"head -c {limit:d} <{shlex.quote(path)}", b"") as command,
            target.open("wb") as file,
        ):
            for stdout, stderr in command.output(stop):
                file.write(stdout)
                complaint = (complaint + stderr)[-300:]
            status, lost = command.exit_status, command.lost
        if status is None:
            raise (
                self._lost(command, Completed(None, b"", b"", 0))
                if lost
                else CopyStoppedError(f"the copy of {path} was stopped")
            )
        if status:
            raise UserError(
                f"cannot read {path} on {self.name}: {complaint.decode(errors='replace').strip()}"
            )

    def close(self) -> None:
        for command in self._commands.copy():
            command.abandon()

    @contextlib.contextmanager
    def _start(self, script: str, stdin: bytes) -> Iterator[RemoteCommand]:
        wrapper = Wrapper(self.silence_limit)
        payload = wrapper.input(script, stdin)
        channel = self._open(wrapper.command)
        command = RemoteCommand(channel, wrapper, payload, self.patience if self.silence_limit else None)
        self._commands.add(command)
        try:
            yield command
        finally:
            self._commands.discard(command)
            with contextlib.closing(command):
                command.kill_unless_ended(_STOP_PATIENCE)
                if command.silent:
                    self._hang_up(channel)

    def _lost(self, command: RemoteCommand, partial: Completed) -> ConnectionLostError:
        if command.silent:
            return ConnectionLostError(str(silent(self.name, self.patience, "while a command ran")), partial)
        if noise := command.login_noise:
            return ConnectionLostError(f"{self.name} did not start a shell. It said: {noise}", partial)
        return ConnectionLostError(f"lost the connection to {self.name} while a command ran", partial)
