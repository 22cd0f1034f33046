"""Showing, filtering and exporting results."""

import sys
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Annotated, Any

import typer

from farm.cli.options import AsJson, RunNames, WithLabels, chosen_format, listed, open_service
from farm.cli.output import print_results, print_results_json, print_table, print_text, tell
from farm.config.plugins import plugin_names
from farm.model.comparison import Comparison
from farm.model.errors import UserError, did_you_mean
from farm.model.result import Result
from farm.report.axes import axis_named
from farm.report.comparison.tables import markdown
from farm.report.exports import csv_table, markdown_table
from farm.report.groups import group_results, groups_figures, groups_table
from farm.report.junit import results_junit
from farm.report.results_export import results_csv, results_markdown
from farm.report.selection import Selection, read_selection
from farm.service import Service

_MOST_ROWS = 100_000
_FORMATS = ("table", "json", "csv", "markdown", "junit")


def _filter(text: str, metavar: str = "PATTERN") -> Any:
    return typer.Option(metavar=metavar, help=text)


def results(
    runs: RunNames = None,
    *,
    every: Annotated[
        bool, typer.Option("--all", help="Of every run, as with any filter and no RUN.")
    ] = False,
    name: Annotated[list[str] | None, _filter("Only runs with this name.")] = None,
    since: Annotated[str | None, _filter("Only runs started since then: 7d, 2025-03-01.", "WHEN")] = None,
    model: Annotated[list[str] | None, _filter("Only this model. * and ? stand for any text.")] = None,
    quantization: Annotated[list[str] | None, _filter("Only this quantization.")] = None,
    engine: Annotated[list[str] | None, _filter("Only this engine, by its name in the job.")] = None,
    device: Annotated[list[str] | None, _filter("Only this device.")] = None,
    kind: Annotated[list[str] | None, _filter("Only this kind of task, such as benchmark.", "KIND")] = None,
    verdict: Annotated[list[str] | None, _filter("Only these verdicts.", "VERDICTS")] = None,
    param: Annotated[list[str] | None, _filter("Only this value of a parameter.", "NAME=VALUE")] = None,
    labels: WithLabels = None,
    group_by: Annotated[list[str] | None, _filter("Aggregate by these fields or parameters.", "AXES")] = None,
    form: Annotated[str | None, typer.Option("--format", metavar="|".join(_FORMATS))] = None,
    as_json: AsJson = False,
) -> None:
    form, service = chosen_format(form, as_json, _FORMATS), open_service()
    fields = {"model": model, "quantization": quantization, "engine": engine, "device": device, "kind": kind}
    params: dict[str, list[str]] = {}
    for parameter, value in map(_parameter, param or ()):
        params.setdefault(parameter, []).append(value)
    is_across_runs = every or name or since or verdict or labels or params or any(fields.values())
    selection = read_selection(
        service.runs.ids_of(runs or ([] if is_across_runs else ["last"])),
        names=name or (),
        since=since,
        verdicts=verdict or (),
        patterns=[*fields.items(), *params.items()],
        labels=labels or (),
    )
    # The store may hold a kind whose plug-in is not installed here.
    for word in listed(kind):
        of_kind = Selection(runs=selection.runs, patterns={"kind": [word]})
        if word.lower() not in plugin_names("kind") and next(service.reports.results(of_kind), None) is None:
            raise UserError(
                f"--kind {word.lower()}: there is no such kind.{did_you_mean(word, plugin_names('kind'))}"
            )
    if axes := list(dict.fromkeys(map(axis_named, listed(group_by)))):
        _print_groups(service, selection, axes, form)
    else:
        _print_selected(service, selection, form)


def _parameter(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (name.strip() and value.strip()):
        raise UserError(f"--param {text}: write it as --param NAME=VALUE.")
    return name, value


def _print_selected(service: Service, selection: Selection, form: str) -> None:
    def comparison(run: str) -> Comparison | None:
        """It is about a whole run, so it does not go with some of its tasks."""
        outcome = None if selection.verdicts or selection.patterns else service.runs.get(run).outcome
        return outcome.comparison if outcome else None

    def comparisons() -> Iterator[tuple[str, Comparison]]:
        return ((run, each) for run in dict.fromkeys(row.run for row in rows) if (each := comparison(run)))

    found = _selected(service, selection)
    if form == "json":
        _print_json(service, selection, found)
    elif form == "csv":
        print_text(results_csv(found))
    elif form == "junit":
        print_text(results_junit(found, comparison))
    elif len(rows := list(islice(found, _MOST_ROWS + 1))) > _MOST_ROWS:
        raise UserError(
            f"a table holds at most {_MOST_ROWS:,} results. Add a filter, --group-by or --format csv."
        )
    elif rows and form == "markdown":
        print_text([results_markdown(rows)])
        for run, each in comparisons():
            print_text([f"\n{run} against its baseline: {markdown(each)}"])
    elif rows:
        print_results(rows)
        sys.stdout.flush()
        for run, each in comparisons():
            tell(f"{run} against its baseline: {each.summary}. See `farm compare {run}`.")


def _print_groups(service: Service, selection: Selection, axes: Sequence[str], form: str) -> None:
    if form == "junit":
        raise UserError("JUnit has a test for each task, and no place for groups. Leave --group-by out.")
    groups = group_results(_selected(service, selection), axes)
    if form == "json":
        found = service.reports.results(selection)
        _print_json(service, selection, found, groups=[each.as_json() for each in groups])
    elif form == "csv":
        print_text([csv_table(groups_figures(groups, axes))])
    elif groups and form == "markdown":
        print_text([markdown_table(groups_table(groups, axes))])
    elif groups:
        print_table(groups_table(groups, axes))


def _selected(service: Service, selection: Selection) -> Iterator[Result]:
    """Reads the first now, so that a refusal comes before anything is printed."""
    found = service.reports.results(selection)
    first = list(islice(found, 1))
    if not first:
        tell("No result matches. `farm runs` lists the runs, and `farm results RUN` what one holds.")
    return chain(first, found)


def _print_json(service: Service, selection: Selection, found: Iterator[Result], **more: object) -> None:
    run = selection.runs[0] if len(selection.runs) == 1 else None
    print_results_json(run, found, {"outcome": run and service.runs.get(run).as_json()["outcome"], **more})
