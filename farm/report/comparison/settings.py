"""Sides such as `threads=2` and `threads=4`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from farm.model.comparison import Comparison
from farm.model.errors import UserError, did_you_mean
from farm.model.names import quantization_of
from farm.model.result import Result
from farm.report.axes import NONE, axis_named, check_axis, value_on
from farm.report.builds import builds_named
from farm.report.comparison.caveats import SETTING
from farm.report.comparison.compare import compare_sides

SETTING_SIDE = re.compile(r"\s*[\w.-]+\s*=.*", re.DOTALL)

_BETWEEN = re.compile(r"[,\s]\s*(?=[\w.-]+\s*=)")
_GOES_WITH = {
    "model": ("model hash",),
    "quantization": ("model hash",),
    "engine": ("build",),
    "build": ("engine",),
    "soc": ("device",),
}


def compare_settings(
    texts: tuple[str, str], searched: Sequence[Result], *, newest_only: bool, margin: float
) -> Comparison:
    old, new = map(_values, texts)
    if old.keys() != new.keys() or not old:
        raise UserError(
            f"'{texts[0]}' and '{texts[1]}' must give values to the same names, as in "
            "`farm compare threads=2 threads=4`. --run says in which runs to look."
        )
    for axis in old:
        check_axis(axis, {name for each in searched for name in each.params})
    sides = [_having(values, text, searched) for values, text in zip((old, new), texts, strict=True)]
    if {each.task for each in sides[0]} & {each.task for each in sides[1]}:
        raise UserError(f"'{texts[0]}' and '{texts[1]}' are the same. Name two sides that differ.")
    if newest_only:
        run = _newest_run(sides, texts)
        sides = [[each for each in side if each.run == run] for side in sides]
    # A job checks the output at one thread count only, and that is no task that the other side lacks.
    kinds = set.intersection(*({each.kind for each in side} for side in sides))
    baseline, candidate = (
        [_without(old, each) for each in side if each.measured or each.kind in kinds] for side in sides
    )
    intended = {SETTING, *old, *(other for axis in old for other in _GOES_WITH.get(axis, ()))}
    names = texts[0].strip(), texts[1].strip()
    return compare_sides(baseline, candidate, names=names, intended=intended, margin=margin)


def _values(text: str) -> dict[str, str]:
    if not SETTING_SIDE.fullmatch(text):
        return {}
    pairs = (part.partition("=") for part in _BETWEEN.split(text.strip()))
    return {axis_named(name): value.strip() for name, _, value in pairs}


def _having(values: Mapping[str, str], text: str, searched: Sequence[Result]) -> list[Result]:
    found = list(searched)
    for axis, value in values.items():
        spellings = {value, quantization_of(value) or value} if axis == "quantization" else {value}
        known = {value_on(axis, each) for each in found} - {NONE}
        wanted = spellings & known or {each for each in known if each.casefold() == value.casefold()}
        if not wanted and axis == "build" and len(named := builds_named(value, found)) == 1:
            (found,) = named.values()
            continue
        if not wanted:
            raise UserError(f"the runs searched hold no task with {text}.{did_you_mean(value, known)}")
        found = [each for each in found if value_on(axis, each) in wanted]
    return found


def _newest_run(sides: Sequence[Sequence[Result]], texts: tuple[str, str]) -> str:
    others = {each.run for each in sides[1]}
    run = next((each.run for each in reversed(sides[0]) if each.run in others), None)
    if run is None:
        runs = f"{sides[0][-1].run},{sides[1][-1].run}"
        raise UserError(f"no one run has both {texts[0]} and {texts[1]}. Name several, as in --run {runs}.")
    return run


def _without(values: Mapping[str, str], result: Result) -> Result:
    """So that it matches the task which differs only in these."""
    return replace(
        result,
        params={name: value for name, value in result.params.items() if name not in values},
        model=None if "model" in values else result.model,
        quantization=None if "quantization" in values else result.quantization,
    )
