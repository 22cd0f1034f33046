"""From results to a comparison. Each invocation counts once, however many repeats it held."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from statistics import median

from farm.analysis.samples import Samples, take_samples, usable, values_of
from farm.model.comparison import (
    DEFAULT_MARGIN,
    NO_METRIC,
    Change,
    ChangeOutcome,
    Comparison,
    Row,
    Side,
)
from farm.model.metric import metric_types
from farm.model.result import Result, was_added
from farm.model.verdict import Verdict
from farm.report import wording
from farm.report.cells import devices_label, mixes_meters
from farm.report.comparison import caveats
from farm.report.comparison.context import correctness_of
from farm.report.comparison.figures import figure_row, only_shown
from farm.report.comparison.matching import Match, match

_BROKEN = (Verdict.FAILED, Verdict.WRONG)
_GRAVEST_FIRST = (*_BROKEN, *Verdict)

_Names = tuple[str, str] | None


def against_baseline(
    results: Sequence[Result], baseline: str, *, margin: float = DEFAULT_MARGIN
) -> Comparison:
    """Each of a run's other engines against the one named `baseline`."""
    old = [each for each in results if each.engine == baseline]
    others = sorted({each.engine for each in results} - {baseline})
    found = [match(old, [each for each in results if each.engine == engine]) for engine in others]
    matches = [each for some, _ in found for each in some]
    place = {each.task: index for index, each in enumerate(results)}
    matches.sort(key=lambda each: place[(each.baseline or each.candidate)[0].task])
    unmatched = {each.task: each for _, some in found for each in some}
    compared = _compare(matches, list(unmatched.values()), None, ("engine", "build"), margin)
    in_order = sorted(results, key=lambda each: (each.engine != baseline, each.engine))
    return replace(compared, correctness=correctness_of((each.engine, each) for each in in_order))


def compare_sides(
    baseline: Sequence[Result],
    candidate: Sequence[Result],
    *,
    names: _Names = None,
    intended: Collection[str] = (),
    margin: float = DEFAULT_MARGIN,
) -> Comparison:
    """`intended` is what the sides are meant to differ in. Without `names`, they go by their engines."""
    compared = _compare(*match(baseline, candidate), names, intended, margin)
    sides = zip(names or ("", ""), (baseline, candidate), strict=True)
    labelled = ((name or each.engine, each) for name, side in sides for each in side)
    return replace(compared, correctness=correctness_of(labelled))


def _compare(
    matches: Sequence[Match],
    unmatched: Sequence[Result],
    names: _Names,
    intended: Collection[str],
    margin: float,
) -> Comparison:
    # It brings numpy, which would double the time of commands that compare nothing.
    from farm.analysis.change import compare_cells, scores_of

    taken = list(map(_samples, matches))
    cells = [scores_of(each) for samples, _ in taken for each in samples]
    changes = iter(compare_cells(cells, margin=margin))
    rows, telling = [], []
    for found, (samples, left_out) in zip(matches, taken, strict=True):
        own = [_metric_row(found, each, next(changes), names) for each in samples]
        if all(row.is_memory for row in own):
            own.insert(0, _verdict_row(found, names))
        figures = list(_figure_rows(found, names))
        for row in figures:
            left_out.pop(row.metric, None)
        # A task's last row that goes by its verdict is the one that `row_of` finds.
        rows += [*figures, *own] if found.by_verdict else [*own, *figures]
        if not found.by_verdict or own[0].outcome != "no change":
            telling.append(found)
    not_compared = {name: why for _, left_out in taken for name, why in left_out.items()}
    warnings = [
        *caveats.differences(telling, intended),
        *caveats.left_out(matches, unmatched, rows),
        *caveats.metrics_left_out(not_compared, rows),
        *caveats.weaknesses(rows, intended),
    ]
    return Comparison(
        rows,
        list(dict.fromkeys(warnings)),
        margin=margin,
        not_compared=not_compared,
        has_measured=any(each.measured for each in (*unmatched, *(found.candidate[0] for found in matches))),
    )


def _samples(found: Match) -> tuple[list[Samples], dict[str, str]]:
    """With the reason for each metric that has none."""
    if found.by_verdict:
        why = f"{found.candidate[0].kind} tasks are compared by their verdicts alone"
        types = metric_types(each.metrics for each in found.candidate)
        return [], {each.name: why for each in types if each.better and not each.is_memory}
    samples, left_out = take_samples(found.baseline, found.candidate, paired=found.paired)
    for one in samples:
        if was_added(one.metric, [*found.baseline, *found.candidate]) and not (
            one.is_main or all(one.values)
        ):
            left_out[one.metric.name] = "it was not measured on both sides"
    for each in only_shown([*found.candidate, *found.baseline]):
        left_out.pop(each.name, None)  # What keeps power from being shown is told of the energy.
    return [each for each in samples if each.metric.name not in left_out], left_out


