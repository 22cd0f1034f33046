"""The support matrix."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from farm.cli.options import AsJson, RunNames, chosen_format, listed, open_service
from farm.cli.output import paint, print_json, print_table, print_text, say, tell
from farm.model.errors import UserError
from farm.report.matrix import Matrix, layout
from farm.report.matrix.models import model_key, read_aliases
from farm.report.table import printable
from farm.report.wording import counted

_FORMATS = ("table", "markdown", "csv", "json")
_AXES = "model, quantization, engine, build, device, soc, kind, run or a parameter."


def matrix(
    runs: RunNames = None,
    rows: Annotated[str, typer.Option(metavar="AXIS", help=_AXES)] = "model",
    columns: Annotated[str, typer.Option(metavar="AXIS", help="Any other axis.")] = "quantization",
    value: Annotated[str | None, typer.Option(metavar="METRIC", help="Put its figures in the cells.")] = None,
    alias: Annotated[list[str] | None, typer.Option(metavar="A=B", help="Show the model A as B.")] = None,
    aliases: Annotated[Path | None, typer.Option(metavar="FILE", help="A YAML file of `A: B` lines.")] = None,
    against: Annotated[
        list[str] | None, typer.Option(metavar="RUN", help="Show what has changed since this run.")
    ] = None,
    form: Annotated[str | None, typer.Option("--format", metavar="|".join(_FORMATS))] = None,
    as_json: AsJson = False,
) -> None:
    form, service = chosen_format(form, as_json, _FORMATS), open_service()
    names = (read_aliases(aliases) if aliases else {}) | dict(map(_alias, alias or ()))
    now, earlier = service.runs.ids_of(runs or ["last"]), service.runs.ids_of(listed(against))
    for run in filter(service.runs.is_bisection, (*now, *earlier)):
        tell(f"warning: {run} is a bisection, so its cells mix good and bad builds. See `farm bisect {run}`.")
    built = service.reports.matrix(now, earlier, rows, columns, names, value and value.strip())
    searched = (*now, *earlier) if alias else ()
    present = {model_key(result.model or "") for run in searched for result in service.runs.results(run)}
    for spelling, _ in map(_alias, alias or ()):
        if model_key(spelling) not in present:
            tell(f"warning: --alias {spelling}: these runs have no such model.")
    if form == "json":
        print_json(layout.matrix_json(built, now, earlier))
    elif form == "csv":
        print_text([layout.matrix_csv(built)])
        for line in layout.figure_notes(built):
            tell(line)
    elif form == "markdown":
        print_text([layout.matrix_markdown(built, earlier)])
    else:
        _print_matrix(built, earlier)


def _alias(text: str) -> tuple[str, str]:
    spelling, _, name = (part.strip() for part in text.partition("="))
    if not (spelling and name):
        raise UserError(f"--alias {text}: write it as --alias SPELLING=NAME.")
    return spelling, name


def _print_matrix(built: Matrix, against: Sequence[str]) -> None:
    if built.shows_models:
        print_table(layout.grid_table(built))
    for line in layout.notes(built):
        say("\n" + textwrap.fill(line, 110, break_on_hyphens=False, break_long_words=False))
    for heading, causes in layout.cause_sections(built):
        print(paint("heading", f"\n{heading}"))
        for cause in causes:
            state = paint(cause.state.tone, cause.state.word)
            print(f"{counted(len(cause.cells), 'cell')} {state}  {printable(cause.signature)}")
            say(f"    {layout.cells_named(cause.cells)}. See `farm show {cause.task}`.")
            if cause.next_step:
                say(f"    Next: {cause.next_step}")
    for heading, table in layout.later_sections(built, against):
        print(paint("heading", f"\n{heading}"))
        if table.rows:
            print_table(table)
