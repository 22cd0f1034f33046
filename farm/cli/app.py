"""Every command, by the module that holds it."""

import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

# In the order of `farm --help`. A name is a function of its module, or a Typer of subcommands.
_COMMANDS = {
    "setup": ("init", "doctor", "schema"),
    "lab": ("lab",),
    "submitting": ("submit", "fetch", "watch", "cancel", "resume"),
    "importing": ("import", "recheck"),
    "results": ("runs", "results"),
    "compare": ("compare",),
    "history": ("history", "alerts"),
    "matrix": ("matrix",),
    "tasks": ("show", "logs"),
    "web": ("serve", "report"),
    "inventory": ("inventory", "shell"),
    "repro": ("repro",),
    "schedule": ("schedule",),
    "fleet": ("status", "queue", "scheduler", "worker", "gc", "move-store"),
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


def build_app(arguments: Sequence[str] = ()) -> typer.Typer:
    """With only the command that `arguments` begin with, if there is one: reading options takes time."""
    app = typer.Typer(
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_farm)
    every = [(module, name) for module, names in _COMMANDS.items() for name in names]
    for module, name in [each for each in every if each[1] in arguments[:1]] or every:
        found = vars(import_module(f"farm.cli.{module}"))
        command = found.get(f"{name}_") or found[name.replace("-", "_")]
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app
