"""Who is asking, and what they may do."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

from farm.model.provenance import Provenance
from farm.model.result import timestamp

Role = Literal["read", "submit", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
"""Each may do all that those before it may."""

TOKEN_PREFIX = "farm_"
"""By it, a scanner for leaked secrets can know a token."""


@dataclass(frozen=True)
class Caller:
    name: str
    """A token's name, or the login of someone who opens the store themselves."""
    role: Role
    by_token: bool = True

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def submitted(self, run: Provenance) -> bool:
        """A login may have a token's name, and be someone else."""
        return (run.submitted_by, run.by_token) == (self.name, self.by_token)

    def owns(self, run: Provenance) -> bool:
        return self.may("admin") or self.submitted(run)


@dataclass(frozen=True)
class Token:
    """All but its secret."""

    name: str
    role: Role
    created_at: float
    expires_at: float | None
    state: Literal["active", "expired", "revoked"]

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {
            "created_at": timestamp(self.created_at),
            "expires_at": timestamp(self.expires_at),
        }
