"""Runs the user's command on farm's own streams, passes signals on, and ends what it leaves running."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

GRACE_SECONDS = 20
PR_SET_CHILD_SUBREAPER = 36


def run(command: list[str], env: Mapping[str, str], stop_signal: int = signal.SIGTERM) -> int:
    """The exit status, as a shell would give it. It takes over this process's signals for good."""
    lab_processes = _children()
    # Orphans then become our children and not init's, so that they can be found at the end.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    early: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: early.append(number))
    try:
        # Only descriptors that farm itself inherited stay open, such as that of `<(…)`.
        process = subprocess.Popen(command, env={**os.environ, **env}, close_fds=False)
    except OSError as error:
        print(f"Cannot run {command[0]}: {error.strerror}.", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126
    try:
        _pass_signals_on(process, stop_signal)
        for caught in early:
            signal.raise_signal(caught)
        while process.returncode is None:
            ended, status = os.wait()
            if ended == process.pid:
                process.returncode = os.waitstatus_to_exitcode(status)
    finally:
        _end_children(but=lab_processes)
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


def _pass_signals_on(process: subprocess.Popen[bytes], stop_signal: int) -> None:
    """The lab outlasts a signal, because the command needs its devices while it cleans up."""

    def send(number: int) -> None:
        # Popen.send_signal would reap the process, for which `run` is waiting.
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(process.pid, number)

    def interrupt(*_: object) -> None:
        if not _has_the_terminal():  # whose Ctrl-C reaches the command by itself
            send(signal.SIGINT)

    def stop(*_: object) -> None:
        send(stop_signal)
        signal.alarm(GRACE_SECONDS)

    signal.signal(signal.SIGALRM, lambda *_: send(signal.SIGKILL))
    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, stop)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, stop)


def _has_the_terminal() -> bool:
    group, _, _, foreground_group = _status(Path("/proc/self"))[2:6]
    return group == foreground_group


def _end_children(but: set[int]) -> None:
    """Each one's own children become ours as it ends."""
    deadline, asked = time.monotonic() + GRACE_SECONDS, set[int]()
    while left := _children() - but:
        for pid in left:
            try:
                if time.monotonic() > deadline:
                    os.kill(pid, signal.SIGKILL)
                elif pid not in asked:
                    os.kill(pid, signal.SIGTERM)
            except PermissionError:  # as after sudo
                but = but | {pid}
            os.waitpid(pid, os.WNOHANG)
        asked |= left
        time.sleep(0.02)


def _children() -> set[int]:
    found = set()
    for process in Path("/proc").iterdir():
        with suppress(OSError):
            if process.name.isdigit() and int(_status(process)[1]) == os.getpid():
                found.add(int(process.name))
    return found


def _status(process: Path) -> list[bytes]:
    """State, parent, group, session, terminal, the terminal's foreground group, and so on."""
    return (process / "stat").read_bytes().rpartition(b") ")[2].split()
