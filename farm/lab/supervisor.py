"""The first process of a lab's private namespaces. It runs the devices and the adb server for its owner.

When it ends, the kernel ends everything else in the lab; and it ends when its owner does.
"""

import ctypes
import errno
import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
import traceback
from multiprocessing.connection import Connection, wait
from multiprocessing.reduction import recv_handle
from pathlib import Path

from farm.lab.accelerator import AcceleratorPlan, VirtualAccelerator
from farm.lab.android import PhonePlan, VirtualPhone
from farm.lab.ascend import ServerPlan, VirtualServer
from farm.lab.device import Device


class Supervisor:
    def __init__(self, owner: Connection) -> None:
        self._owner = owner
        self.devices: dict[str, Device] = {}
        self._accelerators: dict[str, VirtualAccelerator] = {}

    def answer(self) -> None:
        name, request, arguments = self._owner.recv()
        try:
            reply = True, self._handle(name, request, arguments)
        except Exception as error:
            reply = False, (f"{name}: {error}", traceback.format_exc())
        self._owner.send(reply)

    def _handle(self, name: str, request: object, arguments: tuple[object, ...]) -> object:
        if isinstance(request, AcceleratorPlan):
            self._accelerators[name], request = VirtualAccelerator(request), "start"
        if isinstance(request, str):
            if name in self._accelerators:
                return getattr(self._accelerators[name], request)()
            device = self.devices[name]
            with device.lock:
                result = getattr(device, request)(*arguments)
                device.publish(device.readings())
            return result
        if isinstance(request, PhonePlan):
            self.devices[name] = VirtualPhone(request)
        elif isinstance(request, ServerPlan):
            self.devices[name] = VirtualServer(request, socket.socket(fileno=recv_handle(self._owner)))
        self.devices[name].start()
        return None


def _raise_loopback() -> None:
    set_flags, up = 0x8914, 1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))


def _forbid_vsock() -> None:
    """adbd also listens on vsock, which a network namespace does not confine; a seccomp filter does."""
    socket_call = {"x86_64": 41, "aarch64": 198}[os.uname().machine]
    load, jump_if_equal, finish = 0x20, 0x15, 0x06
    program = [
        (load, 0, 0, 0),  # the system call's number
        (jump_if_equal, 0, 3, socket_call),
        (load, 0, 0, 16),  # its first argument
        (jump_if_equal, 0, 1, socket.AF_VSOCK),
        (finish, 0, 0, 0x0005_0000 | errno.EAFNOSUPPORT),
        (finish, 0, 0, 0x7FFF_0000),  # allow
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    set_seccomp, filter_mode = 22, ctypes.c_ulong(2)
    if ctypes.CDLL(None, use_errno=True).prctl(set_seccomp, filter_mode, header):
        raise OSError(ctypes.get_errno(), "cannot install a seccomp filter")


def _start_adb_server(adb: str, listener: int, root: Path) -> subprocess.Popen[bytes]:
    # It must leave the host's real phones and emulators alone.
    env = {"ADB_USB": "0", "ADB_EMU": "0", "ADB_MDNS": "0", "ADB_REJECT_KILL_SERVER": "1"}
    server = subprocess.Popen(
        [adb, "-L", f"acceptfd:{listener}", "server", "nodaemon"],
        env={**os.environ, **env, "HOME": str(root), "TMPDIR": str(root)},
        pass_fds=[listener],
    )
    os.close(listener)
    return server


def main(root: Path, adb: str, control: int, owner_process: int, adb_listener: int) -> None:
    _raise_loopback()
    _forbid_vsock()
    (root / "live").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "live", root / "live"], check=True)
    adb_server = _start_adb_server(adb, adb_listener, root)
    owner = Connection(control)
    supervisor = Supervisor(owner)
    try:
        owner.send((True, None))
        while owner_process not in wait([owner, owner_process]):
            supervisor.answer()
    except (EOFError, ConnectionError):
        pass
    adb_server.kill()
    for device in supervisor.devices.values():
        device.stop()
    subprocess.run(["umount", "--lazy", root / "live"], check=True)
    shutil.rmtree(root)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:]))
