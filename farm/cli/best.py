"""Choosing what to ship."""

from typing import Annotated

import typer

from farm.cli.options import AsJson, RunNames, chosen_format, open_service
from farm.cli.output import paint, print_results_json, print_table, print_text, say, tell
from farm.report.best import Choice, layout, read_limits
from farm.report.table import printable

_FORMATS = ("table", "markdown", "csv", "json")


def best(
    runs: RunNames = None,
    by: Annotated[
        str | None, typer.Option(metavar="METRIC", help="Default: decode_tps, or output_tps for a server.")
    ] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="LIMIT", help="Such as 'peak_memory_mib<2000'. Repeat it.")
    ] = None,
    form: Annotated[str | None, typer.Option("--format", metavar="|".join(_FORMATS))] = None,
    as_json: AsJson = False,
) -> None:
    """A setting is an engine, a quantization and parameters such as threads.
    Exits 1 if no setting meets the limits.
    """
    form, limits, service = chosen_format(form, as_json, _FORMATS), read_limits(where or ()), open_service()
    ids = service.runs.ids_of(runs or ["last"])
    for run in filter(service.runs.is_bisection, ids):
        tell(f"warning: {run} is a bisection, so its settings are good and bad builds.")
    choice = service.reports.best(ids, by and by.strip(), limits)
    results = choice.results
    if form == "json":
        print_results_json(
            ids[0] if len(ids) == 1 else None, results, {"runs": ids, **layout.as_json(choice)}
        )
    elif form == "markdown":
        print_text([layout.markdown(choice)])
    elif form == "csv":
        print_text([layout.csv(choice)])
        caveats = (line for each in choice.rankings for line in layout.caveats(each, choice))
        for line in dict.fromkeys([*caveats, *choice.left_out]):
            tell(f"warning: {line}")
    else:
        _print_choice(choice)
    if not results:
        raise typer.Exit(1)


def _print_choice(choice: Choice) -> None:
    for index, ranking in enumerate(choice.rankings):
        print("\n" * bool(index) + paint("heading", printable(layout.heading(ranking))))
        print_table(layout.ranking_table(ranking, choice))
        for line in layout.sentences(ranking, choice):
            say(line)
    if choice.left_out:
        say("\n" + "\n".join(choice.left_out))
