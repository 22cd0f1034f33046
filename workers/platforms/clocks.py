"""CPU clusters and the GPU, from the kernel's frequency files."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from farm.model.heat import Clock
from workers.platforms.probe import integer, within

CPU = "/sys/devices/system/cpu"
ONLINE = f"{CPU}/online"
_MOST_CLUSTERS = 6
_MOST_CORES = 8192


@dataclass(frozen=True)
class Cluster:
    folder: str
    cores: frozenset[int]
    top_mhz: float | None
    hardware_limit: str | None
    """The file in which Qualcomm's limits hardware shows a cap that the kernel knows nothing of."""

    @property
    def paths(self) -> list[str]:
        # A cluster that was offline at discovery has yet to tell its top.
        leaves = ["scaling_max_freq", "scaling_cur_freq"] + ([] if self.top_mhz else ["cpuinfo_max_freq"])
        return [f"{self.folder}/{leaf}" for leaf in leaves] + list(filter(None, [self.hardware_limit]))

    def clock(self, files: Mapping[str, str]) -> Clock:
        name = f"cpu{min(self.cores)}"
        top = self.top_mhz or _cpu_mhz(files.get(f"{self.folder}/cpuinfo_max_freq"))
        online = core_list(files.get(ONLINE, ""))
        working = self.cores & online if online else self.cores
        if not working:
            return Clock(name=name, processor="cpu", top_mhz=top)
        cap = _cpu_mhz(files.get(f"{self.folder}/scaling_max_freq"))
        limit = _cpu_mhz(files.get(self.hardware_limit or ""))
        # "No limit" reads as the top, and says nothing of a software cap that cannot be read.
        if limit and limit < (cap or top or 0):
            cap = limit
        return Clock(
            name=name,
            processor="cpu",
            top_mhz=top,
            cap_mhz=min(cap, top) if cap and top else cap,
            current_mhz=_cpu_mhz(files.get(f"{self.folder}/scaling_cur_freq")),
            cores=len(working),
        )


def core_list(text: str) -> frozenset[int]:
    """From `0-3,5` or `0 1 2 3 5`."""
    spans = re.findall(r"([0-9]{1,5})(?:-([0-9]{1,5}))?", text)
    return frozenset(
        core for first, last in spans for core in range(int(first), min(int(last or first), _MOST_CORES) + 1)
    )


def _cpu_mhz(khz: str | None) -> float | None:
    return within((integer(khz) or 0) / 1000, 10, 20_000)


def find_clusters(files: Mapping[str, str]) -> tuple[Cluster, ...]:
    clusters: dict[int, Cluster] = {}
    for path in files:
        found = re.fullmatch(rf"({CPU}/(?:cpufreq/policy([0-9]{{1,4}})|cpu([0-9]{{1,4}})/cpufreq))/\w+", path)
        if not found:
            continue
        cores = core_list(files.get(f"{found[1]}/related_cpus", "")) or frozenset({int(found[2] or found[3])})
        limit = f"{CPU}/cpu{min(cores)}/dcvsh_freq_limit"
        top = _cpu_mhz(files.get(f"{found[1]}/cpuinfo_max_freq"))
        clusters.setdefault(min(cores), Cluster(found[1], cores, top, limit if limit in files else None))
    ordered = tuple(cluster for _, cluster in sorted(clusters.items()))
    return ordered if len(ordered) <= _MOST_CLUSTERS else _one_of_each_kind(ordered)


def _one_of_each_kind(clusters: Iterable[Cluster]) -> tuple[Cluster, ...]:
    """A PC has a policy for every core, too many to sample: the first speaks for those with its top."""
    kinds: dict[float | None, Cluster] = {}
    for cluster in clusters:
        first = kinds.get(cluster.top_mhz, cluster)
        kinds[cluster.top_mhz] = replace(first, cores=first.cores | cluster.cores)
    return tuple(kinds.values())


@dataclass(frozen=True)
class _GpuLayout:
    folder: str
    tables: tuple[str, ...]
    caps: tuple[str, ...]
    currents: tuple[str, ...]
    level: str = "thermal_pwrlevel"


_GPU_LAYOUTS = (
    _GpuLayout(
        "/sys/class/kgsl/kgsl-3d0",
        ("gpu_available_frequencies", "devfreq/available_frequencies", "freq_table_mhz"),
        ("max_gpuclk", "devfreq/max_freq"),
        ("gpuclk", "devfreq/cur_freq"),
    ),
    _GpuLayout(
        "/sys/devices/platform/*.mali", ("available_frequencies",), ("scaling_max_freq",), ("cur_freq",)
    ),
    _GpuLayout("/sys/kernel/gpu", ("gpu_freq_table",), ("gpu_max_clock",), ("gpu_clock",)),
    _GpuLayout("/sys/class/devfreq/*mali*", ("available_frequencies",), ("max_freq",), ("cur_freq",)),
)
GPU_GLOBS = tuple(
    f"{layout.folder}/{leaf}"
    for layout in _GPU_LAYOUTS
    for leaf in (*layout.tables, *layout.caps, *layout.currents, layout.level)
)


@dataclass(frozen=True)
class Gpu:
    steps_mhz: tuple[float, ...]
    """Fastest first."""
    caps: tuple[str, ...]
    levels: tuple[str, ...]
    """Files that hold a cap as an index into the steps."""
    currents: tuple[str, ...]

    @property
    def paths(self) -> list[str]:
        return [*self.caps, *self.levels, *self.currents]

    def clock(self, files: Mapping[str, str]) -> Clock:
        caps = _gpu_mhz(files.get(path) for path in self.caps)
        levels = {integer(files.get(path)) for path in self.levels}
        caps += [step for level, step in enumerate(self.steps_mhz) if level in levels]
        return Clock(
            name="gpu",
            processor="gpu",
            top_mhz=max(self.steps_mhz, default=None),
            cap_mhz=min(caps, default=None),
            current_mhz=max(_gpu_mhz(files.get(path) for path in self.currents), default=None),
        )


def _gpu_mhz(texts: Iterable[str | None]) -> list[float]:
    """Vendors write Hz, kHz or MHz; only one of the three gives a clock that a GPU can have."""
    raws = (integer(text) or 0 for text in texts)
    return [mhz for raw in raws for unit in (1, 1e3, 1e6) if (mhz := within(raw / unit, 20, 5000))]


def find_gpu(files: Mapping[str, str]) -> Gpu | None:
    """Each file is allowed or denied by itself, so whatever can be read is pooled across the layouts."""

    def readable(folder: str, leaves: Iterable[str]) -> list[str]:
        globs = [f"{folder}/{leaf}" for leaf in leaves]
        return [path for glob in globs for path, text in files.items() if text and fnmatchcase(path, glob)]

    tables = [path for layout in _GPU_LAYOUTS for path in readable(layout.folder, layout.tables)]
    steps = tuple(sorted(set(_gpu_mhz(files[tables[0]].split())), reverse=True)) if tables else ()
    gpu = Gpu(
        steps,
        caps=tuple(path for layout in _GPU_LAYOUTS for path in readable(layout.folder, layout.caps)),
        levels=tuple(path for layout in _GPU_LAYOUTS for path in readable(layout.folder, [layout.level])),
        currents=tuple(path for layout in _GPU_LAYOUTS for path in readable(layout.folder, layout.currents))[
            :1
        ],
    )
    return gpu if gpu.paths else None
