"""Which column an `operators` task belongs to. The pieces of one test share theirs."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from farm.model.result import Result
from farm.report.axes import NONE, value_on
from farm.report.cells import cell_key, classes_measured_apart, devices_label

_NAME_A_PIECE = {"part", "operator"}


def columns_of(now: Sequence[Result], earlier: Sequence[Result], *, by_device: bool) -> dict[str, str]:
    """For each task: its devices, and whatever else differs among the tasks of either side."""
    every = [*now, *earlier]
    params = sorted({name for each in every for name in each.params} - _NAME_A_PIECE)
    axes = [axis for axis in ("engine", *params) if _varies(axis, now) or _varies(axis, earlier)]
    devices = _devices(every, by_device)

    def label(result: Result) -> str:
        values = {axis: value for axis in axes if (value := value_on(axis, result)) != NONE}
        words = [
            value if axis in ("engine", "backend") else f"{axis}={value}" for axis, value in values.items()
        ]
        # An imported log may name only its backend.
        return " ".join(filter(None, (devices[result.task], *words))) or value_on("backend", result)

    return {each.task: label(each) for each in every}


def _varies(axis: str, results: Sequence[Result]) -> bool:
    return len({value_on(axis, each) for each in results}) > 1


def _devices(results: Sequence[Result], by_device: bool) -> dict[str, str]:
    """Identical devices stand in for each other, unless a run gave each of them the same work."""
    apart = classes_measured_apart(results)
    pools: dict[str | None, list[Result]] = defaultdict(list)
    for result in results:
        alike = cell_key(result).device
        pools[result.device if by_device or alike in apart else alike].append(result)
    labels = [(devices_label(own), own) for own in pools.values()]
    uses = Counter(label for label, _ in labels)
    # One model of phone may be sold with two chips.
    return {
        each.task: f"{label} ({value_on('soc', each)})" if uses[label] > 1 and each.facts else label
        for label, own in labels
        for each in own
    }
