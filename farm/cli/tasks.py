"""Looking into one task."""

from pathlib import Path
from typing import Annotated

import typer

from farm.checks.setup import uncollected_files
from farm.cli.options import AsJson, TaskName, open_service
from farm.cli.output import print_text, print_versioned, say, tell
from farm.cli.runs import show_run
from farm.cli.task_text import print_task
from farm.model.errors import UserError
from farm.model.evidence import Evidence
from farm.model.ids import is_run_name
from farm.report.logs import plain_text
from farm.report.task import TaskDetail

AttemptNumber = Annotated[int | None, typer.Option(min=1, help="Its number, from 1. Default: the last.")]


def show(
    task: Annotated[
        str,
        typer.Argument(
            metavar="TASK|RUN", help="A task (t345), an attempt (a678), or a run (r12, last, mine)."
        ),
    ],
    as_json: AsJson = False,
) -> None:
    if is_run_name(task):
        show_run(task, as_json)
        return
    if all(map(is_run_name, task.replace("..", ",").split(","))):
        raise UserError(f"`farm show` takes one run. For several, use `farm results {task}`.")
    detail = open_service().reports.task(task)
    if as_json:
        attempts = [attempt.as_json() for attempt in detail.attempts]
        print_versioned(result=detail.result.as_json(), attempts=attempts)
    else:
        print_task(detail)


def logs(task: TaskName, attempt: AttemptNumber = None) -> None:
    _, evidence = _evidence(open_service().reports.task(task), attempt, "log")
    if not evidence.steps:
        tell(f"The engine never started. {evidence.reason}")
    for text in plain_text(evidence):
        say(text.removesuffix("\n"))


def pull(
    task: TaskName,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Default: a folder named as the task."),
    ] = None,
    attempt: AttemptNumber = None,
) -> None:
    """Exits 1 if a file that the job asks for was refused, or is gone."""
    service = open_service()
    detail = service.reports.task(task)
    (attempt_id, evidence), name = _evidence(detail, attempt, "files"), detail.result.task
    if not evidence.task.collect:
        raise UserError(f"{name} collected nothing. List the files under 'collect' in its job.")
    problems = [finding.message for finding in uncollected_files(evidence)]
    fetched = 0
    for file in evidence.collected:
        try:
            target = service.files.save_collected(attempt_id, file, output or Path(name))
        except UserError as error:
            problems.append(str(error))
        else:
            say(str(target))
            fetched += 1
    if not fetched:
        raise UserError("\n".join([f"{name} has no files to fetch. {evidence.reason}".strip(), *problems]))
    for problem in problems:
        tell(f"warning: {problem}")
    raise typer.Exit(fetched < len(evidence.collected) or any(each.refusal for each in evidence.uncollected))


def repro(task: TaskName) -> None:
    print_text([open_service().reports.repro_script(task)])


def _evidence(detail: TaskDetail, number: int | None, wanted: str) -> tuple[str, Evidence]:
    """With its attempt's id."""
    task, chosen = (
        detail.result.task,
        [each for each in detail.attempts if number in (None, each.record.number)],
    )
    if not chosen:
        raise UserError(f"{task} has had {len(detail.attempts)} attempts. See `farm show {task}`.")
    if chosen[-1].evidence is None:
        raise UserError(
            f"{chosen[-1].id} has no {wanted}: it is still running, was lost, or `farm gc` removed it."
        )
    return chosen[-1].id, chosen[-1].evidence
