"""A paired comparison grows by one round at a time, until it is tight enough or its budget ends."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from farm.analysis.budget import as_one_of
from farm.analysis.paired import enough, round_order
from farm.analysis.samples import take_samples
from farm.model.result import Result
from farm.model.verdict import Verdict
from farm.store import results, runs, tasks
from farm.store.database import Transaction
from farm.store.runs import RunRecord
from farm.store.tasks import TaskRecord

_HOPELESS = (Verdict.FAILED, Verdict.WRONG, Verdict.CANCELLED)
_BARREN_ROUNDS = 3


def order_seed(model: str, params: Mapping[str, object]) -> int:
    """The same for every round of one cell, so that the rounds balance each other."""
    return int.from_bytes(repr((model, sorted(params.items()))).encode()) % 1_000_003


def add_round_if_needed(tx: Transaction, group_id: int) -> None:
    members = tasks.in_group(tx, group_id)
    if any(task.state != "done" for task in members):
        return
    run = runs.get(tx, members[0].run_id)
    by_number: dict[int, dict[str, TaskRecord]] = defaultdict(dict)
    for task in members:
        by_number[task.spec.round or 1][task.spec.engine] = task
    rounds = list(by_number.values())
    # Every round keeps all the engines that can still be measured.
    engines = [name for name, task in rounds[-1].items() if not _hopeless(task)]
    is_over = run.cancelled or (run.deadline_at is not None and run.deadline_at < tx.now)
    if is_over or run.baseline not in engines or len(rounds) >= (run.max_rounds or 0):
        return
    so_far = results.of_tasks(tx, [task.id for task in members])
    if _settled(so_far, len(rounds), engines, run, tasks.count_groups(tx, run.id)):
        return
    last, number, first = members[-1], len(rounds) + 1, rounds[0][run.baseline].spec
    order = round_order(engines, number, order_seed(first.model or "", first.params))
    again = [rounds[-1][name] for name in order]
    tasks.append_to_group(tx, last, [(t.pool_id, t.spec.model_copy(update={"round": number})) for t in again])


def _hopeless(task: TaskRecord) -> bool:
    return task.ruled or (task.judgement is not None and task.judgement.verdict in _HOPELESS)


def _settled(
    so_far: Sequence[Result], rounds: int, engines: Sequence[str], run: RunRecord, groups: int
) -> bool:
    of_engine = {engine: [each for each in so_far if each.engine == engine] for engine in engines}
    baseline = of_engine.pop(run.baseline or "")
    cells = [
        samples
        for candidate in of_engine.values()
        for samples in take_samples(baseline, candidate, paired=True)[0]
        if samples.baseline
    ]
    tested = [samples.is_main for samples in cells] * groups
    # Memory is farm's own addition to every benchmark, and must not make a job take longer.
    awaited = [samples for samples in cells if not samples.metric.is_memory]
    if not awaited:
        return len(engines) < 2 or rounds >= _BARREN_ROUNDS
    return all(
        enough(
            list(zip(*samples.scores, strict=True)),
            baseline_first=samples.baseline_first,
            is_main=samples.is_main,
            robust=samples.has_outliers,
            precision=run.precision or 0,
            max_rounds=run.max_rounds or 0,
            comparisons=as_one_of(samples.is_main, tested),
        )
        for samples in awaited
    )
