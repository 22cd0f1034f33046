"""Tokens for those who use the farm over HTTP."""

from collections.abc import Sequence
from typing import Annotated

import typer

from farm.cli.options import AsJson, open_service
from farm.cli.output import print_list, say, tell
from farm.model.access import ROLES, Token
from farm.model.errors import UserError, did_you_mean
from farm.model.values import read_duration
from farm.report.table import Cell, Table, Toned
from farm.report.wording import when

token = typer.Typer(no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="Whose it is: a person or a CI system.")]


@token.command()
def add(
    name: Name,
    role: Annotated[
        str, typer.Option(metavar="|".join(ROLES), help="`submit` can run any command on the devices.")
    ],
    expires: Annotated[str, typer.Option(metavar="TIME", help="Such as 12h or 90d.")] = "never",
) -> None:
    """Make a token, and print it. It cannot be shown again."""
    known = next((each for each in ROLES if each == role.strip().lower()), None)
    if known is None:
        raise UserError(f"--role {role}: there is no such role.{did_you_mean(role, ROLES)}")
    lifetime = None if expires.strip().lower() == "never" else read_duration("--expires", expires)
    made = open_service().tokens.add(name.strip(), known, lifetime)
    say(made.secret)
    until = f"until {when(made.token.expires_at)}" if made.token.expires_at else "until it is revoked"
    tell(f"{made.token.name} has the role {known} {until}. Keep the token now: farm stores only its hash.")


@token.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the tokens, without their secrets."""
    print_list(
        "tokens",
        open_service().tokens.every(),
        _table,
        as_json,
        "No tokens yet. Make one with `farm token add`.",
    )


@token.command()
def revoke(name: Name) -> None:
    """Make a token useless, from its next request on. Its runs go on."""
    open_service().tokens.revoke(name)
    tell(f"Revoked {name}.")


def _table(tokens: Sequence[Token]) -> Table:
    rows: list[list[Cell]] = [
        [
            each.name,
            each.role,
            Toned(each.state, "ok" if each.state == "active" else "failed"),
            when(each.created_at),
            when(each.expires_at) if each.expires_at else "never",
        ]
        for each in tokens
    ]
    return Table(("token", "role", "state", "made", "expires"), rows)
