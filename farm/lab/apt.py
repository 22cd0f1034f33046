"""Unpacks Debian's packages into the lab's cache, with no root and no installation."""

import functools
import getpass
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from farm.lab.cache import CACHE
from farm.lab.errors import LabUnavailable

# The rest of a package's dependencies serve its installation, not its programs.
RUNTIME_PACKAGES = re.compile(r"(android-)?lib(?!c6|c-).*|redis-tools|postgresql-(client-)?\d+")


def unpack(package: str, root: Path) -> None:
    """With the libraries that this machine lacks."""
    apt, suites = _own_release()
    # Debian 12 has adbd only in its backports.
    wanted = ["-t", suites[-1], package] if package == "adbd" else [package]
    needed = _needed(apt, wanted).items()
    _extract(
        apt, {name: v for name, v in needed if name == package or RUNTIME_PACKAGES.fullmatch(name)}, root
    )


def unpack_from_unstable(packages: Sequence[str], root: Path) -> None:
    """With every library, the C library too, since this machine's are too old."""
    if _vendor() != "debian":
        raise LabUnavailable(
            "today's llama.cpp comes from Debian unstable, and apt here has no Debian mirror"
        )
    apt = _private_apt("apt-unstable", {"sid": _mirrors()[_codename()]})
    apt.append(f"-oDir::State::status={os.devnull}")
    _extract(apt, _needed(apt, packages), root)


def _needed(apt: list[str], wanted: Sequence[str]) -> dict[str, str]:
    install = [*apt, "install", "--simulate", "--reinstall", "--no-install-recommends", *wanted]
    plan = run(install, f"apt has no {wanted[-1]}")
    return dict(re.findall(r"^Inst (\S+) (?:\[\S+\] )?\((\S+)", plan, re.MULTILINE))


def _extract(apt: list[str], versions: Mapping[str, str], root: Path) -> None:
    print(f"Fetching {root.name} into {CACHE}", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        pinned = [f"{name}={version}" for name, version in versions.items()]
        run([*apt, "download", *pinned], f"cannot download {root.name}", cwd=scratch)
        for archive in Path(scratch).glob("*.deb"):
            run(["dpkg", "-x", str(archive), f"{scratch}/root"], f"cannot unpack {archive.name}")
        Path(scratch, "root").rename(root)


@functools.cache
def _own_release() -> tuple[list[str], list[str]]:
    """An apt-get command for this machine's release, and the suites that it is asked for."""
    mirrors, suites = _mirrors(), [_codename()]
    if suites == ["bookworm"]:
        suites.append("bookworm-backports")
        mirrors[suites[-1]] = mirrors["bookworm"]
    return _private_apt("apt", mirrors), suites


def _codename() -> str:
    system = platform.freedesktop_os_release()
    return system.get("UBUNTU_CODENAME") or system.get("VERSION_CODENAME", "")


def _vendor() -> str:
    return "ubuntu" if "UBUNTU_CODENAME" in platform.freedesktop_os_release() else "debian"


def _mirrors() -> dict[str, str]:
    targets = run(
        ["apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"],
        "the lab gets its programs from apt",
    )
    codename, mirrors = _codename(), dict[str, str]()
    for suite, _, mirror in (line.partition(" ") for line in targets.splitlines()):
        if suite in (codename, f"{codename}-updates", f"{codename}-security"):
            mirrors.setdefault(suite, mirror)
    if codename not in mirrors:
        raise LabUnavailable(f"apt's sources name no mirror for '{codename}'")
    return mirrors


def _private_apt(name: str, mirrors: Mapping[str, str]) -> list[str]:
    """An apt-get command with fresh package lists of its own."""
    keyring = f"/usr/share/keyrings/{_vendor()}-archive-keyring.gpg"
    parts = "main universe" if _vendor() == "ubuntu" else "main"
    state = CACHE / name
    (state / "lists" / "partial").mkdir(parents=True, exist_ok=True)
    (state / "sources.list").write_text(
        "".join(f"deb [signed-by={keyring}] {mirror} {suite} {parts}\n" for suite, mirror in mirrors.items())
    )
    options = {
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": state / "lists",
        "Dir::Cache": state,
        "Dir::Cache::pkgcache": "pkgcache.bin",
        "Acquire::GzipIndexes": "false",
        "Acquire::Languages": "none",
        "APT::Sandbox::User": getpass.getuser(),
    }
    # The system's hooks tend the system's lists and caches, which are not ours to touch.
    hooks = ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")
    (state / "apt.conf").write_text("".join(f"#clear APT::Update::{hook};\n" for hook in hooks))
    apt = [
        "apt-get",
        "-q",
        "-c",
        str(state / "apt.conf"),
        *(f"-o{key}={value}" for key, value in options.items()),
    ]
    run([*apt, "update"], "cannot read apt's package lists")
    return apt


def run(command: list[str], problem: str, cwd: str | None = None) -> str:
    try:
        env = {**os.environ, "LC_ALL": "C"}
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, cwd=cwd, env=env
        )
    except FileNotFoundError:
        raise LabUnavailable(f"{problem}: {command[0]} is not installed") from None
    if done.returncode:
        raise LabUnavailable(f"{problem}: {done.stderr.strip()}")
    return done.stdout
