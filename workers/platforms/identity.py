"""What any device with a POSIX shell can say about itself."""

import shlex

from farm.model.device import Device, DeviceFacts
from farm.model.errors import UserError
from workers.platforms.clocks import core_list
from workers.platforms.probe import Sections, first_match, integer

_COMPUTER_FOLDER = '"${XDG_CACHE_HOME:-$HOME/.cache}/farm/device"'

# Programs built for glibc run only where their loader exists. Before 2.33 it has no --version.
_GLIBC = """for loader in /lib64/ld-linux-x86-64.so.2 /lib/ld-linux-aarch64.so.1 /lib64/ld64.so.2 \\
  /lib/ld-linux-riscv64-lp64d.so.1 /lib/ld-linux-armhf.so.3; do
  [ -x $loader ] && { $loader --version || getconf GNU_LIBC_VERSION; } && break
done"""
_MEMORY = 'read -r key kib unit </proc/meminfo && echo "$key $kib"'
_CPU_NAME = "LC_ALL=C lscpu; grep -m1 '^model name' /proc/cpuinfo"
_MAC = "sysctl machdep.cpu.brand_string hw.memsize hw.ncpu kern.osproductversion kern.osversion"


def path_word(path: str) -> str:
    """A path on the device as one shell word. `~` and a relative path start at the home folder there."""
    if path.startswith("/"):
        return shlex.quote(path)
    return '"$HOME"/' + shlex.quote("" if path == "~" else path.removeprefix("~/"))


def identity_commands(folder: str) -> dict[str, str]:
    return {
        "folder": f"(mkdir -p -- {folder} && cd -- {folder} && [ -w . ] && echo writable && pwd) 2>&1",
        "arch": "uname -m",
        "glibc": _GLIBC,
        "cores": "cat /sys/devices/system/cpu/present",
        "memory": _MEMORY,
    }


def computer_commands(device: Device) -> dict[str, str]:
    return identity_commands(path_word(device.folder) if device.folder else _COMPUTER_FOLDER) | {
        "kernel": "uname -sr",
        "release": "cat /etc/os-release",
        "cpu": _CPU_NAME,
        "mac": f"[ -d /proc/self ] || {_MAC}",
    }


def basic_facts(device: Device, answers: Sections) -> DeviceFacts:
    kib = integer(first_match(r"^MemTotal: ([0-9]+)", answers["memory"]))
    return DeviceFacts(
        platform=device.platform_name,
        arch=answers["arch"] or None,
        glibc=first_match(r"(?:release version|^glibc) ([0-9]+\.[0-9]+)", answers["glibc"]),
        cores=len(core_list(answers["cores"])) or None,
        memory_bytes=kib * 1024 if kib else None,
        memory_bandwidth=device.memory_bandwidth,
        folder=_made_folder(answers["folder"]),
        simulated=device.simulated,
    )


def _made_folder(answer: str) -> str:
    said, _, folder = answer.partition("writable\n")
    if not folder:
        raise UserError(
            f"farm cannot write to its folder on the device ({said or 'it is read-only'}). "
            "Set 'folder' in the inventory to a place that the device's user may write to."
        )
    return folder


def computer_facts(device: Device, answers: Sections) -> DeviceFacts:
    facts = basic_facts(device, answers)
    if answers["kernel"].startswith("Darwin"):
        return _mac_facts(facts, answers["mac"])
    cpu = first_match(r"^ *[Mm]odel name\s*:(.*\w.*)", answers["cpu"])
    cpu = cpu and " ".join(cpu.split())
    release = first_match(r"^PRETTY_NAME=\"?([^\"\n]*)", answers["release"])
    os = ", ".join(filter(None, [release, answers["kernel"]]))
    return facts.model_copy(update={"model": cpu, "soc": cpu, "os": os or None})


def _mac_facts(facts: DeviceFacts, sysctl: str) -> DeviceFacts:
    def value(key: str) -> str | None:
        return first_match(rf"\.{key}: (.*)", sysctl)

    return facts.model_copy(
        update={
            "system": "macos",
            "model": value("brand_string"),
            "soc": value("brand_string"),
            "os": " ".join(filter(None, ["macOS", value("osproductversion"), value("osversion")])),
            "cores": integer(value("ncpu")),
            "memory_bytes": integer(value("memsize")),
        }
    )
