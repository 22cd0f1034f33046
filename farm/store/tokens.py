"""Clients' tokens. Only a hash is stored, and a token is too long to be found from it by guessing."""

import hashlib
from typing import Any

import sqlalchemy as sa

from farm.model.access import Role, Token
from farm.store.database import Transaction
from farm.store.tables import tokens


def add(tx: Transaction, secret: str, name: str, role: Role, lifetime: float | None) -> Token:
    times = {"created_at": tx.now, "expires_at": tx.now + lifetime if lifetime else None}
    statement = tokens.insert().values(sha256=_hash(secret), name=name, role=role, **times)
    return _token(tx, tx.execute(statement.returning(tokens)).one())


def find(tx: Transaction, secret: str) -> Token | None:
    row = tx.execute(sa.select(tokens).where(tokens.c.sha256 == _hash(secret))).first()
    return None if row is None else _token(tx, row)


def every(tx: Transaction) -> list[Token]:
    rows = tx.execute(sa.select(tokens).order_by(tokens.c.name, tokens.c.created_at)).all()
    return [_token(tx, row) for row in rows]


def revoke(tx: Transaction, name: str) -> None:
    tx.execute(
        tokens.update().where(tokens.c.name == name, tokens.c.revoked_at.is_(None)).values(revoked_at=tx.now)
    )


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _token(tx: Transaction, row: sa.Row[*tuple[Any, ...]]) -> Token:
    has_expired = row.expires_at is not None and row.expires_at <= tx.now
    return Token(
        row.name,
        row.role,
        row.created_at,
        row.expires_at,
        "revoked" if row.revoked_at else "expired" if has_expired else "active",
    )
