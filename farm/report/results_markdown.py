"""Results as Markdown, for a pull request or a CI job's summary."""

from collections.abc import Sequence

from farm.model.result import Result
from farm.report.exports import markdown_table, markdown_text
from farm.report.results import common_ground, grouped_findings, results_table
from farm.report.table import Cell, Table


def results_markdown(results: Sequence[Result]) -> str:
    parts = [markdown_table(results_table(results))]
    parts += [f"{markdown_text(line)}\n" for line in common_ground(results)]
    findings: list[list[Cell]] = [
        [tasks, finding.verdict or "note", finding.code, finding.message, finding.next_step or ""]
        for tasks, finding in grouped_findings(results)
    ]
    if findings:
        table = Table(("tasks", "verdict", "finding", "message", "next"), findings)
        parts.append(markdown_table(table.without_empty_columns()))
    return "\n".join(parts)
