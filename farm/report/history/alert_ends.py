"""The two tasks that an alert stands between, for a bisection to start from."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from farm.model.errors import UserError
from farm.model.evidence import Evidence
from farm.model.ids import show_id
from farm.model.result import Result
from farm.model.verdict import Verdict
from farm.report.history.series import DEFAULT_NIGHTS, comparisons_in, series_of
from farm.report.history.values import Series
from farm.sdk.output import decode
from farm.store import alerts, history, runs
from farm.store.alerts import Alert
from farm.store.database import Database

_SAYS_NOTHING = (Verdict.LOST, Verdict.CANCELLED, Verdict.THROTTLED)
_COMMIT = re.compile(r"(?i)(?:commit|build|version|revision)\b\W.{0,24}?\b(?:b[0-9]+-)?([0-9a-f]{7,40})\b")
_MOST_NAMES = 12


@dataclass(frozen=True)
class AlertEnds:
    name: str
    """The job's."""
    good: str
    bad: str
    metric: str | None
    is_improvement: bool


def alert_ends(database: Database, number: int) -> AlertEnds:
    with database.read() as tx:
        alert = alerts.find(tx, number)
        if alert is None:
            raise UserError(f"there is no alert {number}. `farm alerts` lists their numbers.")
        run = runs.get(tx, alert.raised_by)
        nights = history.nights(tx, limit=DEFAULT_NIGHTS, name=run.name, schedule=run.schedule, up_to=run.id)
    every = series_of(database, nights, comparisons_in(database), unreached=False) if nights else ()
    series = next((each for each in every if alert.series in (each.key, each.cell)), None)
    ends = _ends(alert, series) if series else None
    if series is None or ends is None:
        raise UserError(
            f"alert {number} has no good result to start from. Bisect its job instead, with --good and --bad."
        )
    metric = None if alert.kind in ("verdict", "flaky") else series.metric
    return AlertEnds(run.name, *ends, metric, alert.kind in ("faster", "better"))


def _ends(alert: Alert, series: Series) -> tuple[str, str] | None:
    row, run = series.regression, show_id("run", alert.run_id)
    points = [each for each in series.points if each.verdict not in _SAYS_NOTHING]
    is_paired = alert.run_id == alert.raised_by and alert.kind != "flaky"
    if is_paired and row and row.baseline.tasks and row.candidate.tasks:
        return row.baseline.tasks[0], row.candidate.tasks[0]
    if alert.kind == "flaky":
        at = next((index for index, each in enumerate(points) if each.verdict != points[0].verdict), 0)
    else:
        points = points if alert.kind == "verdict" else [each for each in points if each.value]
        at = next((index for index, each in enumerate(points) if each.run == run), 0)
    return (points[at - 1].task, points[at].task) if at else None


def commit_names(evidence: Evidence, result: Result) -> Iterator[str]:
    """What might name the commit of an attempt's build: a label, the engine's words, then its source."""
    printed = (decode(stream) for step in evidence.steps[:1] for stream in (step.stdout, step.stderr))
    # A run's own `commit` label is in `build_name` only where it can speak for this engine.
    is_version = result.build_name == result.labels.get("version", "")
    labelled = (
        result.labels.get("commit") if is_version and result.group is None else None,
        result.build_name,
    )
    # git would take a short number, such as conda's version, for the start of some commit.
    names = [
        name
        for name in labelled
        if name and (name == result.labels.get("commit") or not re.fullmatch(r"[0-9]{1,6}", name))
    ]
    names += [name for text in printed for name in _COMMIT.findall(text.replace("build_commit", "commit"))]
    source = f"{evidence.inputs.build.origin} {evidence.inputs.build.name}" if evidence.inputs.build else ""
    names += reversed(re.findall(r"\b(?:[0-9a-f]{7,40}|b[0-9]{3,6}|v[0-9]+(?:\.[0-9]+)*)\b", source))
    # conda-forge gives llama.cpp's tag without its b.
    names += [f"b{number}" for number in re.findall(r"llama\.cpp\W{1,2}([0-9]{4,6})\b", source)]
    yield from list(dict.fromkeys(names))[:_MOST_NAMES]
