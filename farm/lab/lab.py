"""A lab, as its owner sees it from the ordinary network namespace."""

import functools
import hashlib
import os
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from multiprocessing import Pipe
from multiprocessing.reduction import send_handle
from pathlib import Path
from typing import Any, Self

from farm.lab import accelerator_build, tools
from farm.lab.accelerator import Accelerator, AcceleratorPlan
from farm.lab.android import PhonePlan
from farm.lab.ascend import ServerPlan
from farm.lab.errors import LabError
from farm.lab.handles import Phone, Server
from farm.lab.power import Power
from farm.lab.profiles import PROFILES, Profile

NAMESPACES = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]


class Lab:
    """A context manager. Its devices end with it, or with this process."""

    def __init__(self) -> None:
        self.devices: dict[str, Phone | Server] = {}
        self._lock = threading.Lock()
        # The ports are private to the lab; starting at random only keeps two labs' serials apart.
        self._next_port = random.SystemRandom().randrange(10_000, 30_000)

    def __enter__(self) -> Self:
        tools.require_namespaces()
        adb = tools.find("adb")
        self.root = Path(tempfile.mkdtemp(prefix="farm-lab-"))
        self._control, far_end = Pipe()
        this_process = os.pidfd_open(os.getpid())
        with far_end, _listen() as listener, (self.root / "supervisor.log").open("w") as log:
            self.adb_port = listener.getsockname()[1]
            handles = [far_end.fileno(), this_process, listener.fileno()]
            python = [sys.executable, "-B", "-P", "-m", "farm.lab.supervisor"]
            # With none of our environment, it must still import this very farm.
            imports = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
            self._supervisor = subprocess.Popen(
                [*NAMESPACES, *python, self.root, adb.path, *map(str, handles)],
                cwd="/",
                env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "PYTHONPATH": imports, **adb.env},
                pass_fds=handles,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        os.close(this_process)
        try:
            self._reply()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        # A forked child may hold a copy of the socket, so closing ours might go unnoticed.
        with socket.socket(fileno=os.dup(self._control.fileno())) as control:
            control.shutdown(socket.SHUT_RDWR)
        self._control.close()
        if self._supervisor.wait():
            shutil.rmtree(self.root, ignore_errors=True)

    @property
    def env(self) -> dict[str, str]:
        """What to add to the environment so that adb and adbutils use this lab's adb server."""
        env = {"ANDROID_ADB_SERVER_PORT": str(self.adb_port)}
        if "ADB_SERVER_SOCKET" in os.environ:  # It outranks the port.
            env["ADB_SERVER_SOCKET"] = f"tcp:127.0.0.1:{self.adb_port}"
        return env

    def add_phone(
        self,
        name: str,
        profile: str | Profile = "steady",
        *,
        tags: Sequence[str] = (),
        model: str = "Lab Phone",
        properties: Mapping[str, str] | None = None,
        data_size: int | None = None,
        power: Power | None = None,
    ) -> Phone:
        """`data_size` limits /data to so many bytes; `properties` add to what getprop says."""
        folder = self._folder_for(name)
        self._next_port += 2
        serial_number = hashlib.sha256(name.encode()).hexdigest()[:8].upper()
        plan = PhonePlan(
            folder=folder,
            live=self.root / "live" / folder.name,
            port=self._next_port,
            profile=PROFILES[profile] if isinstance(profile, str) else profile,
            properties={
                "ro.serialno": f"LAB{serial_number}",
                "ro.product.model": model,
                **(properties or {}),
            },
            data_size=data_size,
            power=power or Power(),
            adbd=tools.find("adbd"),
            mksh=tools.find("mksh"),
            toybox=tools.find("toybox"),
        )
        self._ask(name, plan)
        # A tmpfs is mounted only in the supervisor's namespace, which /proc lets us into.
        data = Path(f"/proc/{self._supervisor.pid}/root{folder}/data") if data_size else folder / "data"
        ask = functools.partial(self._ask, name)
        phone = self.devices[name] = Phone(
            name, f"127.0.0.1:{plan.port}", data, tuple(tags), self.adb_port, folder / "meter", ask
        )
        phone.plug()
        return phone

    def add_server(self, name: str, npus: int = 2, *, tags: Sequence[str] = ()) -> Server:
        folder = self._folder_for(name)
        live = self.root / "live" / folder.name
        plan = ServerPlan(folder, live, npus, tools.find("sshd"), tools.find("ssh-keygen"))
        with _listen() as listener:
            self._ask(name, plan, listener=listener)
            port = listener.getsockname()[1]
        ask = functools.partial(self._ask, name)
        server = self.devices[name] = Server(name, port, npus, tuple(tags), folder, ask)
        return server

    def add_accelerator(self, device: Phone | Server) -> Accelerator:
        """The llama.cpp of `accelerator_build` finds it on this device, as RPC0."""
        if isinstance(device, Phone):
            files = [device.data / ".lab-accelerator"]
        else:
            files = [device.home / f".lab-accelerator-{npu}" for npu in range(device.npus)]
        ports = tuple(self._next_port + 2 * (index + 1) for index in range(len(files)))
        self._next_port = ports[-1]
        for file, port in zip(files, ports, strict=True):
            file.write_text(f"127.0.0.1:{port}\n")
        name = f"accelerator-{ports[0]}"
        plan = AcceleratorPlan(accelerator_build.build(), ports, self.root / f"{name}.fault")
        self._ask(name, plan)
        return Accelerator(plan, functools.partial(self._ask, name))

    def write_inventory(self, path: Path) -> Path:
        import yaml

        devices = {name: device.inventory_entry() for name, device in self.devices.items()}
        path.write_text(yaml.safe_dump({"devices": devices}, sort_keys=False))
        return path

    def _folder_for(self, name: str) -> Path:
        if name in self.devices:
            raise ValueError(f"the lab already has a device named {name!r}")
        return self.root / f"device-{len(self.devices)}"

    def _ask(
        self, name: str, request: object, *arguments: object, listener: socket.socket | None = None
    ) -> Any:
        with self._lock:
            self._control.send((name, request, arguments))
            if listener:
                send_handle(self._control, listener.fileno(), self._supervisor.pid)
            return self._reply()

    def _reply(self) -> Any:
        try:
            succeeded, result = self._control.recv()
        except (EOFError, ConnectionError):
            log = (self.root / "supervisor.log").read_text().strip()
            last_line = log.rpartition("\n")[2]
            succeeded, result = False, (f"its first process ended: {last_line}", log)
        if not succeeded:
            message, details = result
            error = LabError(message)
            error.add_note(details)
            raise error
        return result


def _listen() -> socket.socket:
    return socket.create_server(("127.0.0.1", 0))
