"""How figures, times and tasks are written, wherever they are shown."""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime

from farm.model.device import WHOLE_DEVICE
from farm.model.metric import metric_types
from farm.model.result import Result, Run
from farm.model.task import TaskSpec
from farm.model.values import Param
from farm.model.verdict import Metric

_SHORT_PARAMS = {"prompt_tokens": "prompt", "decode_tokens": "decode"}
_MOST_NAMED = 4
_TINY = 1e-7
"""Below this, a number is written with an exponent."""
_SOURCES = {"engine": "as the engine tells it", "client": "measured by farm's client"}


def number(value: float) -> str:
    if _TINY <= abs(value) < 1e-4:
        return f"{value:.{_decimals(value)}f}".rstrip("0")
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.1f}" if abs(value) >= 10 else f"{value:z.3g}"


def _decimals(value: float) -> int:
    """Those that give a number below 1 three digits."""
    return 2 - math.floor(math.log10(max(abs(value), _TINY)))


def signed(amount: float, *, relative: bool = True) -> str:
    """`-11.9%`, or `+2.5`. What rounds to nothing gets no minus."""
    return f"{amount:+z.1%}" if relative else "+" * (round(amount, 9) >= 0) + number(round(amount, 9) + 0.0)


def labelled(metrics: Mapping[str, Metric]) -> list[tuple[str, Metric]]:
    """One task's metrics, each with its label, in the order of every table."""
    return [(each.label, metrics[each.name]) for each in metric_types([metrics])]


def measured(metric: Metric | None) -> str:
    """A figure that cannot be trusted stands in brackets."""
    if metric is None:
        return ""
    mean = metric.mean or 0
    decimals = 1 if mean >= 10 else _decimals(mean) if 0 < abs(mean) < 1 else 2
    spread = "" if metric.stdev is None else f" ± {metric.stdev:.{decimals}f}"
    text = "no number" if metric.mean is None else number(metric.mean) + spread
    return text if metric.valid else f"[{text}]"


def source(metric: Metric) -> str:
    """`derived from prefill_tps`, or `measured by battery`. Empty where a metric has only one source."""
    if metric.source == "derived":
        return "derived" + (f" from {', '.join(metric.follows_from)}" if metric.follows_from else "")
    return _SOURCES.get(metric.source, f"measured by {metric.source}") if metric.source else ""


def param_value(value: Param) -> str:
    return (
        str(value).lower()
        if isinstance(value, bool)
        else f"{value:zg}"
        if isinstance(value, float)
        else str(value)
    )


def parameters(params: Mapping[str, Param]) -> str:
    return " ".join(f"{_SHORT_PARAMS.get(name, name)}={param_value(value)}" for name, value in params.items())


def kind_label(task: Result | TaskSpec) -> str:
    """The usual kind goes without saying."""
    return "" if task.kind == "benchmark" else task.kind


def subject(task: Result | TaskSpec) -> str:
    """`smollm2 q4_0 prompt=128 decode=32`"""
    point = task.params if isinstance(task, Result) else task.point
    return " ".join(filter(None, (task.model, task.quantization, kind_label(task), parameters(point))))


def place(device: str | None, slots: Sequence[str]) -> str:
    """`phone-a`, or `atlas-1/npu0+npu1`."""
    named = [slot for slot in slots if slot != WHOLE_DEVICE]
    return (device or "") + ("/" + "+".join(named) if named else "")


def when(at: float | None) -> str:
    return "" if at is None else datetime.fromtimestamp(at, UTC).astimezone().strftime("%Y-%m-%d %H:%M")


def span(seconds: float) -> str:
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:z.1f} s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(texts: Iterable[str], separator: str) -> str:
    """Each once, and only the first few."""
    distinct = list(dict.fromkeys(texts))
    more = len(distinct) - _MOST_NAMED
    return separator.join(distinct[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def tally(run: Run) -> str:
    """`3 ok, 1 throttled, 2 to go`"""
    parts = [f"{count:,} {verdict}" for verdict, count in reversed(list(run.verdicts.items()))]
    return ", ".join(parts + ([f"{run.tasks - run.finished:,} to go"] if run.finished < run.tasks else []))


def ending(run: Run, took: str = "") -> str:
    """`24 ok in 3 min; against main: 1 slower, 3 no change`"""
    comparison = run.outcome and run.outcome.comparison
    against = f"; against {run.baseline}: {comparison.summary}" if comparison else ""
    return tally(run) + (took and f" in {took}") + against


def reservation(by: str, until: float | None, reason: str | None) -> str:
    return f"by {by} until {when(until)}" + (f": {reason}" if reason else "")
