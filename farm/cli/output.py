"""Data goes to stdout, and all else to stderr."""

import json
import os
import sys
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import typer

from farm.model.result import SCHEMA, Result
from farm.model.verdict import Finding
from farm.report.results import common_ground, grouped_findings, results_table
from farm.report.table import Table, printable, text_lines

COLOURS = {
    **dict.fromkeys(("ok", "online", "idle", "faster", "better", "mended"), "green"),
    **dict.fromkeys(("degraded", "throttled", "implausible", "interrupted", "reserved"), "yellow"),
    **dict.fromkeys(("failed", "wrong", "lost", "offline", "quarantined"), "red"),
    **dict.fromkeys(("slower", "worse", "regression"), "red"),
    **dict.fromkeys(("incomplete", "not measured"), "yellow"),
    **dict.fromkeys(("running", "staging", "cooling", "triage", "collecting"), "cyan"),
}


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def say(line: str = "") -> None:
    print(printable(line))


def paint(tone: str, text: str) -> str:
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        return text
    return typer.style(text, fg=COLOURS.get(tone), bold=tone == "heading")


def print_table(table: Table, indent: str = "") -> None:
    for line in text_lines(table, paint):
        print(indent + line)


def print_text(pieces: Iterable[str]) -> None:
    """Exports are files, and UTF-8 whatever the terminal's encoding."""
    sys.stdout.flush()
    sys.stdout.buffer.writelines(piece.encode(errors="backslashreplace") for piece in pieces)
    sys.stdout.flush()


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_versioned(**fields: Any) -> None:
    print_json({"schema": SCHEMA, **fields})


def print_list(
    key: str, found: Sequence[Any], table: Callable[[Any], Table], as_json: bool, empty: str
) -> None:
    """As JSON under `key`, or as a table. A person is told `empty` in place of a table with no rows."""
    if as_json:
        print_versioned(**{key: [each.as_json() for each in found]})
    elif found:
        print_table(table(found))
    else:
        tell(empty)


def print_results_json(
    run: str | None, results: Iterable[Result], more: Mapping[str, Any] | None = None
) -> None:
    """A result at a time, one to a line, so that a large run needs no more memory than a small one."""
    print(json.dumps({"schema": SCHEMA, "run": run, **(more or {})})[:-1] + ', "results": [', end="")
    for index, result in enumerate(results):
        print("," * bool(index) + "\n  " + json.dumps(result.as_json(), allow_nan=False), end="")
    print("\n]}")


def print_results(results: Sequence[Result]) -> None:
    print_table(results_table(results))
    for line in common_ground(results):
        say(line)
    findings = grouped_findings(results)
    if findings:
        say()
    advised = set()
    for tasks, finding in findings:
        print_finding(finding, f"{tasks} ", with_next_step=finding.next_step not in advised)
        advised.add(finding.next_step)


def print_finding(finding: Finding, prefix: str = "", *, with_next_step: bool = True) -> None:
    tone = finding.verdict or "note"
    first, _, rest = printable(finding.message).partition("\n")
    code = "" if finding.code == tone else f" {finding.code}"
    print(f"{prefix}{paint(tone, tone)}{code}: {first}")
    for text in (rest, f"Next: {finding.next_step}" if finding.next_step and with_next_step else ""):
        if text:
            say(textwrap.indent(text, "    "))
