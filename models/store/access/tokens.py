"""Bearer tokens. Only their digests are stored, so a copy of the database lets nobody in."""

import hashlib
import secrets
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from ..audit.trail import Action, record
from ..database import upsert
from ..errors import ConflictError, NotFoundError
from ..names import canonical, checked_name
from ..tables.access import tokens
from ..tables.base import utc_now

PREFIX = "sps_"
FIRST_SIGN_IN_HOURS = 24


class Role(StrEnum):
    LINE = "line"
    """Submits images and reads their verdicts."""
    OPERATOR = "operator"
    """Reads everything, and reviews."""
    ADMIN = "admin"


@dataclass(frozen=True)
class Token:
    id: int
    name: str
    role: Role
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None

    @property
    def valid(self) -> bool:
        return self.revoked_at is None and (self.expires_at is None or self.expires_at > utc_now())

    def acts_as(self, *roles: Role) -> bool:
        """Whether it has one of these roles. An admin has them all."""
        return self.role is Role.ADMIN or self.role in roles

    def to_json(self) -> dict[str, Any]:
        times = {n: getattr(self, n) for n in ("created_at", "expires_at", "revoked_at")}
        shown = {"name": self.name, "role": self.role, "valid": self.valid}
        return shown | {name: time and time.isoformat() for name, time in times.items()}


_ALL = sa.select(*(tokens.c[field.name] for field in fields(Token)))
_BY_DIGEST = _ALL.where(tokens.c.digest == sa.bindparam("digest"))


def create_token(
    connection: sa.Connection, name: str, role: Role, *, lifetime: timedelta | None = None
) -> str:
    """Return the secret, which cannot be had again."""
    name = checked_name(name, "the token's name")
    secret = PREFIX + secrets.token_urlsafe(32)
    expired = tokens.update().where(tokens.c.revoked_at.is_(None), tokens.c.expires_at < utc_now())
    connection.execute(expired.where(tokens.c.name == name).values(revoked_at=utc_now()))
    row = {"name": name, "role": role.value, "digest": _digest(secret)}
    insert = upsert(connection, tokens).on_conflict_do_nothing().returning(tokens.c.id)
    expires_at = utc_now() + lifetime if lifetime else None
    if connection.scalar(insert, row | {"expires_at": expires_at}) is None:
        raise ConflictError(f"there is already a token {name!r}: revoke it, or take another name")
    granted = {"role": role, "expires_at": expires_at and expires_at.isoformat(timespec="seconds")}
    record(connection, Action.TOKEN_CREATED, name, after=granted)
    return secret


def first_sign_in(connection: sa.Connection) -> str | None:
    """A new admin token, unless a lasting one exists. It expires, as it may end up in a log."""
    admins = [each for each in list_tokens(connection) if each.role is Role.ADMIN and each.valid]
    if any(not each.name.startswith("first-sign-in-") for each in admins):
        return None
    name = f"first-sign-in-{secrets.token_hex(4)}"
    return create_token(connection, name, Role.ADMIN, lifetime=timedelta(hours=FIRST_SIGN_IN_HOURS))


def authenticate(connection: sa.Connection, secret: str) -> Token | None:
    """The token that `secret` stands for; None if it is unknown, expired or revoked."""
    return _valid(connection.execute(_BY_DIGEST, {"digest": _digest(secret)}).first())


def valid_token(connection: sa.Connection, token_id: int) -> Token | None:
    """For a session that began with this token, and ends with it."""
    return _valid(connection.execute(_ALL.where(tokens.c.id == token_id)).first())


def list_tokens(connection: sa.Connection) -> list[Token]:
    return [_token(row) for row in connection.execute(_ALL.order_by(tokens.c.id))]


def revoke_token(connection: sa.Connection, name: str) -> Token:
    update = tokens.update().where(tokens.c.name == canonical(name), tokens.c.revoked_at.is_(None))
    returning = update.values(revoked_at=utc_now()).returning(*_ALL.selected_columns)
    row = connection.execute(returning).first()
    if row is None:
        raise NotFoundError(f"there is no token {name!r} to revoke")
    record(connection, Action.TOKEN_REVOKED, row.name, before={"role": row.role})
    return _token(row)


def _digest(secret: str) -> str:
    # A secret holds 256 random bits, so a slow or salted hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _token(row: sa.Row[Any]) -> Token:
    return Token(row.id, row.name, Role(row.role), row.created_at, row.expires_at, row.revoked_at)


def _valid(row: sa.Row[Any] | None) -> Token | None:
    token = None if row is None else _token(row)
    return token if token and token.valid else None
