"""Ranks each contest's settings by one metric, and rules out those that miss a limit."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from farm.model.errors import UserError, did_you_mean
from farm.model.metric import MetricType
from farm.model.result import Result
from farm.report.best.contests import Contest, contests_of
from farm.report.best.lead import Lead, lead_of
from farm.report.best.limits import Limit
from farm.report.best.setting import Setting


@dataclass(frozen=True)
class Entry:
    setting: Setting
    label: str
    rank: int | None
    """From 1. None if it is ruled out."""
    reasons: Sequence[str]
    """Why it is ruled out."""
    is_ahead: bool
    """It is ruled out, and would otherwise have beaten the best."""


@dataclass(frozen=True)
class Ranking:
    contest: Contest
    by: MetricType | None
    """None if no task gave a figure to rank by."""
    entries: Sequence[Entry]
    """In the order of their figures, with those that are ruled out."""
    lead: Lead | None

    @property
    def ranked(self) -> list[Entry]:
        return [each for each in self.entries if each.rank]


@dataclass(frozen=True)
class Choice:
    rankings: Sequence[Ranking]
    limits: Sequence[Limit]
    left_out: Sequence[str]
    """The contests that have no use for the metric."""

    @property
    def results(self) -> list[Result]:
        """Those that meet the limits: contest by contest, and the best first."""
        return [entry.setting.as_result() for each in self.rankings for entry in each.ranked]


def choose(results: Iterable[Result], by: str | None, limits: Sequence[Limit]) -> Choice:
    """Without `by`, each contest goes by the speed that its tasks are run for."""
    contests = contests_of(results)
    if not contests:
        raise UserError("there is nothing to rank: these runs have no benchmark or serving task.")
    metrics = {name for each in contests for name in each.types}
    params = {name for contest in contests for each in contest.settings for name in each.first.params}
    for limit in limits if metrics else ():
        limit.check_name(metrics | params)
    limits = [limit.in_unit(_units(contests, limit.name)) for limit in limits]
    if by and metrics and by not in metrics:
        raise UserError(f"--by {by}: these results have no such metric.{did_you_mean(by, metrics)}")
    rankings, left_out = [], []
    for contest in contests:
        metric = contest.types.get(by) if by else contest.speed
        if by and metric is None and contest.speed:
            left_out.append(f"Not ranked, as no task measured {by}: {contest.title}.")
            continue
        _check_direction(metric)
        parts = contest.by_source(metric.name) if metric else [contest]
        rankings += [_ranking(part, metric, limits) for part in parts]
    return Choice(rankings, limits, left_out)


def _units(contests: Sequence[Contest], name: str) -> set[str]:
    tasks = (task for contest in contests for each in contest.settings for task in each.invocations)
    return {unit for task in tasks if name in task.metrics and (unit := task.metrics[name].unit)}


def _check_direction(metric: MetricType | None) -> None:
    if metric and metric.better is None:
        fix = (
            "Rank by joules_per_token, and limit the power with --where."
            if metric.unit == "W" and metric.is_addition
            else "Give it `better: lower` or `better: higher` in the job, with one unit in all runs."
        )
        raise UserError(f"--by {metric.name}: farm does not know whether more or less is better. {fix}")


def _ranking(contest: Contest, by: MetricType | None, limits: Sequence[Limit]) -> Ranking:
    # Settings that share a correctness task share its figures, and then the faster one is the better.
    ordered = sorted(contest.settings, key=lambda each: (cost(each, by), cost(each, contest.speed)))
    reasons = {each: list(dict.fromkeys(_reasons(each, by, limits))) for each in ordered}
    fit = [each for each in ordered if not reasons[each]]
    ranks = {each: rank for rank, each in enumerate(fit, 1)}
    entries = [
        Entry(
            each,
            contest.labels[each],
            ranks.get(each),
            reasons[each],
            is_ahead=bool(fit) and cost(each, by) < cost(fit[0], by),
        )
        for each in ordered
    ]
    return Ranking(contest, by, entries, lead_of(fit[0], fit[1], by) if by and len(fit) > 1 else None)


def cost(setting: Setting, metric: MetricType | None) -> float:
    """Lower is better, and a missing figure is the worst."""
    value = setting.value(metric.name) if metric else None
    if metric is None or value is None:
        return float("inf")
    return value if metric.better == "lower" else -value


def _reasons(setting: Setting, by: MetricType | None, limits: Sequence[Limit]) -> Iterator[str]:
    if setting.fault:
        yield setting.fault
        return
    if by is None:
        yield "it has no metric of which farm knows whether more or less is better"
    elif setting.value(by.name) is None:
        yield setting.why_no_value(by.name)
    yield from filter(None, (limit.why_not_met(setting) for limit in limits))
