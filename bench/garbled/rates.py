"""Counts the alarms that the check raises on each kind of text."""

from collections.abc import Iterable
from dataclasses import dataclass

from bench.garbled.samples import Sample, generated, healthy
from farm.checks.garbled import Garbling, diagnose


@dataclass(frozen=True)
class Rate:
    flagged: tuple[tuple[Sample, Garbling], ...]
    passed: tuple[Sample, ...]

    @property
    def total(self) -> int:
        return len(self.flagged) + len(self.passed)

    @property
    def share(self) -> float:
        return len(self.flagged) / self.total

    def distinct(self) -> "Rate":
        """Some damage gives the same answer to every prompt."""
        return Rate(
            flagged=tuple({sample.text: (sample, found) for sample, found in self.flagged}.values()),
            passed=tuple({sample.text: sample for sample in self.passed}.values()),
        )

    def __str__(self) -> str:
        return f"{len(self.flagged)} of {self.total} ({self.share:.1%})"


@dataclass(frozen=True)
class Rates:
    broken: Rate
    healthy: Rate
    fluent: Rate
    """Damaged models' answers that read as language. Finding those is the reference comparison's work."""


def rate(samples: Iterable[Sample]) -> Rate:
    judged = [(one, diagnose(one.text, prompt=one.prompt, cut_short=one.cut_short)) for one in samples]
    return Rate(
        flagged=tuple((sample, garbling) for sample, garbling in judged if garbling),
        passed=tuple(sample for sample, garbling in judged if not garbling),
    )


def measure(part: str = "held-out") -> Rates:
    return Rates(rate(generated(part, "broken")), rate(healthy(part)), rate(generated(part, "fluent")))
