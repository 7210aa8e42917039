"""Dashboard sessions. The cookie is not the token, and only its digest is stored."""

import hashlib
import secrets
from datetime import timedelta

import sqlalchemy as sa

from ..database import Database
from ..tables.base import utc_now
from ..tables.reviews import sessions
from .tokens import Token, valid_token

IDLE_LIFETIME = timedelta(days=7)
"""A session in use is renewed, so a screen on the wall stays signed in."""

_RENEW_AFTER = timedelta(hours=1)
_BY_DIGEST = sa.select(sessions).where(sessions.c.digest == sa.bindparam("wanted"))


def open_session(connection: sa.Connection, token: Token) -> str:
    """Return the secret for the cookie."""
    secret, now = secrets.token_urlsafe(32), utc_now()
    connection.execute(sessions.delete().where(sessions.c.expires_at < now))
    row = {"digest": _derived("row", secret), "token_id": token.id}
    connection.execute(sessions.insert(), row | {"expires_at": now + IDLE_LIFETIME})
    return secret


def session_token(database: Database, secret: str) -> Token | None:
    """The token that signed in; None once the session or the token has ended."""
    digest, now = _derived("row", secret), utc_now()
    with database.read() as connection:
        row = connection.execute(_BY_DIGEST, {"wanted": digest}).first()
        if row is None or row.expires_at <= now:
            return None
        token = valid_token(connection, row.token_id)
    if token is not None and row.expires_at < now + IDLE_LIFETIME - _RENEW_AFTER:
        with database.write() as connection:
            renewal = sessions.update().where(sessions.c.digest == digest)
            connection.execute(renewal, {"expires_at": now + IDLE_LIFETIME})
    return token


def close_session(connection: sa.Connection, secret: str) -> None:
    connection.execute(sessions.delete().where(sessions.c.digest == _derived("row", secret)))


def csrf_proof(secret: str) -> str:
    """What a page sends with each change. Neither the cookie nor the row follows from it."""
    return _derived("csrf", secret)


def _derived(purpose: str, secret: str) -> str:
    return hashlib.sha256(f"{purpose}:{secret}".encode(errors="replace")).hexdigest()
