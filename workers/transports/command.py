"""The host's end of one wrapped script, on any kind of channel."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from workers.transports.output import MarkedStream, WatchdogStream
from workers.transports.wrapper import FINISHED, HEARTBEAT, PING, Wrapper

POLL_SECONDS = 0.05
"""How often `stop` is asked. Output never waits for it."""

_CHUNK = 64 << 10
# A longer poll means that this process stood still, which says nothing about the link.
_LONGEST_POLL = 0.5


class Channel(Protocol):
    """A process on the device. One thread sends while another receives.

    Once the process or the link is gone, sending and receiving raise EOFError or OSError.
    """

    def send(self, data: bytes) -> None: ...

    def end_input(self) -> None: ...

    def receive(self, timeout: float) -> tuple[bytes, bytes]:
        """What has come on stdout and stderr, as soon as anything has."""

    def close(self) -> None:
        """Never raises."""


class RemoteCommand:
    def __init__(
        self, channel: Channel, wrapper: Wrapper, payload: Sequence[bytes], patience: float | None
    ) -> None:
        self._channel = channel
        self._patience = patience or math.inf
        self._quiet = 0.0
        """Seconds that we have listened in vain."""
        self._wants_answer = False
        self._watchdog = WatchdogStream(wrapper.watchdog_mark)
        self._stdout = MarkedStream(wrapper.mark)
        self._stderr = MarkedStream(wrapper.mark)
        self._ending = threading.Event()
        self.lost = False
        """The channel ended, or the device gave up on us, before the script's end was seen."""
        self.silent = False
        """It is lost because the device said nothing for `patience` seconds, though it was asked."""
        beat_seconds = min(wrapper.silence_limit, self._patience) / 5 if wrapper.silence_limit else None
        self._sender = threading.Thread(
            target=self._send, args=(payload, beat_seconds), name="farm-command", daemon=True
        )
        self._sender.start()

    @property
    def exit_status(self) -> int | None:
        """Known only when both streams are whole."""
        return None if self._stderr.exit_status is None else self._stdout.exit_status

    @property
    def login_noise(self) -> str:
        """What a login shell said instead of starting the wrapper."""
        if self._stdout.words:
            return ""
        return (self._stdout.noise + self._stderr.noise).decode(errors="replace").strip()

    def output(self, stop: Callable[[], bool]) -> Iterator[tuple[bytes, bytes]]:
        """The script's stdout and stderr, until it ends, is lost, or `stop` turns true."""
        asked = time.monotonic()
        while self.exit_status is None and not self.lost:
            if time.monotonic() - asked >= POLL_SECONDS:
                if stop():
                    return
                asked = time.monotonic()
            try:
                stdout, stderr = self._receive()
            except (EOFError, OSError):
                self.lost = True
                yield self._stdout.feed(self._watchdog.flush()) + self._stdout.flush(), self._stderr.flush()
            else:
                written = self._stdout.feed(self._watchdog.feed(stdout)), self._stderr.feed(stderr)
                self.lost = self._watchdog.has_killed
                yield written

    def _receive(self) -> tuple[bytes, bytes]:
        began = time.monotonic()
        received = self._channel.receive(POLL_SECONDS)
        self._wants_answer = not any(received)
        self._quiet = 0 if any(received) else self._quiet + min(time.monotonic() - began, _LONGEST_POLL)
        if self._quiet > self._patience:
            self.silent = True
            raise TimeoutError
        return received

    def kill(self, patience: float) -> Iterator[tuple[bytes, bytes]]:
        """Has the watchdog kill the script, and yields its last output while waiting for the receipt."""
        self._ending.set()
        deadline = time.monotonic() + patience
        yield from self.output(lambda: time.monotonic() > deadline)

    def kill_unless_ended(self, patience: float) -> None:
        if not self._ending.is_set() and self.exit_status is None:
            for _ in self.kill(patience):
                pass

    def abandon(self) -> None:
        """Has the watchdog kill the script, from any thread and without waiting."""
        self._ending.set()

    def close(self) -> None:
        self._ending.set()
        self._sender.join(POLL_SECONDS if self.exit_status is None else 1)
        self._channel.close()

    def _send(self, payload: Sequence[bytes], beat_seconds: float | None) -> None:
        # A broken channel is the receiver's to report.
        with contextlib.suppress(EOFError, OSError):
            for chunk in (part[at : at + _CHUNK] for part in payload for at in range(0, len(part), _CHUNK)):
                if self._ending.is_set():
                    break
                self._channel.send(chunk)
                self._quiet = 0
            while not self._ending.wait(beat_seconds):
                # Answers that nobody reads would fill the channel, and block the watchdog.
                beat, self._wants_answer = PING if self._wants_answer else HEARTBEAT, False
                self._channel.send(beat)
            if self.exit_status is None:
                self._channel.end_input()
            else:
                self._channel.send(FINISHED)
