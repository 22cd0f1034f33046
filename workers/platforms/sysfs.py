"""The kernel's sensor files: found once for each boot, then read without a fork."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from farm.model.heat import Clock
from workers.platforms.battery import SUPPLIES
from workers.platforms.clocks import CPU, GPU_GLOBS, ONLINE, Cluster, Gpu
from workers.platforms.zones import Zone, hottest

BOOT_ID = 'v=; read -r v </proc/sys/kernel/random/boot_id; echo "$v"'

# A redirection that fails leaves the variable as it was, so each read clears it first.
_SURVEY = f"""show() {{ for f; do v=; read -r v <"$f"; [ -e "$f" ] && echo "$f=$v"; done; }}
set -- /sys/class/thermal/thermal_zone*
if [ ! -e "$1" ]; then  # Some phones deny the listing and allow the files.
  set --; n=0
  while [ $n -lt 128 ]; do set -- "$@" /sys/class/thermal/thermal_zone$n; n=$((n + 1)); done
fi
for d; do show "$d/type" "$d/temp"; done
set -- {CPU}/cpufreq/policy*
[ -e "$1" ] || set -- {CPU}/cpu[0-9]*/cpufreq
for d; do show "$d/related_cpus" "$d/cpuinfo_max_freq" "$d/scaling_max_freq"; done
show {SUPPLIES}/*/type {SUPPLIES}/*/scope
"""
PHONE_SURVEY = f"{_SURVEY}show {CPU}/cpu[0-9]*/dcvsh_freq_limit {' '.join(GPU_GLOBS)}"
# Only a CPU's monitor is asked: reading a disk's would wake the disk.
COMPUTER_SURVEY = f"""{_SURVEY}for d in /sys/class/hwmon/hwmon*; do
  v=; read -r v <"$d/name"
  case $v in coretemp|k10temp|zenpower|cpu*) show "$d/name" "$d/temp1_input";; esac
done"""


def parse_survey(text: str) -> dict[str, str]:
    """The first line of each file that exists, by path. It is empty where the file cannot be read."""
    pairs = (line.partition("=") for line in text.split("\n"))
    return {path: value.strip() for path, found, value in pairs if found}


def read_command(paths: Sequence[str]) -> str:
    """Prints the files' values on one line, with a place for each even if it cannot be read."""
    return f'o=; for f in {shlex.join(paths)}; do v=; read -r v <"$f"; o="$o|$v"; done; echo "$o"'


def parse_values(paths: Sequence[str], text: str) -> dict[str, str]:
    values = text.split("|")[1:]
    return dict(zip(paths, values, strict=True)) if len(values) == len(paths) else {}


@dataclass(frozen=True)
class SensorFiles:
    """The files chosen for one boot. `read` and `watch` share them, so that their values compare."""

    boot_id: str
    chip: tuple[Zone, ...] = ()
    skin: tuple[Zone, ...] = ()
    clusters: tuple[Cluster, ...] = ()
    gpu: Gpu | None = None
    battery: tuple[str, ...] = ()

    @property
    def paths(self) -> list[str]:
        """All but the battery's, which is too slow a sensor to be worth watching."""
        zones = [zone.path for zone in self.chip + self.skin]
        clusters = [path for cluster in self.clusters for path in cluster.paths]
        return [ONLINE, *clusters, *(self.gpu.paths if self.gpu else ()), *zones]

    def chip_c(self, files: Mapping[str, str]) -> float | None:
        return hottest(self.chip, files)

    def skin_c(self, files: Mapping[str, str]) -> float | None:
        return hottest(self.skin, files)

    def clocks(self, files: Mapping[str, str]) -> tuple[Clock, ...]:
        clusters = tuple(cluster.clock(files) for cluster in self.clusters)
        return (*clusters, self.gpu.clock(files)) if self.gpu else clusters
