"""Looking into one task."""

from typing import Annotated

import typer

from farm.cli.options import AsJson, TaskName, open_service
from farm.cli.output import print_text, print_versioned, say, tell
from farm.cli.task_text import print_task
from farm.model.errors import UserError
from farm.report.logs import plain_text


def show(task: TaskName, as_json: AsJson = False) -> None:
    detail = open_service().reports.task(task)
    if as_json:
        attempts = [attempt.as_json() for attempt in detail.attempts]
        print_versioned(result=detail.result.as_json(), attempts=attempts)
    else:
        print_task(detail)


def logs(
    task: TaskName,
    attempt: Annotated[int | None, typer.Option(min=1, help="Its number, from 1. Default: the last.")] = None,
) -> None:
    detail = open_service().reports.task(task)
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


def repro(task: TaskName) -> None:
    print_text([open_service().reports.repro_script(task)])
