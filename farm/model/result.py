"""Runs and results, as `farm.api` and the JSON output give them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from farm.model.device import DeviceFacts
from farm.model.metric import MetricType, metric_type
from farm.model.operators import OperatorTally
from farm.model.outcome import FAILING, Outcome
from farm.model.provenance import Provenance
from farm.model.task import TaskSpec
from farm.model.values import Param
from farm.model.verdict import PEAK_MEMORY, Finding, Judgement, Metric, Verdict

SCHEMA = 1
_CHECKS_OF_ONE_PROCESS = 1
"""Checks of this version knew no other peak memory, and made no note of it."""

_GRAVEST_FIRST = tuple(Verdict)

TaskState = Literal["blocked", "queued", "leased", "done"]
RunState = Literal["running", "interrupted", "done", "cancelled"]


def timestamp(at: float | None) -> str | None:
    return None if at is None else datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")


@dataclass(frozen=True)
class Run:
    id: str
    name: str
    job: str
    state: RunState
    created_at: float
    ended_at: float | None
    tasks: int
    verdicts: Mapping[Verdict, int]
    priority: int = 0
    schedule: str | None = None
    baseline: str | None = None
    imported: bool = False
    outcome: Outcome | None = None
    """None until it has ended."""
    provenance: Provenance = field(default_factory=Provenance)

    @property
    def labels(self) -> Mapping[str, str]:
        return self.provenance.labels

    @property
    def note(self) -> str | None:
        return self.provenance.note

    @property
    def submitted_by(self) -> str | None:
        return self.provenance.submitted_by

    @property
    def finished(self) -> int:
        return sum(self.verdicts.values())

    def as_json(self) -> dict[str, Any]:
        return {
            "run": self.id,
            "name": self.name,
            "job": self.job,
            "state": self.state,
            "created_at": timestamp(self.created_at),
            "ended_at": timestamp(self.ended_at),
            "tasks": self.tasks,
            "verdicts": {str(verdict): count for verdict, count in self.verdicts.items()},
            "priority": self.priority,
            "schedule": self.schedule,
            "baseline": self.baseline,
            "imported": self.imported,
            "outcome": self.outcome and self.outcome.as_json(),
            **self.provenance.as_json(),
        }


@dataclass(frozen=True)
class Result:
    """A task's result: that of its last attempt. `verdict` is None until the task has ended."""

    task: str
    run: str
    kind: str
    engine: str
    model: str | None
    quantization: str | None
    params: Mapping[str, Param]
    state: TaskState = "done"
    verdict: Verdict | None = None
    attempts: int = 0
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    findings: Sequence[Finding] = ()
    expected: bool = False
    """Its job's `expect` covers its verdict, and every other finding that would fail it."""
    device: str | None = None
    slots: Sequence[str] = ()
    facts: DeviceFacts | None = None
    build: str | None = None
    model_hash: str | None = None
    group: int | None = None
    round: int | None = None
    ended_at: float | None = None
    source: str | None = None
    """`FILE:LINE`, if it was imported."""
    unexpected: Verdict | None = None
    """What its findings call for, apart from those that its job expects."""
    expects_fallback: bool = False
    """Its job's `expect` covers every finding that makes it degraded."""
    checks_version: int | None = None
    measured: bool = True
    """It is run for its metrics, as a benchmark is. Otherwise only its verdict is compared."""
    operators: Sequence[OperatorTally] = ()
    """Of an `operators` task, or of the tests that triage ran."""
    fallbacks: Mapping[str, int] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    """Its run's and its engine's."""
    build_name: str | None = None
    """The build's commit or version, where a label, the engine or the build's source tells."""

    @property
    def simulated(self) -> bool:
        return bool(self.facts and self.facts.simulated)

    @property
    def is_degraded(self) -> bool:
        """Also where a false number beside it gave the task a graver verdict."""
        return Verdict.DEGRADED in (self.verdict, *(finding.verdict for finding in self.findings))

    @property
    def counts_as(self) -> Verdict | None:
        """The verdict that it would have without the findings that its job expects."""
        return self.unexpected or (Verdict.OK if self.expected else self.verdict)

    def fails(self, failing: Collection[Verdict] = FAILING) -> bool:
        """Whether it should fail a build: it has not ended, or has one of these verdicts unexpectedly."""
        return self.counts_as is None or self.counts_as in failing

    def value(self, metric: str) -> float | None:
        """The metric's mean, if it can be trusted. That of a `degraded` result must be kept apart."""
        found = self.metrics.get(metric)
        return found.mean if found and found.valid else None

    def why_not_comparable(self, metric: str) -> str | None:
        """A sampled figure may be true as far as it goes, and still mislead beside another."""
        if self.value(metric) is None:
            return None
        notes = {finding.code for finding in self.findings if metric in finding.metrics}
        is_old_peak = metric == PEAK_MEMORY and self.checks_version == _CHECKS_OF_ONE_PROCESS
        if is_old_peak or "memory-one-process" in notes:
            return "it was measured for one process, and not for the whole process tree"
        return "it had not settled in every invocation" if "memory-undersampled" in notes else None

    def as_json(self) -> dict[str, Any]:
        return {
            "task": self.task,
            "run": self.run,
            "device": self.device,
            "simulated": self.simulated,
            "engine": self.engine,
            "build": self.build,
            "model": self.model,
            "quantization": self.quantization,
            "kind": self.kind,
            "params": dict(self.params),
            "verdict": self.verdict,
            "attempts": self.attempts,
            "metrics": {name: _metric_json(name, metric) for name, metric in self.metrics.items()},
            "findings": [finding.model_dump(mode="json", exclude={"retry"}) for finding in self.findings],
            "state": self.state,
            "expected": self.expected,
            "round": self.round,
            "slots": list(self.slots),
            "model_hash": self.model_hash,
            "source": self.source,
            "device_facts": self.facts and self.facts.model_dump(mode="json", exclude={"folder", "slots"}),
            "ended_at": timestamp(self.ended_at),
            "labels": dict(self.labels),
            "build_name": self.build_name,
            **({"operators": [each.model_dump() for each in self.operators]} if self.operators else {}),
            **({"fallbacks": dict(self.fallbacks)} if self.fallbacks else {}),
        }


def was_added(metric: MetricType, results: Sequence[Result]) -> bool:
    """By farm, and not by a job that has a metric of its own under such a name."""
    sources = (each.metrics[metric.name].source for each in results if metric.name in each.metrics)
    return metric.is_memory or (metric.is_addition and all(sources))


def unexpected_verdicts(judgement: Judgement, expect: Collection[str]) -> list[Verdict]:
    """Those of the findings of which `expect` lists neither code nor verdict, the gravest first."""
    causes = [(each.code, each.verdict) for each in judgement.findings if each.verdict]
    left = {
        verdict
        for code, verdict in causes or [("", judgement.verdict)]
        if code not in expect and verdict not in expect
    }
    return [verdict for verdict in _GRAVEST_FIRST if verdict in left]


def _metric_json(name: str, metric: Metric) -> dict[str, Any]:
    known = metric_type(name, metric.unit, metric.better)
    return metric.model_dump(mode="json") | {"unit": known.unit, "better": known.better}


@dataclass(frozen=True)
class JudgedTask:
    key: int
    task: TaskSpec
    device: object
    """Equal for devices that are interchangeable."""
    judgement: Judgement
