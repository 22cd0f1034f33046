"""Judging output that farm did not make, and judging stored evidence again."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from farm.cli import BAD_INPUT, options
from farm.cli.options import AsJson, FailOn, Inventory, RunName, open_farm
from farm.model.errors import UserError

if TYPE_CHECKING:
    from farm.api import Farm
    from farm.importing.labels import Labels
    from farm.model.result import Result
    from farm.scheduler.recheck import VerdictChange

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
    """Judge and store logs that were made by hand."""
    from farm.cli.output import tell
    from farm.importing.labels import read_labels
    from farm.importing.named_device import facts_of

    farm, failing = open_farm(inventory), options.failing_verdicts(fail_on)
    engine, device, soc = ((text or "").strip() or None for text in (engine, device, soc))
    facts = facts_of(
        farm.database, farm.settings.inventory, device=device, soc=soc, warn=lambda t: tell(f"warning: {t}")
    )
    labels = read_labels(
        options.assignments(given), engine=engine and engine.lower(), device=device, facts=facts
    )
    outcomes = [_import_one(farm, path, labels) for path in logs]
    runs = list(dict.fromkeys(filter(None, outcomes)))
    if runs and as_json:
        _print_json(farm, runs, {"runs": runs})
    elif runs:
        _print_table(farm, runs)
    raise typer.Exit(BAD_INPUT if None in outcomes else options.exit_code(map(farm.run, runs), failing))


def recheck(run: RunName = "last", fail_on: FailOn = None, as_json: AsJson = False) -> None:
    """Judge a run's stored evidence again, and show what changed."""
    from dataclasses import asdict

    from farm.cli.output import say, tell
    from farm.model.ids import read_id
    from farm.report.wording import counted, ending
    from farm.scheduler.recheck import recheck_run

    farm, failing = open_farm(), options.failing_verdicts(fail_on)
    run = farm.run_id(run)
    found = recheck_run(farm.database, read_id("run", run))
    after = farm.run(run)
    if as_json:
        changes = [asdict(change) for change in found.changes]
        _print_json(farm, [run], {"changes": changes, "outcome": after.as_json()["outcome"]})
    else:
        for change in found.changes:
            say(_describe(change))
    if found.without_evidence:
        tell(f"warning: {counted(found.without_evidence, 'attempt')} had no evidence left to judge.")
    tell(f"run {run}: {counted(len(found.changes), 'task')} changed; {ending(after)}")
    raise typer.Exit(options.exit_code([after], failing))


def _import_one(farm: "Farm", path: Path, labels: "Labels") -> str | None:
    """One bad log does not cost the others."""
    from farm.cli.output import tell
    from farm.importing.saving import import_log
    from farm.report.wording import tally

    try:
        imported = import_log(farm.database, path, labels, tell)
    except UserError as error:
        tell(str(error))
        return None
    how = "imported" if imported.is_new else "already imported"
    instead = f", in place of {imported.replaces}, which had other options" if imported.replaces else ""
    tell(f"{path}: {how} as run {imported.run}{instead}: {tally(farm.run(imported.run))}")
    return imported.run


def _results(farm: "Farm", runs: Sequence[str]) -> Iterator["Result"]:
    return chain.from_iterable(map(farm.results, runs))


def _print_json(farm: "Farm", runs: Sequence[str], more: dict[str, Any]) -> None:
    from farm.cli.output import print_results_json

    print_results_json(runs[-1], _results(farm, runs), more)


def _print_table(farm: "Farm", runs: Sequence[str]) -> None:
    from farm.cli.output import print_results, tell

    results = _results(farm, runs)
    print_results(list(islice(results, _MOST_ROWS)))
    if next(results, None):
        tell(f"These are the first {_MOST_ROWS:,} results. `farm results RUN --json` gives them all.")


def _describe(change: "VerdictChange") -> str:
    verdict = (
        f"{change.before} -> {change.after}" if change.before != change.after else f"still {change.after}"
    )
    parts = [*(f"+{code}" for code in change.gained), *(f"-{code}" for code in change.lost)]
    return "  ".join([change.task, verdict, *parts, *(["metrics changed"] if change.figures_changed else [])])
