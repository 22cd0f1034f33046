"""The operators that ran on the CPU, ranked so that the kernel which would help most models comes first."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from farm.model.result import Result
from farm.report.axes import order_on, value_on
from farm.report.matrix.cells import current
from farm.report.matrix.view import Fallback


def ranked_fallbacks(results: Sequence[Result]) -> tuple[Fallback, ...]:
    held_back: dict[str, list[Result]] = defaultdict(list)
    for result in current(results) if any(each.fallbacks for each in results) else ():
        for operator in result.fallbacks:
            held_back[operator].append(result)
    found = [_fallback(operator, own) for operator, own in held_back.items()]
    return tuple(sorted(found, key=lambda each: (-len(each.models), -each.nodes, each.operator)))


def _fallback(operator: str, results: Sequence[Result]) -> Fallback:
    most = max(results, key=lambda each: each.fallbacks[operator])
    models, devices = (_values(axis, results) for axis in ("model", "device"))
    return Fallback(operator, models, devices, most.fallbacks[operator], most.task)


def _values(axis: str, results: Iterable[Result]) -> tuple[str, ...]:
    return tuple(sorted({value_on(axis, each) for each in results}, key=lambda value: order_on(axis, value)))
