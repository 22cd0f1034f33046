"""What `--where` asks of a setting."""

import math
import operator
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace

from farm.model.errors import UserError, did_you_mean
from farm.model.metric import BUILT_IN_METRICS
from farm.report import wording
from farm.report.best.setting import Setting

_TESTS: dict[str, tuple[Callable[[float, float], bool], str]] = {
    "<=": (operator.le, "above"),
    ">=": (operator.ge, "below"),
    "==": (operator.eq, "not"),
    "!=": (operator.ne, "just"),
    "<": (operator.lt, "not below"),
    ">": (operator.gt, "not above"),
    "=": (operator.eq, "not"),
}
_LIMIT = re.compile(rf"([^<>=!]+)({'|'.join(_TESTS)})\s*([-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?)\s*(%?)")
_BETWEEN = re.compile(r",(?![0-9])|\sand\s")


@dataclass(frozen=True)
class Limit:
    name: str
    """Of a metric, or of a parameter such as `threads`."""
    test: str
    bound: float
    percent: float | None = None
    """As it was written, if with a % sign. `bound` is then the share."""

    def __str__(self) -> str:
        return f"{self.name}{self.test}{self.bound:.12g}"

    def check_name(self, known: Collection[str]) -> None:
        """One of farm's own metrics that nothing measured is no slip of the pen: it rules all out."""
        if self.name not in known and self.name not in BUILT_IN_METRICS:
            hint = did_you_mean(self.name, {*known, *BUILT_IN_METRICS})
            raise UserError(f"--where {self}: these results have no metric or parameter '{self.name}'.{hint}")

    def in_unit(self, units: Collection[str]) -> "Limit":
        """`units` are those in which the results state the metric."""
        known = BUILT_IN_METRICS.get(self.name)
        unit = known.unit if known else min(units, default=None)
        if not known and len(units) > 1:
            raise UserError(
                f"--where: these results have {self.name} in {' and in '.join(sorted(units))}, "
                "so one limit cannot fit them all. Give it one unit in all engines and runs."
            )
        if self.percent is None or unit is None:
            return self
        if unit != "%":
            raise UserError(f"--where: {self.name} is in {unit}. Write its limit in that unit, with no %.")
        return replace(self, bound=self.percent)

    def why_not_met(self, setting: Setting) -> str | None:
        value = setting.first.params.get(self.name, setting.value(self.name))
        if value is None:
            return setting.why_no_value(self.name)
        if isinstance(value, str):
            return f"its {self.name} is {value}, which is no number"
        holds, otherwise = _TESTS[self.test]
        if holds(value, self.bound):
            return None
        looks_equal = wording.number(value) == wording.number(self.bound)
        shown = f"{value:.12g}" if looks_equal or isinstance(value, int) else wording.number(value)
        return f"its {self.name} is {shown}, which is {otherwise} {self.bound:.12g}"


def read_limits(texts: Iterable[str]) -> list[Limit]:
    return [_limit(part.strip()) for text in texts for part in _BETWEEN.split(text)]


def _limit(text: str) -> Limit:
    found = _LIMIT.fullmatch(text)
    try:
        bound = float(found[3]) if found else math.nan
    except ValueError:
        bound = math.nan
    if not (found and math.isfinite(bound)):
        raise UserError(
            f"--where '{text}': write a metric, one of < <= > >= = != and a plain number, as in "
            "--where 'peak_memory_mib<2000'. The quotes keep < and > from the shell."
        )
    name, test = found[1].strip(), found[2]
    return Limit(name, test, bound / 100, bound) if found[4] else Limit(name, test, bound)
