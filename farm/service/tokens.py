"""Who may use the farm over HTTP."""

import re
import secrets
from dataclasses import dataclass
from importlib.metadata import version
from typing import Annotated

from pydantic import Field

from farm.model.access import TOKEN_PREFIX, Caller, Role, Token
from farm.model.errors import UserError, did_you_mean
from farm.service import Requests
from farm.service.routes import route
from farm.store import tokens, workers

_NAME = re.compile(r"\w[\w.@-]{0,63}")
_LONGEST_LIFE = 100 * 365 * 86400


@dataclass(frozen=True)
class NewToken:
    token: Token
    secret: str


@dataclass(frozen=True)
class About:
    caller: Caller
    version: str
    is_fleet: bool
    has_scheduler: bool


class Tokens(Requests):
    @route("POST", "/tokens", "admin")
    def add(self, name: str, role: Role, lifetime: Annotated[float, Field(gt=0)] | None = None) -> NewToken:
        """`lifetime` is in seconds. The secret is given only here."""
        if not _NAME.fullmatch(name):
            raise UserError(f"'{name[:80]}' cannot name a token. Use up to 64 letters, digits and . - _ @")
        if lifetime is not None and not 0 < lifetime <= _LONGEST_LIFE:
            raise UserError("--expires: choose from 1s to 100 years, or `never`.")
        secret = TOKEN_PREFIX + secrets.token_hex(24)
        with self._database.write() as tx:
            if any(
                each.name.casefold() == name.casefold() and each.state == "active"
                for each in tokens.every(tx)
            ):
                raise UserError(
                    f"there is already a token '{name}'. Revoke it first, or choose another name."
                )
            return NewToken(tokens.add(tx, secret, name, role, lifetime), secret)

    @route("GET", "/tokens", "admin")
    def every(self) -> list[Token]:
        with self._database.read() as tx:
            return tokens.every(tx)

    @route("DELETE", "/tokens/{name}", "admin")
    def revoke(self, name: str) -> None:
        with self._database.write() as tx:
            known = {each.name for each in tokens.every(tx)}
            alike = [each for each in known if each.casefold() == name.strip().casefold()]
            if not alike:
                raise UserError(f"there is no token '{name}'.{did_you_mean(name, known)}")
            for each in alike:
                tokens.revoke(tx, each)

    @route("GET", "/about")
    def about(self) -> About:
        """The caller, and the farm that answers."""
        with self._database.read() as tx:
            has_scheduler = any(each.alive and each.role == "scheduler" for each in workers.every(tx))
        return About(self._caller, version("farm"), self._settings.is_fleet, has_scheduler)
