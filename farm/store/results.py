"""Reading results back, a page at a time, so that a large run takes little memory."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from farm.model.build_names import name_in_source
from farm.model.device import device_class
from farm.model.ids import show_id
from farm.model.outcome import FAILING
from farm.model.provenance import Provenance
from farm.model.result import JudgedTask, Result, unexpected_verdicts
from farm.model.task import TaskSpec
from farm.model.verdict import Judgement, Verdict
from farm.store.columns import Condition
from farm.store.database import Database, Transaction
from farm.store.tables import EXPECTS_FAILURES, NAMES_ITS_BUILD, attempts, runs, tasks

_Names = Mapping[tuple[int, str], str | None]
"""By run and hash."""

_PAGE = 1000
_WITH_LAST_ATTEMPT = tasks.outerjoin(attempts, attempts.c.id == tasks.c.attempt_id)
_RESULT = sa.select(
    *tasks.c["id", "run_id", "spec", "state", "judgement", "attempts", "group_id", "ended_at"],
    *attempts.c["device", "slots", "facts", "build_hash", "model_hash", "inputs_index"],
).select_from(_WITH_LAST_ATTEMPT)


@dataclass(frozen=True)
class ResultFilter:
    """What can be told of a task without reading its documents, which takes far longer."""

    verdicts: Collection[Verdict] = ()
    model: Callable[[str], bool] | None = None
    device: Callable[[str], bool] | None = None
    expecting: bool = False
    """Only those for which the job expects some failure."""


def run_names(tx: Transaction, *, since: float | None = None) -> dict[int, str]:
    """By id, the oldest first."""
    query = sa.select(runs.c.id, runs.c.name).order_by(runs.c.id)
    rows = tx.execute(query if since is None else query.where(runs.c.created_at >= since))
    return {row.id: row.name for row in rows}


def of_run(database: Database, run_id: int, only: ResultFilter | None = None) -> Iterator[Result]:
    """With a transaction for each page, so that a slow reader holds none open."""
    return _pages(database.read, run_id, only)


def in_run(tx: Transaction, run_id: int, only: ResultFilter | None = None) -> Iterator[Result]:
    return _pages(lambda: nullcontext(tx), run_id, only)


def _pages(
    read: Callable[[], AbstractContextManager[Transaction]], run_id: int, only: ResultFilter | None
) -> Iterator[Result]:
    after, wanted, printed = 0, None, None
    while True:
        with read() as tx:
            wanted = wanted or _conditions(tx, run_id, only or ResultFilter())
            query = _RESULT.where(*wanted, tasks.c.id > after)
            rows = tx.execute(query.order_by(tasks.c.id).limit(_PAGE)).all()
            provenance = _provenance(tx, run_id)
            if printed is None and any(map(_lacks_a_name, rows)):
                printed = _printed_names(tx, [run_id])
        yield from (_result(row, provenance, printed or {}) for row in rows)
        if len(rows) < _PAGE:
            return
        after = rows[-1].id


def _conditions(tx: Transaction, run_id: int, only: ResultFilter) -> list[Condition]:
    conditions: list[Condition] = [tasks.c.run_id == run_id]
    if only.verdicts:
        conditions.append(tasks.c.verdict.in_(only.verdicts))
    if only.expecting:
        conditions.append(EXPECTS_FAILURES)
    for column, accepts in ((tasks.c.model, only.model), (attempts.c.device, only.device)):
        if accepts:
            names = tx.execute(sa.select(column).where(column.table.c.run_id == run_id).distinct()).scalars()
            conditions.append(column.in_([name for name in names if name and accepts(name)]))
    return conditions


def count(tx: Transaction, run_id: int, only: ResultFilter) -> int:
    query = sa.select(sa.func.count()).select_from(_WITH_LAST_ATTEMPT if only.device else tasks)
    return tx.execute(query.where(*_conditions(tx, run_id, only))).scalar_one()


def of_tasks(tx: Transaction, task_ids: Collection[int]) -> list[Result]:
    rows = tx.execute(_RESULT.where(tasks.c.id.in_(task_ids)).order_by(tasks.c.id)).all()
    provenances = {run_id: _provenance(tx, run_id) for run_id in {row.run_id for row in rows}}
    nameless = {row.run_id for row in rows if _lacks_a_name(row)}
    printed = _printed_names(tx, nameless) if nameless else {}
    return [_result(row, provenances[row.run_id], printed) for row in rows]


def _lacks_a_name(row: sa.Row[*tuple[Any, ...]]) -> bool:
    return bool(row.build_hash) and not (row.judgement and row.judgement.build_name)


def _printed_names(tx: Transaction, run_ids: Collection[int]) -> _Names:
    """Not every program of a build prints its name, so one attempt speaks for the others of its run."""
    firsts = sa.select(sa.func.min(attempts.c.id)).where(attempts.c.run_id.in_(run_ids), NAMES_ITS_BUILD)
    firsts = firsts.group_by(attempts.c.run_id, attempts.c.build_hash).correlate(None)
    query = sa.select(*attempts.c["run_id", "build_hash", "judgement"]).where(attempts.c.id.in_(firsts))
    return {(run, build): judgement.build_name for run, build, judgement in tx.execute(query) if build}


def _build_name(row: sa.Row[*tuple[Any, ...]], provenance: Provenance, printed: _Names) -> str | None:
    spec: TaskSpec = row.spec
    has_run = row.inputs_index is not None and row.inputs_index < len(spec.inputs)
    origin = build.origin if has_run and (build := spec.inputs[row.inputs_index].build) else ""
    said = (row.judgement and row.judgement.build_name) or printed.get((row.run_id, row.build_hash))
    # A conda build prints the commit of its recipe, which the engine's own repository lacks.
    own = None if origin.startswith("conda:") else said
    return provenance.build_label(spec.engine) or own or name_in_source(origin)


def _provenance(tx: Transaction, run_id: int) -> Provenance:
    return tx.scalar(sa.select(runs.c.provenance).where(runs.c.id == run_id)) or Provenance()


def judged(tx: Transaction, run_id: int, page: int) -> Iterator[list[tuple[JudgedTask, Judgement]]]:
    """Each task as its last attempt was judged, with its stored judgement. Pages keep a model together."""
    by_evidence = (tasks.c.run_id == run_id) & (tasks.c.state == "done") & ~tasks.c.ruled
    ids = (
        tx.execute(sa.select(tasks.c.id).where(by_evidence).order_by(tasks.c.model, tasks.c.id))
        .scalars()
        .all()
    )
    columns = (*tasks.c["id", "spec", "judgement"], *attempts.c["device", "facts", "judgement"])
    query = sa.select(*columns).select_from(_WITH_LAST_ATTEMPT)
    for start in range(0, len(ids), page):
        rows = tx.execute(query.where(tasks.c.id.in_(ids[start : start + page])).order_by(tasks.c.id))
        yield [
            (JudgedTask(key, spec, device_class(name, facts), own), final)
            for key, spec, final, name, facts, own in rows
        ]


def _result(row: sa.Row[*tuple[Any, ...]], provenance: Provenance, printed: _Names) -> Result:
    spec: TaskSpec = row.spec
    judgement: Judgement | None = row.judgement
    unexpected, expects_fallback = judgement.verdict if judgement else None, False
    if judgement and spec.expected_failures:
        left = unexpected_verdicts(judgement, spec.expected_failures)
        unexpected, expects_fallback = next(iter(left), Verdict.OK), Verdict.DEGRADED not in left
    return Result(
        task=show_id("task", row.id),
        run=show_id("run", row.run_id),
        kind=spec.kind,
        measured=spec.measured,
        operators=judgement.operators if judgement else (),
        fallbacks=judgement.fallbacks if judgement else {},
        engine=spec.engine,
        model=spec.model,
        quantization=spec.quantization,
        params=spec.point,
        state=row.state,
        verdict=judgement.verdict if judgement else None,
        attempts=row.attempts,
        metrics=judgement.metrics if judgement else {},
        findings=judgement.findings if judgement else (),
        expected=judgement is not None and unexpected != judgement.verdict and unexpected not in FAILING,
        unexpected=unexpected,
        expects_fallback=expects_fallback,
        checks_version=judgement.version if judgement else None,
        device=row.device,
        slots=row.slots or (),
        facts=row.facts,
        build=row.build_hash,
        model_hash=row.model_hash,
        group=row.group_id if spec.shared_start is None else None,
        round=spec.round,
        ended_at=row.ended_at,
        source=spec.source,
        labels=provenance.labels_of(spec.engine),
        build_name=_build_name(row, provenance, printed),
    )
