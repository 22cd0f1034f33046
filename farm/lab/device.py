"""The loop that every virtual device runs: see what works, heat up, publish sensors, slow the work."""

import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from farm.lab.machine import Machine, Process

TICK_SECONDS = 0.15
BUSY_SHARE = 0.25  # of a core; a sampler stays well below it
BUSY_WINDOW_SECONDS = 0.4


class Device(ABC):
    machine: Machine

    def __init__(self, live: Path) -> None:
        self.live = live
        self.lock = threading.RLock()
        self._published: dict[str, str] = {}
        self._cpu_seconds: dict[int, float] = {}
        self._busy: set[int] = set()
        self._window_start = time.monotonic()
        self._off = threading.Event()
        self._loop = threading.Thread(target=self._run, daemon=True)

    @abstractmethod
    def advance(self, seconds: float, working: list[Process]) -> Mapping[int, float]:
        """Moves the model on, and returns the speed (0 to 1) allowed to each pid."""

    @abstractmethod
    def readings(self) -> Mapping[str, str]:
        """The text of each file that changes, by its path under `live`."""

    def start(self) -> None:
        self.publish(self.readings())
        self._loop.start()

    def stop(self) -> None:
        self._off.set()
        self._loop.join()
        self.machine.power_off()

    def processes(self) -> list[str]:
        return [" ".join(process.argv) for process in self.machine.processes()]

    def publish(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            if self._published.get(name) == text:
                continue
            if name not in self._published:
                (self.live / name).parent.mkdir(parents=True, exist_ok=True)
            _replace(f"{self.live}/{name}", f"{text}\n", draft=f"{self.live}/draft")
            self._published[name] = text

    def _run(self) -> None:
        last = time.monotonic()
        while not self._off.is_set():
            with self.lock:
                now = time.monotonic()
                speeds = self.advance(now - last, self._working(now))
                self.publish(self.readings())
            last = now
            self._wait_out_tick(speeds)

    def _working(self, now: float) -> list[Process]:
        processes = self.machine.processes()
        if (window := now - self._window_start) >= BUSY_WINDOW_SECONDS:
            before = self._cpu_seconds
            self._cpu_seconds = {process.pid: process.cpu_seconds for process in processes}
            self._busy = {
                pid
                for pid, seconds in self._cpu_seconds.items()
                if seconds - before.get(pid, 0) >= BUSY_SHARE * window
            }
            self._window_start = now
        return [process for process in processes if process.is_engine or process.pid in self._busy]

    def _wait_out_tick(self, speeds: Mapping[int, float]) -> None:
        """Each process is stopped for the part of the tick that its speed denies it."""
        end = time.monotonic() + TICK_SECONDS
        with ExitStack() as stopped:
            for pid, speed in sorted(speeds.items(), key=lambda item: item[1]):
                if speed < 1:
                    stopped.enter_context(self.machine.paused(pid))
                    # The stack unwinds from the fastest process to the slowest.
                    stopped.callback(_sleep_until, end - speed * TICK_SECONDS)
        _sleep_until(end)


def _replace(path: str, text: str, draft: str) -> None:
    # pathlib and text files would double the cost of the loop.
    handle = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
    os.write(handle, text.encode())
    os.close(handle)
    os.replace(draft, path)  # noqa: PTH105


def _sleep_until(moment: float) -> None:
    time.sleep(max(0, moment - time.monotonic()))
