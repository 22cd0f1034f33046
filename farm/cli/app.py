"""Every command, with the module that holds it and the first line of its help."""

import os
from collections.abc import Sequence
from importlib import import_module
from inspect import getdoc
from pathlib import Path
from typing import Annotated

import typer

# In the order of `farm --help`. A name is a function of its module, or a Typer of subcommands.
_COMMANDS = {
    "init": ("init", "Write an inventory and example jobs."),
    "doctor": ("doctor", "Say what is missing, and how to get it."),
    "schema": ("init", "Print a JSON Schema for editors."),
    "lab": ("lab", "Open a shell among virtual devices, or run one command there."),
    "submit": ("submit", "Run a job, and print its results."),
    "fetch": ("submit", "Fill the cache with all that a job needs, so that it runs offline."),
    "watch": ("submit", "Follow a run until it ends."),
    "cancel": ("submit", "Stop a run and its engines."),
    "resume": ("submit", "Finish an interrupted run, and try its lost tasks again."),
    "rerun": ("submit", "Run a run's tasks again as a new run, with the same files."),
    "import": ("import_logs", "Judge and store logs that were made by hand."),
    "recheck": ("import_logs", "Judge a run's stored evidence again, and show what changed."),
    "runs": ("runs", "List runs."),
    "delete": ("runs", "Delete runs, with their results and logs."),
    "results": ("results", "Show, filter, aggregate and export results."),
    "compare": ("compare", "Say whether B is faster or slower than A, and whether it broke."),
    "best": ("best", "Rank the settings of each device and model, under limits."),
    "history": ("history", "Show metrics over time, with their steps, changes of verdict and flaky cells."),
    "matrix": ("matrix", "Show what works where, and the causes of what does not."),
    "bisect": ("bisect", "Find the first build or commit that is slow or wrong."),
    "show": ("tasks", "Show a task with its attempts and commands, or a run with who submitted what."),
    "logs": ("tasks", "Print what a task's engine and device logged."),
    "pull": ("tasks", "Fetch the files that a task collected."),
    "serve": ("web", "Serve the dashboard, and the API for clients with a token."),
    "report": ("web", "Write runs as one self-contained HTML file."),
    "shell": ("shell", "Open a shell on a device, or run one command there."),
    "repro": ("tasks", "Print the plain adb, ssh or sh commands that repeat a task."),
    "status": ("status", "Show services, devices, runs and schedules. Exits 1 if any needs attention."),
    "queue": ("status", "Say why each task waits."),
    "scheduler": ("fleet", "Hand tasks to workers, and fire schedules."),
    "worker": ("fleet", "Run attempts on this host's devices."),
    "gc": ("fleet", "Remove old logs and cached files. Results are kept."),
    "move-store": ("fleet", "Copy an embedded store into the database of FARM_DATABASE_URL."),
    "alerts": ("history", "List the alerts that scheduled runs raised, newest first."),
    "inventory": ("inventory", "Find, list and manage devices."),
    "token": ("token", "Let people and CI jobs use the farm over HTTP."),
    "schedule": ("schedule", "Run a job every night, or on any cron line."),
}


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"farm {version('farm')}")
        raise typer.Exit


def _farm(
    inventory: Annotated[
        Path | None, typer.Option(help="The inventory file. Default: ./inventory.yaml")
    ] = None,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Log every step to stderr.")] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A device farm for LLM inference engines: its numbers can be trusted, or say why not."""
    # Through the environment, these also reach the processes that farm starts.
    if inventory:
        os.environ["FARM_INVENTORY"] = str(inventory)
    if verbose:
        os.environ["FARM_LOG_LEVEL"] = "debug"


def build_app(arguments: Sequence[str] | None = None) -> typer.Typer:
    """Imports only the command that `arguments` name, so that farm starts quickly. None imports all."""
    app = typer.Typer(
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_farm)
    words = list(_COMMANDS if arguments is None else arguments)
    # For shell completion, the words are in the environment.
    words += " ".join(os.environ.get(name, "") for name in ("COMP_WORDS", "_TYPER_COMPLETE_ARGS")).split()
    for name in arguments[:1] if arguments and arguments[0] in _COMMANDS else _COMMANDS:
        module, summary = _COMMANDS[name]
        if name not in words:
            app.command(name, help=summary)(lambda: None)  # It is only listed.
            continue
        found = vars(import_module(f"farm.cli.{module}"))
        command = found.get(f"{name}_") or found[name.replace("-", "_")]
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, help=summary)
        else:
            app.command(name, help=f"{summary}\n\n{getdoc(command) or ''}")(command)
    return app
