"""One way to run a model, with the figures that its tasks give and the reasons to distrust them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from farm.model.metric import SMALLEST_MEMORY_MIB, metric_type
from farm.model.result import Result
from farm.model.values import Param
from farm.model.verdict import KL_DIVERGENCE, TOP_AGREEMENT, Metric, Verdict
from farm.report import wording
from farm.report.cells import between_invocations, mixes_meters

_BROKEN = (Verdict.WRONG, Verdict.FAILED)
_OF_CHECKS = (KL_DIVERGENCE, TOP_AGREEMENT)


@dataclass(frozen=True, eq=False)
class Setting:
    params: Mapping[str, Param]
    """Without those of the workload."""
    invocations: Sequence[Result]
    """Its measured tasks, in all rounds and runs."""
    checks: Sequence[Result]
    """The correctness tasks that speak for it."""

    @cached_property
    def counted(self) -> list[Result]:
        """Degraded invocations are never mixed with others: they count only where there is no other."""
        sound = [each for each in self.invocations if _has_figures(each)]
        return [each for each in sound if not each.is_degraded] or sound

    @property
    def first(self) -> Result:
        return (self.counted or self.invocations)[0]

    @property
    def is_degraded(self) -> bool:
        return any(each.is_degraded for each in self.counted)

    @cached_property
    def _counted_checks(self) -> list[Result]:
        """A check that fell back to the CPU says nothing of the accelerator's output."""
        return [each for each in self.checks if _has_figures(each) and each.is_degraded <= self.is_degraded]

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """Only valid figures: the mean of its invocations, and the worst of its checks."""
        found: dict[str, Metric] = {}
        for name in dict.fromkeys(name for each in self.counted for name in each.metrics):
            if valid := self.measuring(name):
                found[name] = between_invocations([each.metrics[name] for each in valid])
        for name, worst in zip(_OF_CHECKS, (max, min), strict=True):
            figures = [each.metrics[name] for each in self._counted_checks if each.value(name) is not None]
            if figures:
                found.setdefault(name, worst(figures, key=lambda figure: figure.mean or 0))
        return found

    def tasks_for(self, name: str) -> list[Result]:
        """Those that could give the metric. A correctness task's memory is not that of the workload."""
        return [*self.invocations, *(self.checks if name in _OF_CHECKS else ())]

    def measuring(self, name: str) -> list[Result]:
        return [each for each in self.counted if each.value(name) is not None]

    def value(self, name: str) -> float | None:
        """None if it is missing or doubtful."""
        return self.metrics[name].mean if name in self.metrics and not self._doubt(name) else None

    def why_no_value(self, name: str) -> str:
        if doubt := self._doubt(name):
            return f"its {name} is doubtful, as {doubt}"
        if false := [each for each in self.tasks_for(name) if _is_invalid(each, name)]:
            return f"its {name} is not to be trusted, as {_ending(false[0])}"
        if name not in _OF_CHECKS:
            return f"it has no {name}"
        if not self.checks:
            return f"it has no {name}, as no correctness task ran with this setting"
        if not self._counted_checks:
            return f"it has no {name}, as its correctness task {_ending(self.checks[0])}"
        return f"it has no {name}, as {self._counted_checks[0].task} compared no logits with a `reference`"

    def _doubt(self, name: str) -> str | None:
        valid = self.measuring(name)
        if mixes_meters(name, (each.metrics[name] for each in valid)):
            return "it is from several kinds of source"
        if valid and metric_type(name).is_negligible(each.value(name) or 0 for each in valid):
            return f"under {SMALLEST_MEMORY_MIB} MiB it says nothing about an engine"
        return next(filter(None, (each.why_not_comparable(name) for each in valid)), None)

    @cached_property
    def fault(self) -> str | None:
        """Why it cannot be shipped or judged, whatever the limits."""
        if broken := [each for each in self.checks if each.verdict in _BROKEN]:
            return f"its correctness task {_ending(broken[0])}"
        if broken := [each for each in self.invocations if each.verdict in _BROKEN]:
            return _ending(broken[0])
        if not self.counted:
            return _ending(self.invocations[-1])
        if unasked := [each for each in self.counted if each.is_degraded and not each.expects_fallback]:
            return f"{unasked[0].task} is degraded: it ran wholly or partly on the CPU"
        return None

    def caveats(self) -> Iterator[str]:
        if self.is_degraded:
            yield "it ran wholly or partly on the CPU, as its job expects"
        if false := [each for each in self.counted if each.verdict == Verdict.IMPLAUSIBLE]:
            yield f"{_ending(false[0])}, so only its other figures count"
        if unchecked := self._unchecked():
            yield f"its output was checked, but not with {wording.parameters(unchecked)}"
        used = {each.task for each in self.counted}
        left_out = Counter(_state(each) for each in self.invocations if each.task not in used)
        if left_out:
            yield f"invocations left out: {', '.join(f'{n} {state}' for state, n in left_out.items())}"

    def _unchecked(self) -> dict[str, Param]:
        """farm cannot know whether an engine's own parameter changes the output."""
        return {
            name: value
            for name, value in self.params.items()
            if name != "threads"
            and self.checks
            and all(each.params.get(name, value) != value for each in self.checks)
        }

    def as_result(self) -> Result:
        """Its first task, with the figures of all. One that no task has right stays there, as invalid."""
        first = self.first
        mixed = {
            name: metric.model_copy(update={"valid": False, "source": None})
            for name, metric in self.metrics.items()
            if mixes_meters(name, (each.metrics[name] for each in self.measuring(name)))
        }
        return replace(
            first,
            round=first.round if len(self.invocations) == 1 else None,
            metrics={**first.metrics, **self.metrics, **mixed},
            findings=tuple({f.code: f for each in self.counted or [first] for f in each.findings}.values()),
        )


def _has_figures(result: Result) -> bool:
    """An implausible task has a false figure, and its others stand."""
    return result.verdict in (Verdict.OK, Verdict.DEGRADED, Verdict.IMPLAUSIBLE)


def _is_invalid(result: Result, name: str) -> bool:
    return name in result.metrics and not result.metrics[name].valid


def _state(result: Result) -> str:
    return result.verdict or "not yet ended"


def _ending(result: Result) -> str:
    """`t4 is wrong (reference-divergence)`"""
    if result.verdict is None:
        return f"{result.task} has not ended"
    codes = dict.fromkeys(each.code for each in result.findings if each.verdict == result.verdict)
    state = "failed" if result.verdict == Verdict.FAILED else f"is {result.verdict}"
    return f"{result.task} {state}" + (f" ({', '.join(codes)})" if codes else "")
