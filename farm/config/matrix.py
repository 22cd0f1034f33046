"""Axes into points, and the patterns that pick cells out of a run's matrix."""

from collections.abc import Mapping, Sequence
from itertools import product

from farm.config.selector import matches
from farm.model.errors import UserError
from farm.model.values import Param

MAX_TASKS = 100_000
CELL_FIELDS = ("kind", "engine", "model", "quantization", "device", "platform", "soc")

Axes = Mapping[str, Sequence[Param]]


def points(axes: Axes) -> list[dict[str, Param]]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def check_size(tasks: int) -> None:
    if tasks > MAX_TASKS:
        raise UserError(
            f"the matrix has at least {tasks:,} tasks, and the limit is {MAX_TASKS:,}. "
            "Shorten a list, or split the job."
        )


def picks(pattern: Mapping[str, tuple[str, ...]], cell: Mapping[str, Param | None]) -> bool:
    """Whether the cell has one of the pattern's values for each of its keys."""
    return all(
        cell.get(key) is not None and matches(str(cell[key]), values) for key, values in pattern.items()
    )
