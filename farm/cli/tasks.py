"""Looking into one task."""

from typing import TYPE_CHECKING, Annotated

import typer

from farm.cli.options import AsJson, TaskName, open_farm
from farm.model.errors import UserError

if TYPE_CHECKING:
    from farm.report.task import TaskDetail


def read_task(name: str) -> "TaskDetail":
    from farm.report.task import task_detail

    with open_farm().database.read() as tx:
        return task_detail(tx, name)


def show(task: TaskName, as_json: AsJson = False) -> None:
    """Show a task: its attempts, commands, findings and sensor trace."""
    from farm.cli.output import print_json
    from farm.cli.task_text import print_task
    from farm.model.result import SCHEMA

    detail = read_task(task)
    if as_json:
        attempts = [attempt.as_json() for attempt in detail.attempts]
        print_json({"schema": SCHEMA, "result": detail.result.as_json(), "attempts": attempts})
    else:
        print_task(detail)


def logs(
    task: TaskName,
    attempt: Annotated[int | None, typer.Option(min=1, help="Its number, from 1. Default: the last.")] = None,
) -> None:
    """Print what a task's engine and device logged."""
    from farm.cli.output import say, tell
    from farm.report.logs import plain_text

    detail = read_task(task)
    chosen = [each for each in detail.attempts if attempt in (None, each.record.number)]
    if not chosen:
        raise UserError(
            f"{detail.result.task} has had {len(detail.attempts)} attempts. See `farm show {task}`."
        )
    if chosen[-1].evidence is None:
        raise UserError(
            f"{chosen[-1].id} has no log: it is still running, was lost, or `farm gc` removed it."
        )
    if not chosen[-1].evidence.steps:
        tell(f"The engine never started. {chosen[-1].evidence.reason}")
    for text in plain_text(chosen[-1].evidence):
        say(text.removesuffix("\n"))
