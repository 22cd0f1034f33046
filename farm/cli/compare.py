"""Comparing runs, builds, engines and devices."""

import contextlib
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from farm.cli.options import AsJson, chosen_format, listed, open_service
from farm.cli.output import print_results, print_table, print_text, print_versioned, say, tell
from farm.model.errors import UserError, did_you_mean
from farm.model.result import Result
from farm.report.comparison import Comparison, tables
from farm.report.comparison.tables import fold_rounds
from farm.report.exports import csv_table

_GATES = ("regression", "unsure", "none")
_FORMATS = ("table", "markdown", "json", "csv")


def compare(
    baseline: Annotated[str, typer.Argument(metavar="A", help="The baseline, or one paired run.")] = "last",
    candidate: Annotated[str | None, typer.Argument(metavar="B", help="The candidate.")] = None,
    run: Annotated[
        list[str] | None,
        typer.Option(metavar="RUNS", help="Where to look for engines, builds, devices and settings."),
    ] = None,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(metavar="WHAT", help="Exit 1 on a `regression`, or when `unsure`: not enough data."),
    ] = None,
    margin: Annotated[str, typer.Option(metavar="PERCENT", help="The change that matters.")] = "5",
    form: Annotated[str | None, typer.Option("--format", metavar="|".join(_FORMATS))] = None,
    as_json: AsJson = False,
) -> None:
    """A side is runs (r12, last, r1,r3 or r1..r5), engine:NAME, build:COMMIT, device:NAME,
    or a setting such as threads=4.
    One run alone is compared with its job's baseline.
    """
    form = chosen_format(form, as_json, _FORMATS)
    gates = [word.lower() for word in listed(fail_on)]
    for gate in gates:
        if gate not in _GATES:
            raise UserError(f"--fail-on {gate}: a comparison has no such end.{did_you_mean(gate, _GATES)}")
    found = open_service().reports.compare(baseline, candidate, ",".join(listed(run)), margin=_share(margin))
    if not found.rows:
        why = "The sides have no task of the same kind, model, quantization and parameters."
        raise UserError("\n".join([f"there is nothing to compare. {why}", *found.warnings]))
    _print(found, form)
    if ("regression" in gates and found.regressions) or ("unsure" in gates and found.is_unsure):
        raise typer.Exit(1)
    if gates and "none" not in gates and found.why_no_pass:
        raise UserError(f"{found.why_no_pass}, so the gate cannot pass.")


def _share(percent: str) -> float:
    with contextlib.suppress(ValueError):
        if 0.5 <= (value := float(percent.strip().removesuffix("%"))) < 100:
            return value / 100
    raise UserError(f"--margin {percent}: give a percentage from 0.5 to below 100, such as 5.")


def _print(comparison: Comparison, form: str) -> None:
    if form == "json":
        print_versioned(**comparison.as_json())
    elif form == "markdown":
        print_text([tables.markdown(comparison)])
    elif form == "csv":
        print_text([csv_table(tables.data_table(comparison))])
    elif comparison.rows:
        print_table(tables.answer_table(comparison))
        for line in tables.notes(comparison):
            say(line)
    if form in ("table", "csv"):
        sys.stdout.flush()
        for warning in comparison.warnings:
            tell(f"warning: {warning}")


def print_paired_run(results: Sequence[Result], comparison: Comparison) -> None:
    folded = fold_rounds(results)
    print_results(folded)
    if len(folded) < len(results):
        say("A task such as t1+5 stands for t1 and 5 more rounds; `farm results` lists each.")
    if comparison.rows:
        say()
    _print(comparison, "table")
