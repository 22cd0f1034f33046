"""What the farm is doing, and what waits."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from typing import Annotated

import typer

from farm.cli.options import AsJson, open_service
from farm.cli.output import paint, print_json, print_table, print_versioned, say, tell
from farm.report.queue import groups_table, queue_table
from farm.report.results import runs_table
from farm.report.schedules import schedules_table
from farm.report.table import printable

_TASK_STATES = {"leased": "running", "queued": "queued", "blocked": "behind other tasks"}


def status(as_json: AsJson = False) -> None:
    store, found, problems = open_service().reports.status()
    if as_json:
        print_json(found.as_json() | {"problems": problems})
        raise typer.Exit(1 if problems else 0)
    say(f"store       {store}")
    for role in ("scheduler", "worker"):
        names = [
            each.name + ("" if each.alive else " (silent)") + " (draining)" * each.draining
            for each in found.processes
            if each.role == role
        ]
        if names:
            say(f"{role + 's':<12}{', '.join(names)}")
    say(f"devices     {_counts(Counter(device.state_words for device in found.devices))}")
    say(f"tasks       {_counts({word: found.tasks[state] for state, word in _TASK_STATES.items()})}")
    stuck = groups_table([group for group in found.queue if group.stuck])
    for table in (runs_table(found.runs), stuck, schedules_table(found.schedules)):
        if table.rows:
            say()
            print_table(table)
    if problems:
        say()
    for problem in problems:
        print(f"{paint('failed', 'problem')}: {printable(problem)}")
    raise typer.Exit(1 if problems else 0)


def queue(
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=100_000, help="How many tasks.")] = 50,
    as_json: AsJson = False,
) -> None:
    reports = open_service().reports
    waiting = reports.queue(limit=limit + 1)
    groups = reports.status()[1].queue if waiting else ()
    if as_json:
        print_versioned(
            tasks=[asdict(each) for each in waiting[:limit]], reasons=[asdict(each) for each in groups]
        )
    elif waiting:
        print_table(groups_table(groups))
        say()
        print_table(queue_table(waiting[:limit]))
    if not waiting or len(waiting) > limit:
        tell("More tasks wait: raise --limit." if waiting else "No task is waiting.")


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {state}" for state, count in counts.items() if count) or "none"
