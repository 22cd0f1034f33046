"""The run page's plots of speed against a second metric, with the settings that nothing beats."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from farm.model.metric import MetricType, metric_order
from farm.model.verdict import DEVICE_MEMORY, ENERGY, KL_DIVERGENCE, PEAK_MEMORY, TPOT, TTFT
from farm.report import wording
from farm.report.best import Contest, Setting
from farm.report.best.ranking import cost
from farm.web.chart import Axes, Chart, Point, Scale

_USUAL = (TPOT, KL_DIVERGENCE, ENERGY, DEVICE_MEMORY, PEAK_MEMORY, TTFT)
_MOST_PLOTS = 8
_MOST_LISTED = 12
_LEAST_SPAN = 0.2


@dataclass(frozen=True)
class Plotted:
    label: str
    task: str
    speed: float
    other: float
    unbeaten: bool
    """No other setting is as good in both metrics, and better in one."""


@dataclass(frozen=True)
class TradeOff:
    title: str
    speed: MetricType
    other: MetricType
    settings: Sequence[Plotted]
    """The unbeaten first, and then the fastest."""
    left_out: Sequence[str]

    @property
    def listed(self) -> Sequence[Plotted]:
        return self.settings[:_MOST_LISTED]

    @property
    def chart(self) -> Chart:
        axes = Axes(
            Scale.around([each.other for each in self.settings], least_share=_LEAST_SPAN),
            Scale.around([each.speed for each in self.settings], least_share=_LEAST_SPAN),
        )
        front = sorted((each.other, each.speed) for each in self.settings if each.unbeaten)
        points = [
            Point(
                axes.x.share(each.other),
                axes.height(each.speed),
                str(number) if number <= _MOST_LISTED else "",
                f"{each.label}: {self.speed.label} {wording.number(each.speed)}, "
                f"{self.other.label} {wording.number(each.other)}",
                each.task,
                each.unbeaten,
            )
            for number, each in enumerate(self.settings, 1)
        ]
        return Chart(
            f"{self.speed.label} against {self.other.label}",
            axes.x_ticks(lambda value: f"{value:,.6g}"),
            axes.y_ticks(),
            [axes.line("unbeaten", front, "thin")],
            points=points[::-1],
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "title": self.title,
            "speed": self.speed.name,
            "other": self.other.name,
            "settings": [vars(each) for each in self.settings],
            "left_out": list(self.left_out),
        }


@dataclass(frozen=True)
class TradeOffs:
    choices: Sequence[MetricType]
    """What the second metric may be."""
    chosen: MetricType
    plots: Sequence[TradeOff]
    more: int
    """The devices, models and workloads with several settings that have no plot."""


def trade_offs(contests: Sequence[Contest], wanted: str | None) -> TradeOffs | None:
    """None unless some settings can be set against each other. A metric that none has gives the usual one."""
    contests = [each for each in contests if len(each.settings) > 1]
    choices = {metric.name: metric for each in contests for metric in _second_metrics(each)}
    if not choices:
        return None
    names = sorted(choices, key=metric_order)
    name = next(name for name in (wanted, *_USUAL, *names) if name and name in choices)
    parts = [part for each in contests for part in each.by_source(name)]
    plots = list(filter(None, (_trade_off(each, name) for each in parts)))[:_MOST_PLOTS]
    shown = [choices[each] for each in names if each == name or not choices[each].is_detail]
    return TradeOffs(shown, choices[name], plots, len(parts) - len(plots))


def _second_metrics(contest: Contest) -> Iterator[MetricType]:
    if speed := contest.speed:
        for metric in contest.types.values():
            if metric.better and metric != speed and len(_fit(contest, speed, metric)) > 1:
                yield metric


def _fit(contest: Contest, *metrics: MetricType) -> list[Setting]:
    sound = (each for each in contest.settings if not each.fault)
    return [each for each in sound if all(each.value(metric.name) is not None for metric in metrics)]


def _trade_off(contest: Contest, name: str) -> TradeOff | None:
    speed, other = contest.speed, contest.types.get(name)
    if not (speed and other and other.better and other != speed and (fit := _fit(contest, speed, other))):
        return None
    costs = {each: (cost(each, speed), cost(each, other)) for each in fit}
    front: list[tuple[float, float]] = []
    for pair in sorted(costs.values()):
        if not front or pair[1] < front[-1][1]:
            front.append(pair)
    plotted = [
        Plotted(
            contest.labels[each] + " (degraded)" * each.is_degraded,
            each.first.task,
            each.value(speed.name) or 0,
            each.value(name) or 0,
            costs[each] in front,
        )
        for each in sorted(fit, key=lambda each: (costs[each] not in front, costs[each]))
    ]
    left_out = [
        f"{contest.labels[each]}, because {_why_not(each, speed.name, name)}"
        for each in contest.settings
        if each not in costs
    ]
    return TradeOff(contest.title, speed, other, plotted, left_out)


def _why_not(setting: Setting, *names: str) -> str:
    return setting.fault or next(setting.why_no_value(each) for each in names if setting.value(each) is None)
