"""Which results measure the same thing, and so may be set side by side."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from farm.model.result import Result
from farm.model.values import Param
from farm.model.verdict import ENERGY, IDLE_POWER, POWER, Metric

METERED = (ENERGY, POWER, IDLE_POWER)
"""A battery's gauge sees the whole phone, and a rail only its part, so their figures do not compare."""


class CellKey(NamedTuple):
    device: str
    engine: str
    kind: str
    model: str | None
    quantization: str | None
    params: tuple[tuple[str, Param], ...]


def by_cell(results: Sequence[Result], apart: Collection[str]) -> dict[CellKey, list[Result]]:
    """Identical devices stand in for each other, except those of the classes in `apart`."""
    cells: dict[CellKey, list[Result]] = defaultdict(list)
    for result in results:
        key = cell_key(result)
        cells[key._replace(device=result.device or "") if key.device in apart else key].append(result)
    return cells


def classes_measured_apart(results: Iterable[Result]) -> set[str]:
    """Those of which some run measured each device by itself, as `once_per: device` does."""
    seen: dict[tuple[str, int | None, CellKey], set[str]] = defaultdict(set)
    for result in results:
        if result.device:
            # By round, because a paired comparison moves on when its device is lost.
            seen[result.run, result.round, cell_key(result)].add(result.device)
    return {key.device for (_, _, key), devices in seen.items() if len(devices) > 1}


def cell_key(result: Result) -> CellKey:
    facts = result.facts
    alike = f"{facts.platform}/{facts.model}/{facts.soc}" if facts and facts.model else result.device or ""
    params = tuple(sorted(result.params.items()))
    return CellKey(alike, result.engine, result.kind, result.model, result.quantization, params)


def devices_label(results: Iterable[Result]) -> str:
    """The one device's name, or the model that several share."""
    models = {each.device: each.facts and each.facts.model for each in results if each.device}
    shared = set(models.values())
    return (
        f"any {shared.pop()}" if len(models) > 1 and len(shared) == 1 and all(shared) else ", ".join(models)
    )


def mixes_meters(name: str, figures: Iterable[Metric]) -> bool:
    return name in METERED and len({each.source for each in figures}) > 1


def between_invocations(figures: Sequence[Metric]) -> Metric:
    """The mean and scatter of their means. One alone keeps those of its repeats."""
    means = [each.mean for each in figures if each.mean is not None]
    if len(means) < 2:
        return figures[0]
    between = {"mean": fmean(means), "stdev": stdev(means), "n": len(means), "samples": ()}
    return figures[0].model_copy(update=between)


def circumstances(result: Result) -> Mapping[str, str | None]:
    """What else could explain a change in speed."""
    return {
        "device": result.device,
        "OS": result.facts.os if result.facts else None,
        "driver": result.facts.driver if result.facts else None,
        "build": result.build and result.build[:12],
        "model hash": result.model_hash and result.model_hash[:12],
    }
