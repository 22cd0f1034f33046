"""How an ended run went, all told: its verdicts and its comparison. See `farm.report.outcome`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from farm.model.comparison import Comparison
from farm.model.verdict import Verdict

FAILING = frozenset(Verdict) - {Verdict.OK, Verdict.DEGRADED}
ENGINES_FAULT = frozenset({Verdict.FAILED, Verdict.WRONG, Verdict.IMPLAUSIBLE})

Status = Literal["failed", "regression", "incomplete", "degraded", "unsure", "ok"]


@dataclass(frozen=True)
class Outcome:
    verdicts: Mapping[Verdict, int]
    """The tasks, by what they count as. One whose findings the job all expects counts as `ok`."""
    comparison: Comparison | None = None
    """Against the job's baseline, if it has one."""
    has_worse_step: bool = False
    """It is a bisection, and found where the builds get worse."""

    @property
    def status(self) -> Status:
        rows = self.comparison.rows if self.comparison else ()
        applies: dict[Status, bool] = {
            "failed": self.fails(ENGINES_FAULT) and not self.has_worse_step,
            "regression": self.has_worse_step or any(row.is_regression for row in rows),
            "incomplete": self.fails(),
            "degraded": Verdict.DEGRADED in self.verdicts,
            "unsure": self.comparison is not None and self.comparison.is_unsure,
        }
        return next((status for status, holds in applies.items() if holds), "ok")

    def fails(self, failing: Collection[Verdict] = FAILING) -> bool:
        """Whether `farm submit` exits 1. That goes by verdicts alone, so a slower run does not."""
        return any(verdict in failing for verdict in self.verdicts)

    def as_json(self) -> dict[str, Any]:
        comparison = self.comparison
        return {
            "status": self.status,
            "fails": self.fails(),
            "unexpected": {str(each): n for each, n in self.verdicts.items() if each != Verdict.OK},
            "regressions": len(comparison.regressions) if comparison else 0,
            "comparison": comparison and dict(comparison.counts),
        }
