"""The energy counters of a computer's CPU packages."""

import re

from farm.model.energy import PowerSample
from workers.platforms.power import PowerSensor
from workers.platforms.probe import Sections, integer
from workers.platforms.sysfs import parse_survey, parse_values, read_command

SURVEY = """for d in /sys/class/powercap/intel-rapl:*; do
  for f in "$d/name" "$d/energy_uj" "$d/max_energy_range_uj"; do v=; read -r v <"$f"; echo "$f=$v"; done
done"""
_TOP_ZONE = re.compile(r"(.*/intel-rapl:[0-9]+)/name")


def rapl_sensor(survey: str) -> PowerSensor | None:
    """Only packages count: child zones lie inside them, and they lie inside `psys`."""
    files = parse_survey(survey)
    zones = [
        found[1]
        for path, name in files.items()
        if (found := _TOP_ZONE.fullmatch(path)) and name.startswith("package")
    ]
    paths = [f"{zone}/energy_uj" for zone in zones]
    if not paths or any(integer(files.get(path)) is None for path in paths):
        return None

    def sample(answers: Sections, at: float) -> PowerSample:
        counts = map(integer, parse_values(paths, answers.get("rapl", "")).values())
        return PowerSample(at=at, values=tuple(each for each in counts if each is not None))

    ranges = tuple(integer(files.get(f"{zone}/max_energy_range_uj")) or 0 for zone in zones)
    return PowerSensor("rapl", {"rapl": read_command(paths)}, sample, wraps_at=ranges)
