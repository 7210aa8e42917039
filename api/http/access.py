"""Who is asking, and whether their role allows it. Checked before any upload is read."""

from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from ...models.store.access.tokens import Role, Token, authenticate
from ...models.store.audit.actors import ACTOR, Actor
from .context import Here
from .queries import decoded_text

_BEARER = HTTPBearer(
    auto_error=False, description="From `sparsight token create NAME --role line|operator|admin`."
)


def _requiring(*roles: Role) -> Any:
    async def check(
        request: Request,
        here: Here,
        given: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)],
    ) -> Token:
        # The dashboard serves these routes too, under its own path, once it has checked a session.
        token = getattr(request.state, "session_token", None)
        if token is None and given:
            token = await here.read(authenticate, given.credentials)
        if token is None:
            cause = "the token is unknown, expired or revoked" if given else "a token is needed"
            detail = f"{cause}: send `Authorization: Bearer TOKEN` (`sparsight token create`)"
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        request.state.token_name, request.state.role = token.name, token.role
        if not token.acts_as(*roles):
            needed = " or ".join((*roles, Role.ADMIN))
            raise HTTPException(403, f"this needs the role {needed}; the token's is {token.role}")
        # Each request runs in a task of its own, so this ends with it.
        via = "HTTP" if getattr(request.state, "session_token", None) is None else "dashboard"
        why = unquote(decoded_text(request.headers.get("sparsight-why", "").encode("latin-1")))
        ACTOR.set(Actor(token.name, via, why or None))
        return token

    return Depends(check)


ANYONE = _requiring(Role.LINE, Role.OPERATOR)
LINE = _requiring(Role.LINE)
OPERATOR = _requiring(Role.OPERATOR)
ADMIN = _requiring()
