"""An attempt's temperatures and clocks over time, with the stretches in which it was held back."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from typing import get_args

from farm.checks.clocks import held_clocks
from farm.model.evidence import Evidence
from farm.model.heat import Processor, Reading
from farm.model.verdict import Judgement
from farm.web.chart import Axes, Chart, Scale, is_number

Stretch = tuple[float, float]
"""From and to, in seconds after the first reading."""

_STYLES = 5


def held_stretches(evidence: Evidence, judgement: Judgement | None) -> list[Stretch]:
    """Only clocks that the checks found held count, so that the chart never says more than they do."""
    if judgement is None or judgement.heat is None or not evidence.trace:
        return []
    trace, clocks = evidence.trace, judgement.heat.floors.keys()
    stretches = []
    for is_held, group in groupby(range(len(trace)), key=lambda i: _is_held(trace[i], evidence, clocks)):
        if is_held:
            indexes = list(group)
            first, after = trace[indexes[0]], trace[min(indexes[-1] + 1, len(trace) - 1)]
            stretches.append((first.at - trace[0].at, after.at - trace[0].at))
    return stretches


def _is_held(reading: Reading, evidence: Evidence, clocks: Collection[str]) -> bool:
    if reading.status:
        return True
    moment = evidence.model_copy(update={"trace": (reading,)})
    return any(clock.name in clocks for clock in held_clocks(moment, get_args(Processor)))


def heat_charts(trace: Sequence[Reading], stretches: Sequence[Stretch], label: str) -> list[Chart]:
    kinds = {
        "Temperature, °C": [reading.temperatures for reading in trace],
        "Clock, MHz": _clocks(trace),
    }
    seconds = [reading.at - trace[0].at for reading in trace]
    return [
        chart for title, values in kinds.items() for chart in _chart(title, seconds, values, stretches, label)
    ]


def _clocks(trace: Sequence[Reading]) -> list[dict[str, float]]:
    """The cap where it can be read, since an idle core's own clock is low whatever the heat."""
    capped = {clock.name for r in trace for clock in r.clocks if clock.cap_mhz and clock.processor != "npu"}
    return [
        {
            f"{clock.name} cap" if clock.name in capped else clock.name: value
            for clock in reading.clocks
            if (value := clock.cap_mhz if clock.name in capped else clock.current_mhz)
        }
        for reading in trace
    ]


def _chart(
    title: str,
    seconds: Sequence[float],
    readings: Sequence[Mapping[str, float]],
    stretches: Sequence[Stretch],
    label: str,
) -> Iterator[Chart]:
    values = [value for reading in readings for value in reading.values() if is_number(value)]
    if not values:
        return
    series = {
        name: [(at, reading.get(name)) for at, reading in zip(seconds, readings, strict=True)]
        for name in dict.fromkeys(name for reading in readings for name in reading)
    }
    axes = Axes(Scale(min(seconds), max(seconds)), Scale.around(values, least_share=0.25))
    lines = [axes.line(name, series[name], f"s{index % _STYLES}") for index, name in enumerate(series)]
    bands = list(dict.fromkeys(axes.band(*stretch) for stretch in stretches))
    yield Chart(title, axes.x_ticks(lambda at: f"{at:,.6g} s"), axes.y_ticks(), lines, bands, label)
