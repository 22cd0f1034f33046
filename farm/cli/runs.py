"""Listing runs, showing one, and deleting them."""

import sys
from typing import Annotated

import typer

from farm.cli.options import AsJson, WithLabels, open_service
from farm.cli.output import print_list, print_versioned, say, tell
from farm.model.provenance import CiJob
from farm.model.result import Run
from farm.report import wording
from farm.report.results import labels_text, runs_table


def runs(
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=1, max=10_000, help="How many, newest first.")
    ] = 20,
    name: Annotated[str | None, typer.Option(help="Only runs of the job with this name.")] = None,
    labels: WithLabels = None,
    as_json: AsJson = False,
) -> None:
    found = open_service().runs.newest(limit=limit, name=name, labels=labels or ())
    empty = "No run matches." if name or labels else "No runs yet. Start one with `farm submit JOB`."
    print_list("runs", found, runs_table, as_json, empty)


def delete(
    names: Annotated[list[str], typer.Argument(metavar="RUN...", help="Runs' ids, such as r12 or r1..r5.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask, even on a terminal.")] = False,
) -> None:
    service = open_service()
    ids = service.runs.ids_of(names)
    if not yes and sys.stdin.isatty():
        typer.confirm(f"Delete {', '.join(ids)} for good, with all results and logs?", abort=True, err=True)
    service.runs.delete(ids)
    tell(f"Deleted {', '.join(ids)}.")


def show_run(name: str, as_json: bool) -> None:
    served = open_service().runs
    run = served.get(name)
    text, link = served.job_text(run.id), served.link(run.id)
    if as_json:
        print_versioned(**run.as_json(), url=link, job_text=text)
        return
    say(f"{run.id}: {run.name}")
    facts = {name: value for name, value in (_facts(run) | {"page": link}).items() if value}
    width = max(map(len, facts)) + 2
    for label, value in facts.items():
        say(f"  {label:{width}}" + value.replace("\n", "\n  " + " " * width))
    if text:
        say("\n" + "\n".join(text.splitlines()))
    tell(f"`farm results {run.id}` shows its tasks.")


def _facts(run: Run) -> dict[str, str | None]:
    known, ci = run.provenance, run.provenance.ci or CiJob()
    took = wording.span(run.ended_at - run.created_at) if run.ended_at and not run.imported else None
    return {
        "state": ("imported" if run.imported else run.state)
        + (f", {run.outcome.status}" if run.outcome else ""),
        "tasks": wording.ending(run),
        "started": wording.when(run.created_at),
        "took": took,
        "by": known.submitted_by and known.submitted_by + " (a token)" * known.by_token,
        "schedule": run.schedule,
        "rerun of": known.rerun_of,
        "note": known.note,
        "labels": labels_text(known.labels),
        **{f"labels of {engine}": labels_text(labels) for engine, labels in known.engine_labels.items()},
        "CI commit": ci.commit,
        "CI job": ci.url,
        "variables": "\n".join(f"{name}={value}" for name, value in known.variables.items()),
        "job": run.job,
    }
