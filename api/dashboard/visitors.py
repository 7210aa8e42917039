"""Who is at the browser: their session, their role and their time zone."""

import hashlib
import hmac
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, tzinfo
from urllib.parse import unquote

from fastapi import HTTPException, Request

from ...models.errors import UsageError
from ...models.store.access.sessions import csrf_proof, session_token
from ...models.store.access.tokens import Role, Token
from ...models.store.statistics.periods import zone_named
from ..http.context import Here

SESSION_COOKIE = "sparsight_session"
ZONE_COOKIE = "sparsight_zone"


@dataclass(frozen=True)
class Visitor:
    token: Token
    csrf: str
    zone: tzinfo

    @property
    def browser(self) -> str:
        """Tells two sessions of one token apart. It is no secret, so it may be stored."""
        return hashlib.sha256(self.csrf.encode()).hexdigest()

    @property
    def operator(self) -> bool:
        return self.token.acts_as(Role.OPERATOR)

    @property
    def admin(self) -> bool:
        return self.token.acts_as()


def check_session(request: Request, here: Here) -> None:
    """Runs before a body is read. Anything but reading must carry the page's CSRF proof."""
    secret = request.cookies.get(SESSION_COOKIE, "")
    token = session_token(here.service.database, secret) if secret else None
    if token is None:
        raise HTTPException(401, "your session has ended: sign in again")
    visitor = Visitor(token, csrf_proof(secret), _zone(request))
    if request.method not in ("GET", "HEAD"):
        given = request.headers.get("x-csrf-token", "")
        if not hmac.compare_digest(given.encode(), visitor.csrf.encode()):
            raise HTTPException(403, "this page is out of date: load it again")
    request.state.visitor = visitor
    request.state.session_token, request.state.token_name = token, token.name


def _zone(request: Request) -> tzinfo:
    with suppress(UsageError):
        return zone_named(unquote(request.cookies.get(ZONE_COOKIE, "UTC")))
    return UTC
