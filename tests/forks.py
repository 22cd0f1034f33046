"""Runs `farm` commands in forks of a process that has done their imports, which take most of their time.

A fork is a process of its own, with the caller's environment and folder. It enters through `farm.cli.main`,
and exits as any Python does.
"""

import atexit
import gc
import json
import os
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

# Beside the commands and the service's subjects: what they import only once they are at work.
_PRELOADED = """
    farm.engines.command farm.engines.llama_cpp farm.logs farm.planning.planner farm.store.migrations
    farm.kinds.benchmark farm.kinds.correctness farm.kinds.operators farm.kinds.serving
    workers.embedded workers.platforms.android workers.platforms.ascend workers.platforms.linux
    workers.transports.adb workers.transports.local workers.transports.ssh
    cryptography.fernet psycopg scipy.special sqlalchemy.dialects.postgresql.psycopg
"""
# These are read once, as Python starts or a module is imported.
_READ_AT_START = ("PYTHON", "LC_", "LANG", "TZ", "LD_", "TMPDIR", "FARM_LAB_")
_LARGEST_MESSAGE = 1 << 20


def _read_at_start(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}


_ENVIRONMENT = dict(os.environ)


def can_fork(env: Mapping[str, str]) -> bool:
    return sys.platform == "linux" and _read_at_start(env) == _read_at_start(_ENVIRONMENT)


class Fork:
    """What tests use of `subprocess.Popen`, for a command with no input that writes text to pipes."""

    def __init__(self, arguments: Sequence[str], env: Mapping[str, str]) -> None:
        self.args = ["farm", *arguments]
        self.returncode: int | None = None
        request = json.dumps({"arguments": arguments, "env": dict(env), "folder": str(Path.cwd())})
        self._news, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        (out, out_end), (err, err_end) = os.pipe(), os.pipe()
        with theirs:
            socket.send_fds(_server(), [request.encode()], [theirs.fileno(), out_end, err_end])
        os.close(out_end)
        os.close(err_end)
        self.stdout, self.stderr = os.fdopen(out), os.fdopen(err)
        self.pid = int(self._news.recv(16))

    def poll(self) -> int | None:
        with suppress(BlockingIOError):
            self._read_status(socket.MSG_DONTWAIT)
        return self.returncode

    def wait(self) -> int | None:
        self._read_status(0)
        return self.returncode

    def communicate(self) -> tuple[str, str]:
        with self.stdout, self.stderr, ThreadPoolExecutor(2) as readers:
            try:
                out, err = readers.map(lambda pipe: pipe.read(), (self.stdout, self.stderr))
            except BaseException:  # Such as the test's timeout. The readers must come to an end.
                with suppress(ProcessLookupError):
                    os.killpg(self.pid, signal.SIGKILL)
                raise
        self.wait()
        return out, err

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self) -> None:
        self.send_signal(signal.SIGTERM)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)

    def _read_status(self, flags: int) -> None:
        if self.returncode is None:
            self.returncode = int(self._news.recv(16, flags))
            self._news.close()


@cache
def _server() -> socket.socket:
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        # Python sets up its streams for what they are at its start, and a fork's are pipes.
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, "-P", __file__]
        server = subprocess.Popen(command, stdin=theirs, cwd="/", env=_ENVIRONMENT, **pipes)
    assert ours.recv(16), server.communicate()[1].decode()
    atexit.register(server.communicate)
    atexit.register(ours.shutdown, socket.SHUT_RDWR)
    return ours


def _preload() -> None:
    gc.disable()
    for package in ("farm.cli", "farm.service"):
        for module in pkgutil.iter_modules(import_module(package).__path__):
            import_module(f"{package}.{module.name}")
    for name in _PRELOADED.split():
        import_module(name)
    for model in import_module("farm.model.values").Frozen.__subclasses__():
        model.model_rebuild()
    gc.freeze()
    gc.enable()


def _serve() -> None:
    """Returns in each fork, once that is ready to be farm. The server itself ends with the tests."""
    _preload()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(fileno=os.dup(0)) as requests:
        requests.send(b"ready")
        while True:
            message, descriptors, _, _ = socket.recv_fds(requests, _LARGEST_MESSAGE, 3)
            if not message:
                sys.exit()
            if not os.fork():
                break
            for descriptor in descriptors:
                os.close(descriptor)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    caller, out, err = descriptors
    # Only a parent learns an exit status, and the server must stay free for the next command.
    if pid := os.fork():
        try:
            os.close(out)
            os.close(err)
            os.write(caller, b"%d" % pid)
            os.write(caller, b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        finally:
            os._exit(0)
    os.close(caller)
    os.setpgid(0, 0)
    for standard, descriptor in enumerate((os.open(os.devnull, os.O_RDONLY), out, err)):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    request = json.loads(message)
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["env"])
    sys.argv[1:] = request["arguments"]


if __name__ == "__main__":
    _serve()
    runpy.run_module("farm", run_name="__main__", alter_sys=True)
