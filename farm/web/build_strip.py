"""A bisection's builds in order, as stretches that the search says the same of."""

from dataclasses import dataclass
from itertools import groupby

from farm.report.bisection import BisectionView
from farm.strategies.bisect import NextRounds

_TONES = {
    "in question": "warning",
    "skipped": "implausible",
    "last good": "ok",
    "first bad": "failed",
    "first better": "better",
}


@dataclass(frozen=True)
class Stretch:
    label: str
    builds: int
    role: str
    """Empty for builds that the search has set aside."""
    start: float
    width: float
    """Both in percent."""

    @property
    def tone(self) -> str:
        return _TONES.get(self.role, "note")


def stretches_of(view: BisectionView) -> list[Stretch]:
    roles, count = _roles(view), len(view.search.builds)
    found = []
    for role, own in groupby(range(count), key=lambda build: roles.get(build, "")):
        builds = list(own)
        label = "..".join(map(view.label, sorted({builds[0], builds[-1]})))
        start, width = (round(100 * each / count, 3) for each in (builds[0], len(builds)))
        found.append(Stretch(label, len(builds), role, start, width))
    return found


def _roles(view: BisectionView) -> dict[int, str]:
    roles: dict[int, str] = {}
    if isinstance(view.state, NextRounds):
        low, high = view.state.between
        roles = dict.fromkeys(range(low + 1, high + 1), "in question")
    for step in view.transitions:
        before, first = ("last before", "first better") if step.is_improvement else ("last good", "first bad")
        roles.setdefault(step.after, before)
        roles |= dict.fromkeys(range(step.after + 1, step.until + 1), "in question" if step.doubt else first)
    return roles | dict.fromkeys(view.skipped, "skipped")
