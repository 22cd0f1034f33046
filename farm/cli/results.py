"""Listing runs and their results."""

from collections.abc import Sequence
from typing import Annotated, Any

import typer

from farm.cli.formats import RunNames, chosen_format, run_ids
from farm.cli.options import AsJson, listed, open_farm
from farm.model.errors import UserError, did_you_mean

_FORMATS = ("table", "json", "csv", "markdown", "junit")


def runs(
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=1, max=10_000, help="How many, newest first.")
    ] = 20,
    name: Annotated[str | None, typer.Option(help="Only runs of the job with this name.")] = None,
    as_json: AsJson = False,
) -> None:
    """List runs."""
    from farm.cli.output import print_json, print_table, tell
    from farm.model.result import SCHEMA
    from farm.report.results import runs_table

    found = open_farm().runs(limit=limit, name=name)
    if as_json:
        print_json({"schema": SCHEMA, "runs": [run.as_json() for run in found]})
    elif found:
        print_table(runs_table(found))
    else:
        tell("No runs yet. Start one with `farm submit JOB`.")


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
    kind: Annotated[list[str] | None, _filter("benchmark or correctness.", "KIND")] = None,
    verdict: Annotated[list[str] | None, _filter("Only these verdicts.", "VERDICTS")] = None,
    param: Annotated[list[str] | None, _filter("Only this value of a parameter.", "NAME=VALUE")] = None,
    group_by: Annotated[list[str] | None, _filter("Aggregate by these fields or parameters.", "AXES")] = None,
    form: Annotated[str | None, typer.Option("--format", metavar="|".join(_FORMATS))] = None,
    as_json: AsJson = False,
) -> None:
    """Show, filter, aggregate and export results."""
    from farm.cli.results_text import print_groups, print_selected
    from farm.config.plugins import plugin_names
    from farm.model.verdict import Verdict
    from farm.report.axes import axis_named
    from farm.report.selection import Selection, read_since

    form, farm = chosen_format(form, as_json, _FORMATS), open_farm()
    fields = {"model": model, "quantization": quantization, "engine": engine, "device": device}
    patterns = {axis: _patterns(given) for axis, given in fields.items() if given}
    patterns |= {"kind": _words("--kind", kind, plugin_names("kind"))} if kind else {}
    for parameter, value in map(_parameter, param or ()):
        patterns.setdefault(axis_named(parameter), []).extend(_patterns([value]))
    is_across_runs = every or name or since or verdict or patterns
    selection = Selection(
        runs=run_ids(farm, runs or ([] if is_across_runs else ["last"])),
        names=_patterns(name or ()),
        since=None if since is None else read_since(since),
        verdicts=[Verdict(word) for word in _words("--verdict", verdict, list(Verdict))],
        patterns=patterns,
    )
    if axes := list(dict.fromkeys(map(axis_named, listed(group_by)))):
        print_groups(farm, selection, axes, form)
    else:
        print_selected(farm, selection, form)


def _patterns(given: Sequence[str]) -> list[str]:
    """Commas part several, but a name may hold one too."""
    return [*given, *listed(given)]


def _words(option: str, given: Sequence[str] | None, known: Sequence[str]) -> list[str]:
    words = [word.lower() for word in listed(given)]
    if unknown := next((word for word in words if word not in known), None):
        raise UserError(f"{option} {unknown}: there is no such {option[2:]}.{did_you_mean(unknown, known)}")
    return words


def _parameter(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (name.strip() and value.strip()):
        raise UserError(f"--param {text}: write it as --param NAME=VALUE.")
    return name, value
