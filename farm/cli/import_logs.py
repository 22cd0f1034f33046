"""Judging output that farm did not make, and judging stored evidence again."""

from dataclasses import asdict
from itertools import chain, islice
from pathlib import Path
from typing import Annotated

import typer

from farm.cli import BAD_INPUT, options
from farm.cli.options import AsJson, FailOn, Inventory, RunName, exit_code, open_service
from farm.cli.output import print_results, print_results_json, say, tell
from farm.importing.labels import Labels
from farm.model.errors import UserError
from farm.report.wording import counted, ending, tally
from farm.scheduler.recheck import VerdictChange
from farm.service import Service

_MOST_ROWS = 1000


def import_(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Each becomes a run of its own.")],
    engine: Annotated[str | None, typer.Option(help="Which engine printed it. Default: detect it.")] = None,
    device: Annotated[str | None, typer.Option(help="The name of the device that it ran on.")] = None,
    soc: Annotated[str | None, typer.Option(help="Its SoC or NPU, such as SM8750 or Ascend910B3.")] = None,
    given: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="The model, quantization, backend or a parameter."),
    ] = None,
    inventory: Inventory = None,
    fail_on: FailOn = None,
    as_json: AsJson = False,
) -> None:
    service, failing = open_service(inventory), options.failing_verdicts(fail_on)
    engine, device, soc = ((text or "").strip() or None for text in (engine, device, soc))
    labels = service.imports.labels(options.assignments(given), engine, device, soc)
    outcomes = [_import_one(service, path, labels) for path in logs]
    runs = list(dict.fromkeys(filter(None, outcomes)))
    results = chain.from_iterable(map(service.runs.results, runs))
    if runs and as_json:
        print_results_json(runs[-1], results, {"runs": runs})
    elif runs:
        print_results(list(islice(results, _MOST_ROWS)))
        if next(results, None):
            tell(f"These are the first {_MOST_ROWS:,} results. `farm results RUN --json` gives them all.")
    raise typer.Exit(BAD_INPUT if None in outcomes else exit_code(map(service.runs.get, runs), failing))


def recheck(run: RunName = "last", fail_on: FailOn = None, as_json: AsJson = False) -> None:
    service, failing = open_service(), options.failing_verdicts(fail_on)
    run = service.runs.id_of(run)
    found = service.imports.recheck(run)
    after = service.runs.get(run)
    if as_json:
        more = {"changes": [asdict(each) for each in found.changes], "outcome": after.as_json()["outcome"]}
        print_results_json(run, service.runs.results(run), more)
    else:
        for change in found.changes:
            say(_describe(change))
    if found.without_evidence:
        tell(f"warning: {counted(found.without_evidence, 'attempt')} had no evidence left to judge.")
    tell(f"run {run}: {counted(len(found.changes), 'task')} changed; {ending(after)}")
    raise typer.Exit(exit_code([after], failing))


def _import_one(service: Service, path: Path, labels: Labels) -> str | None:
    """One bad log does not cost the others."""
    try:
        imported = service.imports.add(path, labels)
    except UserError as error:
        tell(str(error))
        return None
    how = "imported" if imported.is_new else "already imported"
    instead = f", in place of {imported.replaces}, which had other options" if imported.replaces else ""
    tell(f"{path}: {how} as run {imported.run}{instead}: {tally(service.runs.get(imported.run))}")
    return imported.run


def _describe(change: VerdictChange) -> str:
    verdict = (
        f"{change.before} -> {change.after}" if change.before != change.after else f"still {change.after}"
    )
    parts = [*(f"+{code}" for code in change.gained), *(f"-{code}" for code in change.lost)]
    return "  ".join([change.task, verdict, *parts, *(["metrics changed"] if change.figures_changed else [])])
