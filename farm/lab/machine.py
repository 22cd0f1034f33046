"""One device's mount and PID namespaces, and the processes in them."""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

SCRIPTS = Path(__file__).parent / "scripts"
SYSTEM_FOLDERS = ("/usr/", "/bin/", "/system/")
QUESTIONS = {"--help", "-h", "--version", "--list-devices"}
CLOCK_TICKS = os.sysconf("SC_CLK_TCK")


@dataclass(frozen=True)
class Process:
    pid: int
    name: str
    executable: str
    argv: tuple[str, ...]
    cpu_seconds: float

    @property
    def is_engine(self) -> bool:
        """Whether it is a program that someone brought along, and is doing more than describing itself.

        Judged by what runs and not by CPU time, so that it holds on a crowded host and for stand-ins that
        sleep. The kernel names a process after its script only when the script itself was executed, which
        tells a stand-in engine from `sh -c` and `sh FILE`.
        """
        if QUESTIONS.intersection(self.argv):
            return False
        if not self.executable.startswith(SYSTEM_FOLDERS) or "/python" in self.executable:
            return True
        script = next((word for word in self.argv[1:3] if not word.startswith("-")), "")
        return (
            os.fsencode(script.rpartition("/")[2])[:15] == os.fsencode(self.name)
            and self.argv[0].endswith("sh")
            and not script.startswith(SYSTEM_FOLDERS)
            and self.name != "npu-smi"
        )


class Machine:
    def __init__(self, boot_script: str, env: Mapping[str, str], log: Path) -> None:
        with log.open("a") as errors:
            self._unshare = subprocess.Popen(
                ["unshare", "--mount", "--pid", "--kill-child", "--mount-proc", "sh", SCRIPTS / boot_script],
                env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", **env},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        assert self._unshare.stdout
        with self._unshare.stdout as announcements:
            if not announcements.readline():
                raise RuntimeError(f"{boot_script} failed: {log.read_text()}")
        self._proc = f"/proc/{self._unshare.pid}/root/proc"

    def power_off(self) -> None:
        self._signal(1, signal.SIGKILL)
        self._unshare.wait()

    def processes(self) -> list[Process]:
        """All that live, less init and the daemon."""
        found = []
        with suppress(OSError):
            for entry in os.listdir(self._proc):  # noqa: PTH208
                if entry.isdigit() and entry != "1" and (process := self._inspect(int(entry))):
                    found.append(process)
        return found

    def variable(self, process: Process, name: str) -> str:
        with suppress(OSError):
            for entry in self._read(process.pid, "environ").split("\0"):
                if entry.startswith(f"{name}="):
                    return entry.partition("=")[2]
        return ""

    @contextmanager
    def paused(self, pid: int) -> Iterator[None]:
        self._signal(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            self._signal(pid, signal.SIGCONT)

    def _signal(self, pid: int, number: int) -> None:
        # A folder of /proc serves as a pidfd, which spares translating the pid between namespaces.
        with suppress(OSError):
            handle = os.open(f"{self._proc}/{pid}", os.O_DIRECTORY)
            try:
                signal.pidfd_send_signal(handle, number)
            finally:
                os.close(handle)

    def _inspect(self, pid: int) -> Process | None:
        try:
            head, _, tail = self._read(pid, "stat").rpartition(") ")
            name = head.partition("(")[2]
            if name.startswith("sshd"):
                return None
            executable = os.readlink(f"{self._proc}/{pid}/exe")  # noqa: PTH115
            argv = tuple(self._read(pid, "cmdline").removesuffix("\0").split("\0"))
        except OSError:
            return None
        # adbd is run by the loader, and so bears its name; a process in mid-exec has no arguments yet.
        if argv[-1] in ("/system/bin/adbd", "/init") or not any(argv):
            return None
        user, system = tail.split()[11:13]
        return Process(pid, name, executable, argv, (int(user) + int(system)) / CLOCK_TICKS)

    def _read(self, pid: int, name: str) -> str:
        # pathlib would double the cost of the model's loop.
        handle = os.open(f"{self._proc}/{pid}/{name}", os.O_RDONLY)
        try:
            return os.fsdecode(os.read(handle, 1 << 16))
        finally:
            os.close(handle)
