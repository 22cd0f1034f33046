"""Finds, for each cell of the candidate, the baseline's invocations of the same thing."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from farm.model.result import Result
from farm.report.cells import CellKey, by_cell, classes_measured_apart

_Cells = dict[CellKey, list[Result]]

# Where no exact twin exists, these say in turn what may differ. The difference then gets a warning.
_LIKENESSES: tuple[Callable[[CellKey], CellKey], ...] = (
    lambda key: key,
    lambda key: key._replace(engine=""),
    lambda key: key._replace(device=""),
    lambda key: key._replace(engine="", device=""),
)


@dataclass(frozen=True)
class Match:
    baseline: Sequence[Result]
    candidate: Sequence[Result]
    paired: bool
    absent: str = ""
    """The baseline's engine, where it has no task in this cell."""

    @property
    def by_verdict(self) -> bool:
        return not self.candidate[0].measured


def match(baseline: Sequence[Result], candidate: Sequence[Result]) -> tuple[list[Match], list[Result]]:
    """The matches, and the results that have no counterpart. A failing candidate has a match even so."""
    matches = list(_paired(baseline, candidate))
    used = {each.task for found in matches for each in (*found.baseline, *found.candidate)}
    apart = classes_measured_apart(baseline) | classes_measured_apart(candidate)
    old, new = (
        by_cell([each for each in side if each.task not in used], apart) for side in (baseline, candidate)
    )
    likenesses = [*_LIKENESSES, *_within_one_job(old, new)]
    served: set[CellKey] = set()
    for likeness in likenesses:
        twins = list(_twins({key: old[key] for key in old if key not in served}, new, likeness))
        matches += [Match(old[old_key], new[new_key], paired=False) for old_key, new_key in twins]
        for old_key, new_key in twins:
            served.add(old_key)
            new.pop(new_key, None)
    absent = "+".join(dict.fromkeys(each.engine for each in baseline)) or "baseline"
    failing = (results for results in new.values() if any(each.fails() for each in results))
    matches += [Match((), results, paired=False, absent=absent) for results in failing]
    left = [*(results for key, results in old.items() if key not in served), *new.values()]
    return matches, [each for results in left for each in results]


def _within_one_job(old: _Cells, new: _Cells) -> Iterator[Callable[[CellKey], CellKey]]:
    """Two engines of one run may each have parameters and a model's format of their own."""
    engines = [{key.engine for key in side} for side in (old, new)]
    runs = {each.run for side in (old, new) for results in side.values() for each in results}
    if len(runs) > 1 or not engines[0].isdisjoint(engines[1]):
        return
    values: dict[tuple[str, str, str], set[object]] = defaultdict(set)
    for key in (*old, *new):
        for name, value in key.params:
            values[key.engine, key.kind, name].add(value)
    axes = {(kind, name) for (_, kind, name), seen in values.items() if len(seen) > 1}

    def by_axes(key: CellKey) -> CellKey:
        return key._replace(engine="", params=tuple(p for p in key.params if (key.kind, p[0]) in axes))

    yield by_axes
    yield lambda key: by_axes(key)._replace(quantization=None)
    yield lambda key: by_axes(key)._replace(device="")
    yield lambda key: by_axes(key)._replace(quantization=None, device="")


def _paired(baseline: Sequence[Result], candidate: Sequence[Result]) -> Iterator[Match]:
    """By group, not by parameters: each engine may have some of its own."""
    old, new = _by_group(baseline), _by_group(candidate)
    for group, engines in new.items():
        if len(old.get(group, ())) == 1:
            ((name, rounds),) = old[group].items()
            yield from (Match(rounds, engines[each], paired=True) for each in sorted(engines) if each != name)


def _by_group(results: Sequence[Result]) -> dict[int, dict[str, list[Result]]]:
    groups: dict[int, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        if result.group is not None:
            groups[result.group][result.engine].append(result)
    return groups


def _twins(
    old: _Cells, new: _Cells, likeness: Callable[[CellKey], CellKey]
) -> Iterator[tuple[CellKey, CellKey]]:
    """Only where one baseline fits: a guess between two would compare the wrong things.

    A candidate that never ran has no figures to mistake, and is missing wherever it fits.
    """
    fitting: dict[CellKey, list[CellKey]] = defaultdict(list)
    for key in old:
        fitting[likeness(key)].append(key)
    for key, results in new.items():
        found = fitting[likeness(key)]
        if len(found) > 1 and not any(each.facts or each.metrics for each in results):
            on_it = [twin for twin in found if any(each.device == key.device for each in old[twin])]
            yield from ((twin, key) for twin in on_it or found)
        elif len(found) == 1:
            yield found[0], key
