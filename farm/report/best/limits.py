"""What `--where` asks of a setting."""

import math
import operator
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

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

    def __str__(self) -> str:
        return f"{self.name}{self.test}{self.bound:.12g}"

    def check_name(self, known: Collection[str]) -> None:
        """One of farm's own metrics that nothing measured is no slip of the pen: it rules all out."""
        if self.name not in known and self.name not in BUILT_IN_METRICS:
            hint = did_you_mean(self.name, {*known, *BUILT_IN_METRICS})
            raise UserError(f"--where {self}: these results have no metric or parameter '{self.name}'.{hint}")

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
    return Limit(found[1].strip(), found[2], bound / 100 if found[4] else bound)