def _mixes_meters(found: Match, name: str) -> bool:
    both = (*found.baseline, *found.candidate)
    return mixes_meters(name, (each.metrics[name] for each in both if each.value(name) is not None))


def _figure_rows(found: Match, names: _Names) -> Iterator[Row]:
    """Of a candidate that failed or is wrong, the row of its verdict says all."""
    if found.by_verdict and len(_passed(found.candidate)) < len(found.candidate):
        return
    for metric in only_shown([*found.candidate, *found.baseline]):
        old, new = (usable(side, metric.name) for side in (found.baseline, found.candidate))
        # With `reference: baseline`, only the candidate has a distance.
        if new and (old or found.by_verdict) and not _mixes_meters(found, metric.name):
            outcome: ChangeOutcome = "no change" if found.by_verdict else "not enough data"
            change = Change(None, None, None, outcome, (len(old), len(new)), found.paired)
            row = _row(found, metric.name, (old, new), change, names)
            yield figure_row(row, metric, by_verdict=found.by_verdict)


def _metric_row(found: Match, samples: Samples, change: Change, names: _Names) -> Row:
    metric, difference = samples.metric, samples.difference(change)
    if change.outcome in ("faster", "slower"):
        change = replace(change, outcome=metric.direction(is_better=change.outcome == "faster"))
    if not samples.has_ratio:
        change = replace(change, ratio=None, low=None, high=None)
    shown = (
        samples.baseline or usable(found.baseline, metric.name),
        samples.candidate or usable(found.candidate, metric.name),
    )
    row = _row(found, metric.name, shown, change, names)
    if difference and (start := row.baseline.value) is not None:
        # The candidate's own median is another estimate, which noise can even put on the other side.
        moved = start + difference.amount * (start if difference.relative else 1)
        row = replace(row, candidate=replace(row.candidate, value=float(f"{moved:.12g}")))
    is_addition = not samples.is_main and was_added(metric, [*found.baseline, *found.candidate])
    return replace(
        row, difference=difference, unit=metric.unit, better=metric.better, is_addition=is_addition
    )


def _verdict_row(found: Match, names: _Names) -> Row:
    """Of tasks that are not measured, or that have no metric of their own to compare."""
    old, new = (_passed(side) if found.by_verdict else [] for side in (found.baseline, found.candidate))
    change = Change(None, None, None, "not enough data", (len(old), len(new)), found.paired)
    row = _row(found, found.candidate[0].kind if found.by_verdict else NO_METRIC, (old, new), change, names)
    if not found.by_verdict:
        return row
    outcome: ChangeOutcome = change.outcome
    if row.newly:
        outcome = "worse"
    elif new and not row.candidate.broken:
        outcome = "no change" if old else "better" if row.outcome == "mended" else outcome
    return replace(row, change=replace(change, outcome=outcome), by_verdict=True)


def _passed(checks: Sequence[Result]) -> list[Result]:
    as_asked = [each for each in checks if each.verdict == Verdict.OK]
    return as_asked or [each for each in checks if each.verdict == Verdict.DEGRADED]


def _row(
    found: Match, metric: str, shown: tuple[Sequence[Result], Sequence[Result]], change: Change, names: _Names
) -> Row:
    new, both = found.candidate[0], [*found.baseline, *found.candidate]
    old = found.baseline[0] if found.baseline else replace(new, engine=found.absent)
    labels = names or (old.engine, new.engine)
    devices = dict.fromkeys(filter(None, map(devices_label, (found.baseline, found.candidate))))
    return Row(
        device=" → ".join(devices),
        simulated=any(each.simulated for each in both),
        engine=old.engine if old.engine == new.engine else None,
        model=new.model,
        quantization=" → ".join(dict.fromkeys(filter(None, (old.quantization, new.quantization)))) or None,
        params={name: value for name, value in new.params.items() if old.params.get(name) == value},
        metric=metric,
        baseline=_side(labels[0], found.baseline, shown[0], metric),
        candidate=_side(labels[1], found.candidate, shown[1], metric),
        change=change,
        device_model=next((each.facts.model for each in both if each.facts), None),
    )


def _side(label: str, every: Sequence[Result], shown: Sequence[Result], metric: str) -> Side:
    values = values_of(shown, metric)
    middle = median(values) if values else None
    verdicts, unexpected = {each.verdict for each in every}, {each.counts_as for each in every}
    builds = {each.build for each in shown or every if each.build}
    return Side(
        label=label,
        value=middle,
        tasks=tuple(each.task for each in shown or every),
        degraded=any(each.is_degraded for each in shown),
        broken=next((each for each in _BROKEN if each in unexpected), None),
        median=middle,
        has_result=bool(shown),
        verdict=next((each for each in _GRAVEST_FIRST if each in verdicts), None),
        fails=any(each.fails() for each in every),
        fell_back=any(each.is_degraded and not each.expects_fallback for each in every),
        build=builds.pop() if len(builds) == 1 else None,
        build_name=wording.some((each.build_name for each in shown or every if each.build_name), ", ")
        or None,
    )
