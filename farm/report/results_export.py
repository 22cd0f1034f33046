"""Results as CSV for a spreadsheet, and as Markdown for a pull request or a CI job's summary."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from farm.model.energy import power_source
from farm.model.metric import metric_order
from farm.model.result import Result
from farm.model.verdict import ENERGY
from farm.report import wording
from farm.report.builds import BuildLabels
from farm.report.exports import csv_line, markdown_table, markdown_text
from farm.report.operators.counts import STATUSES, own_cases
from farm.report.results import common_ground, grouped_findings, results_table
from farm.report.table import Cell, Table

_FIELDS = ("run", "task", "device", "simulated", "engine", "model", "quantization", "kind", "verdict")
_LAST_FIELDS = ("state", "expected", "attempts", "round", "ended_at", "build", "model_hash", "source")
_FIGURES = ("mean", "stdev", "n", "invalid")


def results_csv(results: Iterable[Result]) -> Iterator[str]:
    """The columns are known only after the last result, so the rows wait on disk."""
    params: dict[str, None] = {}
    labels: dict[str, None] = {}
    metrics: set[str] = set()
    sourced: set[str] = set()
    has_cases = False
    with tempfile.TemporaryFile("w+", encoding="ascii") as waiting:
        for result in results:
            params.update(dict.fromkeys(result.params))
            labels.update(dict.fromkeys(result.labels))
            metrics.update(result.metrics)
            sourced.update(name for name, metric in result.metrics.items() if metric.source)
            has_cases = has_cases or bool(own_cases(result))
            print(json.dumps(_cells(result)), file=waiting)
        figures = [
            f"{name}.{figure}"
            for name in sorted(metrics, key=metric_order)
            for figure in (*_FIGURES, *["source"] * (name in sourced))
        ]
        figures += [f"cases.{status}" for status in STATUSES if has_cases]
        columns = [*_FIELDS, *(f"params.{name}" for name in params), *figures, "findings", *_LAST_FIELDS]
        columns += ["build_name", *(f"labels.{name}" for name in labels)]
        yield csv_line(columns)
        waiting.seek(0)
        for cells in map(json.loads, waiting):
            yield csv_line(_shown(cells.get(column)) for column in columns)


def _cells(result: Result) -> dict[str, object]:
    """A number that cannot be trusted has a column of its own, so that no average takes it in."""
    fields = result.as_json()
    cells: dict[str, object] = {name: fields[name] for name in (*_FIELDS, *_LAST_FIELDS, "build_name")}
    cells |= {f"labels.{name}": value for name, value in result.labels.items()}
    cells |= {f"params.{name}": value for name, value in result.params.items()}
    for name, metric in result.metrics.items():
        trusted = {"mean": metric.mean, "stdev": metric.stdev, "n": metric.n}
        figures = trusted if metric.valid else {"invalid": metric.mean}
        cells |= {f"{name}.{figure}": value for figure, value in figures.items()}
        cells[f"{name}.source"] = metric.source
    if cases := own_cases(result):
        cells |= {f"cases.{status}": cases.get(status, 0) for status in STATUSES}
    return cells | {"findings": " ".join(dict.fromkeys(finding.code for finding in result.findings))}


def _shown(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def power_sources(results: Iterable[Result]) -> list[str]:
    """A sentence for each kind of sensor, with the devices on which it was read."""
    devices: dict[str, dict[str, None]] = defaultdict(dict)
    for result in results:
        if source := power_source(result.metrics.get(ENERGY)):
            devices[source][result.device or "an unknown device"] = None
    return [f"Energy and power on {', '.join(names)} come from {each}." for each, names in devices.items()]


def named_builds(results: Sequence[Result]) -> list[str]:
    """Nothing where no build has a name."""
    if not any(each.build_name for each in results):
        return []
    labels, several_runs = BuildLabels(results), len({each.run for each in results}) > 1
    builds: dict[str, list[str]] = defaultdict(list)
    for result in results:
        if label := labels.of(result):
            builds[result.engine + f" in {result.run}" * several_runs].append(label)
    told = (f"{engine} is {wording.some(each, ', ')}" for engine, each in builds.items())
    return [f"Builds: {'; '.join(told)}.", *labels.ambiguities()]


def results_markdown(results: Sequence[Result]) -> str:
    parts = [markdown_table(results_table(results))]
    lines = (*common_ground(results), *named_builds(results), *power_sources(results))
    parts += [f"{markdown_text(line)}\n" for line in lines]
    findings: list[list[Cell]] = [
        [tasks, finding.verdict or "note", finding.code, finding.message, finding.next_step or ""]
        for tasks, finding in grouped_findings(results)
    ]
    if findings:
        table = Table(("tasks", "verdict", "finding", "message", "next"), findings)
        parts.append(markdown_table(table.without_empty_columns()))
    return "\n".join(parts)
