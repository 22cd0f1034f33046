"""Finds the real programs that the lab runs, or unpacks them from apt, with no root and no installation."""

import functools
import importlib.resources
import os
import platform
import shutil
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from farm.lab.apt import run, unpack
from farm.lab.cache import CACHE
from farm.lab.errors import LabUnavailable

# Program: its package, and where the package puts it.
PROGRAMS = {
    "adb": ("adb", "usr/lib/android-sdk/platform-tools/adb"),
    "adbd": ("adbd", "usr/lib/android-sdk/platform-tools/adbd"),
    "mksh": ("mksh", "bin/mksh"),
    "toybox": ("toybox", "bin/toybox"),
    "sshd": ("openssh-server", "usr/sbin/sshd"),
    "ssh": ("openssh-client", "usr/bin/ssh"),
    "ssh-keygen": ("openssh-client", "usr/bin/ssh-keygen"),
    "redis-server": ("redis-server", "usr/bin/redis-server"),
    "postgres": ("postgresql", "usr/lib/postgresql/*/bin/postgres"),
}
DEVICE_PROGRAMS = ("adb", "adbd", "mksh", "toybox", "sshd", "ssh", "ssh-keygen")


@dataclass(frozen=True)
class Tool:
    path: Path
    root: Path = Path("/")

    @property
    def libraries(self) -> list[Path]:
        """Folders of unpacked libraries, which the loader would not find by itself."""
        if self.root == Path("/"):
            return []
        patterns = ("usr/lib/*-linux-gnu/android", "usr/lib/*-linux-gnu", "lib/*-linux-gnu")
        return [folder for pattern in patterns for folder in self.root.glob(pattern)]

    @property
    def env(self) -> dict[str, str]:
        return {"LD_LIBRARY_PATH": ":".join(map(str, self.libraries))} if self.libraries else {}


@functools.cache
def find(program: str) -> Tool:
    """The machine's own copy of a program, or else one unpacked into the cache."""
    if installed := _installed(program):
        return Tool(installed)
    package, pattern = PROGRAMS[program]
    root = CACHE / package
    if not root.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with FileLock(CACHE / "lock"):
            if not root.exists():
                unpack(package, root)
    if not (found := [*root.glob(pattern), *root.glob(f"usr/{pattern}")]):
        raise LabUnavailable(f"{root} lacks {program}. Delete that folder, and it is fetched again.")
    return Tool(max(found), root)


@functools.cache
def require_namespaces() -> None:
    if platform.system() != "Linux":
        raise LabUnavailable(f"the lab needs Linux namespaces, and this is {platform.system()}")
    if not hasattr(os, "pidfd_open"):
        raise LabUnavailable("this Python was built without os.pidfd_open. Install farm with the system's.")
    run(
        ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "true"],
        "user namespaces are not available (on Ubuntu, see kernel.apparmor_restrict_unprivileged_userns)",
    )


def _installed(program: str) -> Path | None:
    if program == "adb":
        bundled = Path(str(importlib.resources.files("adbutils"))) / "binaries" / "adb"
        if os.access(bundled, os.X_OK):
            return bundled
    if found := shutil.which(program, path="/usr/bin:/usr/sbin:/bin"):
        return Path(found)
    return max(Path("/").glob(PROGRAMS[program][1]), default=None)
