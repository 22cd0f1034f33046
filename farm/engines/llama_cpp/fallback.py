"""llama.cpp's own words that an accelerator is absent, or is only the CPU in disguise."""

import re
from collections.abc import Collection, Iterator

from farm.engines.llama_cpp.clues import CluedPattern
from farm.engines.llama_cpp.devices import families_meant, family_of
from farm.plugin import Placement

# By the family of devices that the line speaks of.
_ABSENT = {
    None: r"no usable GPU found|not compiled with GPU offload support|compiled without GPU support",
    "cuda": r"failed to initialize CUDA",
    "rocm": r"failed to initialize ROCm",
    "musa": r"failed to initialize MUSA",
    "cann": r"failed to initialize CANN",
    "vulkan": r"ggml_vulkan: (?:Error: )?(?:No devices found|Vulkan 1\.2 required)",
    "opencl": r"ggml_opencl: (?:plat?form IDs not available|could(?: not|n't) find any|[uU]nsupported GPU"
    r"|drop unsupported device|no (?:device|platform) matching|selected platform .{0,200} does not have any"
    r"|device does not support (?:FP16|subgroups)|OpenCL 2\.0 or above is required)",
    "htp": r"ggml-hex: failed to (?:(?:create|open) (?:device/)?session|load |dlsym )",
}
FALLBACK = "|".join(_ABSENT.values())
_CLUES = {None: "GPU", "vulkan": "ggml", "opencl": "ggml", "htp": "ggml"}
_SAYS_ABSENT = {
    family: CluedPattern(pattern, clues=(_CLUES.get(family, "failed to initialize"),))
    for family, pattern in _ABSENT.items()
}
_SOFTWARE = re.compile(r"llvmpipe|lavapipe|softpipe|swiftshader|basic render driver|^(?:pthread|cpu)-", re.I)
_IN_USE = re.compile(r": using device (?P<device>\S+) \((?P<name>.*)")
_LISTED = {
    "vulkan": CluedPattern(
        r"(?:ggml_vulkan: [0-9]+ = |^Vulkan[0-9]+: |ggml_vulkan: Using )(?P<name>.*)", re.M, clues=("ulkan",)
    ),
    "opencl": CluedPattern(r"ggml_opencl: (?:selecting )?device: '(?P<name>.*)", clues=("ggml_opencl: ",)),
}
_DROPPED = re.compile(r"ggml_opencl: drop unsupported device")


def fallback_line(log: str, placement: Placement, backend: str) -> str | None:
    """The line that shows that the CPU did the work of this backend, or of any where none is named."""
    families = families_meant(backend)
    if software := _software_device(
        log, backend, families or {family_of(name) for name in placement.accelerators}
    ):
        return software
    # A build with several backends may miss one and use another.
    if placement.accelerator_bytes:
        return None
    absent = dict(absent_devices(log))
    if None in absent or not families:
        return next(iter(absent.values()), None)
    return absent[min(families)] if absent.keys() >= set(families) else None


def absent_devices(log: str) -> Iterator[tuple[str | None, str]]:
    """Each family that could not be used, with the line that says so. None stands for every family."""
    for family, pattern in _SAYS_ABSENT.items():
        if (found := pattern.search(log)) and not (family == "opencl" and _another_remains(log)):
            yield family, _line_of(found)


def _software_device(log: str, backend: str, families: Collection[str]) -> str | None:
    """The line that names a driver that runs on the CPU, if no real device of these families was used."""
    devices = list(_IN_USE.finditer(log))
    if not devices:
        if not set(families) <= _LISTED.keys():
            return None
        devices = [found for family in families or _LISTED for found in _LISTED[family].finditer(log)]
        if chosen := re.fullmatch(r"(?i:vulkan)([0-9]+)", backend):
            devices = [found for found in devices if f"ggml_vulkan: {chosen[1]} = " in found[0]]
    elif families:
        devices = [found for found in devices if family_of(found["device"]) in families]
    is_software = devices and all(_SOFTWARE.search(found["name"]) for found in devices)
    return _line_of(devices[0]).partition(" | ")[0] if is_software else None


def _another_remains(log: str) -> bool:
    return 0 < len(_DROPPED.findall(log)) < len(list(_LISTED["opencl"].finditer(log)))


def _line_of(found: re.Match[str]) -> str:
    log = found.string
    return log[log.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0].strip()
