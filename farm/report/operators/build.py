"""Gathers the cases of `operators` tasks into cells."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence

from farm.model.ids import read_id
from farm.model.operators import OperatorTally
from farm.model.result import Result
from farm.report import wording
from farm.report.axes import order_on
from farm.report.operators.changes import changes_between
from farm.report.operators.columns import columns_of
from farm.report.operators.counts import summed
from farm.report.operators.view import Failure, Gap, OperatorCell, OperatorMatrix, Place, joined

_Tallies = Mapping[Place, Sequence[tuple[Result, OperatorTally]]]

_FIGURES = re.compile(r" \(error [^)]*\)| in [0-9,]+ of [0-9,]+ cases?")
_SHOWN_BY_CELLS = ("operator-wrong", "operator-crashed")
# These are only notes where a case is wrong, or where the task is still ok.
_OF_MISSING_CASES = ("timeout", "cases-not-run", "operators-untested")


def build_operator_matrix(
    now: Sequence[Result], earlier: Sequence[Result] | None = None, *, by_device: bool = False
) -> OperatorMatrix:
    column_of = columns_of(now, earlier or (), by_device=by_device)
    tallies = _placed(now, column_of)
    cells = _cells(tallies)
    return OperatorMatrix(
        tuple(sorted({place.column for place in cells}, key=lambda label: order_on("device", label))),
        cells,
        tuple(_failures(tallies)),
        tuple(_gaps(now, column_of)),
        None if earlier is None else changes_between(_cells(_placed(earlier, column_of)), cells),
    )


def _placed(results: Sequence[Result], column_of: Mapping[str, str]) -> _Tallies:
    """The newest run counts cell by cell, since two runs may cut the same test into other pieces."""
    placed: dict[Place, list[tuple[Result, OperatorTally]]] = defaultdict(list)
    newest: dict[Hashable, str] = {}
    for result in sorted(results, key=lambda each: -_run_number(each)):
        for tally in result.operators:
            place = Place(tally.operator, tally.type, column_of[result.task])
            if newest.setdefault((place, result.model, result.quantization), result.run) == result.run:
                placed[place].append((result, tally))
    order = sorted(placed, key=lambda at: (at.operator, order_on("quantization", at.type), at.column))
    return {place: placed[place] for place in order}


def _cells(tallies: _Tallies) -> dict[Place, OperatorCell]:
    return {
        place: joined(
            OperatorCell(summed([tally.counts]), (each.task,), tally.summary) for each, tally in own
        )
        for place, own in tallies.items()
    }


def _failures(tallies: _Tallies) -> Iterator[Failure]:
    """One sentence speaks for all the types that fail in the same way on the same devices."""
    ways: dict[tuple[str, str], list[tuple[Result, OperatorTally]]] = defaultdict(list)
    for result, tally in (pair for own in tallies.values() for pair in own if pair[1].summary):
        way = _FIGURES.sub("", tally.summary.replace(f" with {tally.type} ", " "))
        ways[way, tally.type].append((result, tally))
    alike: dict[Hashable, list[tuple[Result, OperatorTally]]] = defaultdict(list)
    for (way, _), own in ways.items():
        alike[way, frozenset(result.task for result, _ in own)] += own
    for own in alike.values():
        _, *others = dict.fromkeys(tally.type for _, tally in own)
        likewise = f" Likewise with {', '.join(others)}." if others else ""
        devices = dict.fromkeys(wording.place(each.device, each.slots) for each, _ in own if each.device)
        tasks = dict.fromkeys(each.task for each, _ in own)
        yield Failure(own[0][1].summary + likewise, tuple(devices), tuple(tasks))


def _gaps(results: Sequence[Result], column_of: Mapping[str, str]) -> Iterator[Gap]:
    """Without those that a later run has filled."""

    def piece(result: Result) -> Hashable:
        return column_of[result.task], result.model, result.quantization, frozenset(result.params.items())

    whole = {
        piece(each): _run_number(each)
        for each in sorted(results, key=_run_number)
        if not _what_is_missing(each)
    }
    for result in results:
        if (reason := _what_is_missing(result)) and _run_number(result) >= whole.get(piece(result), 0):
            yield Gap(result, column_of[result.task], reason)


def _what_is_missing(result: Result) -> str:
    reasons = (
        each.message.partition("\n")[0]
        for each in result.findings
        if each.code in _OF_MISSING_CASES or (each.verdict and each.code not in _SHOWN_BY_CELLS)
    )
    return " ".join(reasons) or ("" if result.operators else "No case has a result.")


def _run_number(result: Result) -> int:
    return read_id("run", result.run)
