"""Options and arguments that several commands share."""

from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from farm.cli.output import tell
from farm.config.settings import load_settings
from farm.model.errors import UserError, did_you_mean
from farm.model.outcome import FAILING
from farm.model.result import Run
from farm.model.verdict import Verdict
from farm.service import Service

Inventory = Annotated[Path | None, typer.Option(help="The inventory file. Default: ./inventory.yaml")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
RunName = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, such as r12, or `last` or `mine`.")]
RunNames = Annotated[
    list[str] | None,
    typer.Argument(metavar="[RUN]...", help="Runs' ids, such as r12 or r1..r5. Default: the last."),
]
DeviceName = Annotated[str, typer.Argument(metavar="DEVICE", help="A device's name.")]
TaskName = Annotated[str, typer.Argument(metavar="TASK", help="A task's id (t345) or an attempt's (a678).")]
JobPath = Annotated[Path, typer.Argument(metavar="JOB", help="The job file.")]
Variables = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Set a variable of the job file.")
]
NewLabels = Annotated[
    list[str] | None,
    typer.Option("--label", metavar="NAME=VALUE", help="Label the run, as in commit=abc123."),
]
Note = Annotated[str | None, typer.Option(metavar="TEXT", help="Kept with the run.")]
WithLabels = Annotated[
    list[str] | None, typer.Option("--label", metavar="NAME=VALUE", help="Only what has this label.")
]
FailOn = Annotated[
    list[str] | None,
    typer.Option(
        metavar="VERDICTS", help="The verdicts that exit 1, or `none`. Default: all but ok and degraded."
    ),
]


def open_service(
    inventory: Path | None = None, notify: Callable[[str], None] = tell, *, on_store: bool = False
) -> Service:
    return Service(load_settings(inventory=inventory, on_store=on_store), notify)


def chosen_format(given: str | None, as_json: bool, known: Sequence[str]) -> str:
    form = given.strip().lower() if given is not None else "json" if as_json else known[0]
    if form not in known:
        raise UserError(f"--format {given}: there is no such format.{did_you_mean(form, known)}")
    if as_json and form != "json":
        raise UserError(f"--json and --format {given} contradict each other. Give one of them.")
    return form


def exit_code(runs: Iterable[Run], failing: Collection[Verdict]) -> int:
    """A run has no outcome while it goes on, as when it has just been resumed."""
    return int(any(run.outcome is None or run.outcome.fails(failing) for run in runs))


def assignments(given: Sequence[str] | None, option: str = "--set") -> dict[str, str]:
    pairs = [each.partition("=") for each in given or ()]
    for name, equals, value in pairs:
        if not (name.strip() and equals):
            raise UserError(f"{option} {name}{equals}{value}: write it as {option} NAME=VALUE.")
    return {name.strip(): value for name, _, value in pairs}


def listed(given: Sequence[str] | None) -> list[str]:
    """An option may be repeated, or hold several values with commas between them."""
    return [word.strip() for each in given or () for word in each.split(",") if word.strip()]


def failing_verdicts(given: Sequence[str] | None) -> frozenset[Verdict]:
    words, known = [word.lower() for word in listed(given)], [*Verdict, "none"]
    for word in words:
        if word not in known:
            raise UserError(f"--fail-on {word}: that is no verdict.{did_you_mean(word, known)}")
    return frozenset(Verdict(word) for word in words if word != "none") if words else FAILING
