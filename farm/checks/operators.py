"""Many cases of an operator as one sentence. Operator tests and triage both speak this way."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from farm.model.operators import OperatorCase, OperatorReport, OperatorTally
from farm.model.verdict import Finding, Verdict

FAILING = ("wrong", "crashed")

_MOST_VALUES = 3
_MOST_TYPES = 6


def tallies(report: OperatorReport) -> tuple[OperatorTally, ...]:
    return tuple(
        OperatorTally(
            operator=operator,
            type=type_,
            counts=dict(Counter(case.status for case in cases)),
            summary=" ".join(_sentences(operator, cases)),
        )
        for operator, own in _by_operator(report.cases).items()
        for type_, cases in _by_type(own).items()
    )


def failing_operators(report: OperatorReport, verdict: Verdict | None = None) -> Iterator[Finding]:
    """An `operator-wrong` for each operator with a wrong or crashed case. With no `verdict`, it is a note."""
    for operator, cases in _by_operator(report.cases).items():
        if failing := [case for case in cases if case.status in FAILING]:
            smallest = _smallest(failing)
            what = "its cases" if smallest.is_unknown else "the smallest failing case"
            yield Finding(
                code="operator-wrong",
                verdict=verdict,
                message=" ".join(
                    [*_sentences(operator, cases), *(() if smallest.is_unknown else _passing_types(cases))]
                ),
                next_step=f"Repeat {what}: {smallest.command}" if smallest.command else None,
                signature=f"operator-wrong: {operator}",
            )


def listed(words: Iterable[str], most: int = _MOST_TYPES) -> str:
    *first, last = every = list(words)
    if len(every) > most:
        return f"{', '.join(every[: most - 1])} and {len(every) - most + 1} more"
    return f"{', '.join(first)} and {last}" if first else last


def _sentences(operator: str, cases: Sequence[OperatorCase]) -> Iterator[str]:
    """One for each way of failing, with all the types that fail in that way."""
    for case in (each for each in cases if each.is_unknown):
        yield f"{operator} crashes when its cases run together, in a case that is not known ({case.reason})."
    cases = [each for each in cases if not each.is_unknown]
    for status in FAILING:
        alike: dict[tuple[str, str], list[OperatorCase]] = defaultdict(list)
        for own in _by_type(cases).values():
            if failing := [case for case in own if case.status == status]:
                alike[_pattern(failing, [case for case in own if case.status == "passed"])] += own
        for (when, otherwise), own in alike.items():
            failing = [case for case in own if case.status == status]
            concluded = len(failing) + sum(case.status == "passed" for case in own)
            example = _smallest(failing)
            verb = "is wrong" if status == "wrong" else "hangs" if "hung" in example.reason else "crashes"
            share = f"in {len(failing):,} of {concluded:,} case{'s' * (concluded > 1)}"
            yield f"{_subject(operator, own)} {verb} {when or share}{_figures(example)}{otherwise}."


def _pattern(failing: Sequence[OperatorCase], passed: Sequence[OperatorCase]) -> tuple[str, str]:
    """What sets the failing cases apart, and what to say of the others. Empty where nothing does."""
    if not passed:
        return "", ""
    bad = [case.rows for case in failing if case.rows]
    good = [case.rows for case in passed if case.rows]
    if bad and good:
        least, most = min(bad), max(bad)
        below, above = [rows for rows in good if rows < least], [rows for rows in good if rows > most]
        # A kernel may be chosen by more than the batch, so a few large cases can still pass.
        if below and most >= max(good) and len(good) - len(below) < len(bad):
            often = "" if len(below) == len(good) else "in most cases "
            return f"{often}from {least} rows on", f"; {_span(below)}"
        if len(above) == len(good):
            return ("for 1 row" if most == 1 else f"for up to {most} rows"), f"; {_span(above)}"
    for key in failing[0].params if len(failing) > 1 else ():
        values = dict.fromkeys(case.params.get(key, "") for case in failing)
        is_telling = len(values) <= min(_MOST_VALUES, len(failing) // 2)
        if is_telling and all(case.params.get(key, "") not in values for case in passed):
            return f"where {key} is {' or '.join(values)}", "; its other cases pass"
    return "", ""


def _span(rows: Sequence[int]) -> str:
    least, most = min(rows), max(rows)
    return (
        f"{least} to {most:,} rows pass"
        if least < most
        else "1 row passes"
        if most == 1
        else f"{most} rows pass"
    )


def _subject(operator: str, cases: Sequence[OperatorCase]) -> str:
    types = [type_ for type_ in _by_type(cases) if type_]
    of_what = "weights" if operator.startswith("MUL_MAT") else "values"
    return f"{operator} with {listed(types)} {of_what}" if types else operator


def _figures(case: OperatorCase) -> str:
    if case.error is not None and case.limit is not None:
        return f" (error {case.error:.2g}, limit {case.limit:.2g})"
    return f" ({case.reason})" if case.reason else ""


def _passing_types(cases: Sequence[OperatorCase]) -> Iterator[str]:
    statuses = {type_: {case.status for case in own} for type_, own in _by_type(cases).items() if type_}
    if types := [type_ for type_, seen in statuses.items() if "passed" in seen and seen.isdisjoint(FAILING)]:
        yield f"It passes with {listed(types)}."


def _smallest(cases: Sequence[OperatorCase]) -> OperatorCase:
    return min(cases, key=lambda case: (not case.command, case.rows is None, case.rows, case.size))


def _by_operator(cases: Iterable[OperatorCase]) -> dict[str, list[OperatorCase]]:
    found = defaultdict(list)
    for case in cases:
        found[case.operator].append(case)
    return dict(sorted(found.items()))


def _by_type(cases: Iterable[OperatorCase]) -> dict[str, list[OperatorCase]]:
    found = defaultdict(list)
    for case in cases:
        found[case.type].append(case)
    return dict(sorted(found.items()))
