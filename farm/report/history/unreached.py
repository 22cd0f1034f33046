"""Tasks that never ran on a device still belong to a cell, or its series would end on an older night."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from farm.model.ids import read_id
from farm.model.result import Result
from farm.report.cells import CellKey, cell_key


def with_unreached(
    cells: Mapping[CellKey, Sequence[Result]],
    unreached: Sequence[Result],
    meant_for: Mapping[str, Collection[str]],
) -> dict[CellKey, list[Result]]:
    """Adds each to the cells that it leaves without that run. `meant_for` names a task's devices."""
    alike: dict[CellKey, list[CellKey]] = defaultdict(list)
    for key in cells:
        alike[key._replace(device="")].append(key)
    runs = {key: {each.run for each in results} for key, results in cells.items()}
    devices = {key: {each.device for each in results} for key, results in cells.items()}
    whole = {key: list(results) for key, results in cells.items()}
    for result in unreached:
        own = meant_for.get(result.task)
        for key in alike[cell_key(result)._replace(device="")]:
            if result.run not in runs[key] and not (own and devices[key].isdisjoint(own)):
                whole[key].append(result)
    for results in whole.values():
        results.sort(key=lambda each: read_id("run", each.run))
    return whole
