"""What `farm results` prints."""

import sys
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from farm.api import Farm
from farm.cli.formats import print_text
from farm.cli.output import print_results, print_results_json, print_table, tell
from farm.model.comparison import Comparison
from farm.model.errors import UserError
from farm.model.result import Result
from farm.report.comparison.tables import markdown
from farm.report.exports import csv_table, markdown_table
from farm.report.groups import group_results, groups_figures, groups_table
from farm.report.junit import results_junit
from farm.report.results_markdown import results_markdown
from farm.report.selection import Selection
from farm.report.spreadsheet import results_csv

_MOST_ROWS = 100_000


def print_selected(farm: Farm, selection: Selection, form: str) -> None:
    found = _selected(farm, selection)
    if form == "json":
        _print_json(farm, selection, found)
    elif form == "csv":
        print_text(results_csv(found))
    elif form == "junit":
        print_text(results_junit(found, lambda run: _comparison(farm, selection, run)))
    elif len(rows := list(islice(found, _MOST_ROWS + 1))) > _MOST_ROWS:
        raise UserError(
            f"a table holds at most {_MOST_ROWS:,} results. Add a filter, --group-by or --format csv."
        )
    elif rows and form == "markdown":
        print_text([results_markdown(rows)])
        for run, comparison in _comparisons(farm, selection, rows):
            print_text([f"\n{run} against its baseline: {markdown(comparison)}"])
    elif rows:
        print_results(rows)
        sys.stdout.flush()
        for run, comparison in _comparisons(farm, selection, rows):
            tell(f"{run} against its baseline: {comparison.summary}. See `farm compare {run}`.")


def _comparison(farm: Farm, selection: Selection, run: str) -> Comparison | None:
    """It is about a whole run, so it does not go with some of its tasks."""
    outcome = None if selection.verdicts or selection.patterns else farm.run(run).outcome
    return outcome.comparison if outcome else None


def _comparisons(farm: Farm, selection: Selection, rows: Sequence[Result]) -> list[tuple[str, Comparison]]:
    runs = dict.fromkeys(result.run for result in rows)
    return [(run, found) for run in runs if (found := _comparison(farm, selection, run))]


def print_groups(farm: Farm, selection: Selection, axes: Sequence[str], form: str) -> None:
    if form == "junit":
        raise UserError("JUnit has a test for each task, and no place for groups. Leave --group-by out.")
    groups = group_results(_selected(farm, selection), axes)
    if form == "json":
        _print_json(farm, selection, selection.results(farm.database), groups=[g.as_json() for g in groups])
    elif form == "csv":
        print_text([csv_table(groups_figures(groups, axes))])
    elif groups and form == "markdown":
        print_text([markdown_table(groups_table(groups, axes))])
    elif groups:
        print_table(groups_table(groups, axes))


def _selected(farm: Farm, selection: Selection) -> Iterator[Result]:
    """Reads the first now, so that a refusal comes before anything is printed."""
    found = selection.results(farm.database)
    first = list(islice(found, 1))
    if not first:
        tell("No result matches. `farm runs` lists the runs, and `farm results RUN` what one holds.")
    return chain(first, found)


def _print_json(farm: Farm, selection: Selection, found: Iterator[Result], **more: object) -> None:
    run = selection.runs[0] if len(selection.runs) == 1 else None
    print_results_json(run, found, {"outcome": run and farm.run(run).as_json()["outcome"], **more})
