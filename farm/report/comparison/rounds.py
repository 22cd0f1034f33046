"""A paired run's results in short: a row for each engine, not for each round."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, stdev

from farm.model.result import Result
from farm.model.verdict import Metric


def fold_rounds(results: Sequence[Result]) -> list[Result]:
    """Rounds with one verdict become one result, with the mean and scatter between their invocations."""
    alike: dict[object, list[Result]] = defaultdict(list)
    for result in results:
        causes = tuple(finding.code for finding in result.findings if finding.verdict)
        invalid = frozenset(name for name, metric in result.metrics.items() if not metric.valid)
        key = (result.group, result.engine, result.device, result.verdict, causes, invalid)
        alike[result.task if result.group is None else key].append(result)
    return [_folded(rounds) for rounds in alike.values()]


def _folded(rounds: Sequence[Result]) -> Result:
    first = replace(rounds[0], round=None)
    if len(rounds) == 1:
        return first
    # One note of each kind: its figures differ from round to round.
    findings = {finding.code: finding for each in reversed(rounds) for finding in each.findings}
    names = {name for each in rounds for name in each.metrics}
    return replace(
        first,
        task=f"{first.task}+{len(rounds) - 1}",
        attempts=max(each.attempts for each in rounds),
        metrics={name: _metric([r.metrics[name] for r in rounds if name in r.metrics]) for name in names},
        findings=tuple(findings.values()),
    )


def _metric(rounds: Sequence[Metric]) -> Metric:
    means = [each.mean for each in rounds if each.mean is not None]
    if len(means) < 2:
        return rounds[0]
    between = {"mean": fmean(means), "stdev": stdev(means), "n": len(means), "samples": ()}
    return rounds[0].model_copy(update=between)
