"""The support matrix."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm.cli.formats import RunNames, chosen_format, print_text, run_ids
from farm.cli.options import AsJson, listed, open_farm
from farm.model.errors import UserError

if TYPE_CHECKING:
    from farm.report.matrix import Matrix

_FORMATS = ("table", "markdown", "csv", "json")
_AXES = "model, quantization, engine, build, device, soc, kind, run or a parameter."


def matrix(
    runs: RunNames = None,
    rows: Annotated[str, typer.Option(metavar="AXIS", help=_AXES)] = "model",
    columns: Annotated[str, typer.Option(metavar="AXIS", help="Any other axis.")] = "quantization",
    alias: Annotated[list[str] | None, typer.Option(metavar="A=B", help="Show the model A as B.")] = None,
    aliases: Annotated[Path | None, typer.Option(metavar="FILE", help="A YAML file of `A: B` lines.")] = None,
    against: Annotated[
        list[str] | None, typer.Option(metavar="RUN", help="Show what has changed since this run.")
    ] = None,
    form: Annotated[str | None, typer.Option("--format", metavar="|".join(_FORMATS))] = None,
    as_json: AsJson = False,
) -> None:
    """Show what works where, and the causes of what does not."""
    from farm.cli.output import print_json, tell
    from farm.report.exports import csv_table
    from farm.report.matrix import build_matrix, layout
    from farm.report.matrix.models import model_key, read_aliases

    form, farm = chosen_format(form, as_json, _FORMATS), open_farm()
    names = (read_aliases(aliases) if aliases else {}) | dict(map(_alias, alias or ()))
    now, earlier = run_ids(farm, runs or ["last"]), run_ids(farm, listed(against))
    built = build_matrix(
        (result for run in now for result in farm.results(run)),
        rows=rows,
        columns=columns,
        aliases=names,
        against=(result for run in earlier for result in farm.results(run)) if earlier else None,
    )
    present = (
        {model_key(result.model or "") for run in (*now, *earlier) for result in farm.results(run)}
        if alias
        else ()
    )
    for spelling, _ in map(_alias, alias or ()):
        if model_key(spelling) not in present:
            tell(f"warning: --alias {spelling}: these runs have no such model.")
    if form == "json":
        print_json(layout.matrix_json(built, now, earlier))
    elif form == "csv":
        table = layout.changes_table(built) if earlier else layout.grid_table(built, symbols=False)
        print_text([csv_table(table)])
    elif form == "markdown":
        print_text([layout.matrix_markdown(built, earlier)])
    else:
        _print_matrix(built, earlier)


def _alias(text: str) -> tuple[str, str]:
    spelling, _, name = (part.strip() for part in text.partition("="))
    if not (spelling and name):
        raise UserError(f"--alias {text}: write it as --alias SPELLING=NAME.")
    return spelling, name


def _print_matrix(built: "Matrix", against: Sequence[str]) -> None:
    import textwrap

    from farm.cli.output import paint, print_table, say
    from farm.report.matrix import layout
    from farm.report.table import printable
    from farm.report.wording import counted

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
    if against:
        print(paint("heading", f"\n{layout.changes_heading(built, against)}"))
    if built.changes:
        print_table(layout.changes_table(built).without_empty_columns())
