"""Runs and their results as tables, with the findings that explain them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from farm.model.metric import metric_types
from farm.model.result import Result, Run
from farm.model.verdict import Finding
from farm.report import wording
from farm.report.operators.counts import in_words, own_cases
from farm.report.table import Cell, Table, Toned

SIMULATED = "Simulated device: its speeds say nothing about real hardware."

_MOST_TASKS_NAMED = 6
_LONGEST_REMARK = 48


def runs_table(runs: Sequence[Run]) -> Table:
    rows: list[list[Cell]] = [
        [
            run.id,
            run.name,
            wording.when(run.created_at),
            wording.span(run.ended_at - run.created_at) if run.ended_at and not run.imported else "",
            Toned("imported" if run.imported else run.state, run.state),
            Toned(run.outcome.status, run.outcome.status) if run.outcome else "",
            wording.ending(run),
            run.schedule or "",
            run.submitted_by or "",
            _brief(labels_text(run.labels)),
            _brief(run.note or ""),
        ]
        for run in runs
    ]
    return Table(
        ("run", "name", "started", "took", "state", "outcome", "tasks", "schedule", "by", "labels", "note"),
        rows,
    ).without_empty_columns()


def labels_text(labels: Mapping[str, str]) -> str:
    return " ".join(f"{name}={value}" for name, value in labels.items())


def _brief(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST_REMARK else f"{line[: _LONGEST_REMARK - 1]}…"


def results_table(results: Sequence[Result]) -> Table:
    """What all rows have in common is left to `common_ground`."""
    metrics = [each for each in metric_types(result.metrics for result in results) if not each.is_detail]
    shared = _shared_params(results)
    several_engines = len({result.engine for result in results}) > 1
    several_runs = len({result.run for result in results}) > 1
    rows: list[list[Cell]] = [
        [
            result.run if several_runs else "",
            result.task,
            wording.place(result.device, result.slots) + ("*" if result.simulated else ""),
            result.engine if several_engines else "",
            str(result.round or ""),
            result.model or "",
            result.quantization or "",
            _what(result, shared),
            *(wording.measured(result.metrics.get(each.name)) for each in metrics),
            in_words(own_cases(result)),
            verdict_cell(result),
            str(result.attempts) if result.attempts > 1 else "",
        ]
        for result in results
    ]
    columns = ["run", "task", "device", "engine", "round", "model", "quant", "parameters"]
    columns += [*(each.label for each in metrics), "cases", "verdict", "attempts"]
    return Table(columns, rows).without_empty_columns()


def verdict_cell(result: Result) -> Toned:
    state = result.verdict or ("running" if result.state == "leased" else "waiting")
    return Toned(f"{state} (expected)" if result.expected else state, state)


def _shared_params(results: Sequence[Result]) -> set[str]:
    measured = [result.params for result in results if result.measured]
    if len(measured) < 2:
        return set()
    every = [result.params for result in results]
    return {
        name
        for name, value in measured[0].items()
        if all(name in params for params in measured)
        and all(params.get(name, value) == value for params in every)
    }


def _what(result: Result, shared: set[str]) -> str:
    own = wording.parameters({name: value for name, value in result.params.items() if name not in shared})
    return f"{wording.kind_label(result)} {own}".strip()


def common_ground(results: Sequence[Result]) -> Iterator[str]:
    """The lines that complete `results_table`."""
    shared = _shared_params(results)
    first = next((result for result in results if result.measured), None)
    engines = {result.engine for result in results}
    params = (
        wording.parameters({name: value for name, value in first.params.items() if name in shared})
        if first
        else ""
    )
    if common := " ".join(filter(None, [*(engines if len(engines) == 1 else ()), params])):
        yield f"All rows: {common}"
    if any(not metric.valid for result in results for metric in result.metrics.values()):
        yield "[ ] Not to be trusted, and kept out of aggregates."
    if again := next((result for result in results if result.attempts > 1), None):
        task = again.task.partition("+")[0]  # A row may stand for several rounds.
        yield f"Only a task's last attempt counts. `farm show {task}` tells why it was tried again."
    if any(result.simulated for result in results):
        yield f"* {SIMULATED}"


def grouped_findings(results: Sequence[Result]) -> list[tuple[str, Finding]]:
    """Each distinct finding with the tasks that have it. Notes come last."""
    tasks: dict[Finding, list[str]] = defaultdict(list)
    for result in results:
        for finding in result.findings:
            tasks[finding].append(result.task)
    return [(_listed(tasks[finding]), finding) for finding in sorted(tasks, key=lambda f: f.verdict is None)]


def _listed(tasks: Sequence[str]) -> str:
    more = len(tasks) - _MOST_TASKS_NAMED
    return " ".join(tasks[:_MOST_TASKS_NAMED]) + (f" and {more:,} more" if more > 0 else "")
