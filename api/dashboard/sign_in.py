"""Trade a token for a session cookie, and give it up again."""

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pydantic import BaseModel, Field

from ...models.store.access.sessions import close_session, open_session
from ...models.store.access.tokens import authenticate
from ..http.answers import Json
from ..http.context import Here
from .formats import API
from .pages import render
from .visitors import SESSION_COOKIE, check_session

router = APIRouter()

# The server ends idle sessions. The cookie only has to outlast them, and a restart of the browser.
_COOKIE_LIFE_S = 400 * 86_400


class Credentials(BaseModel):
    token: str = Field(max_length=500)


@router.get("/sign-in")
def sign_in_page(request: Request) -> Response:
    return render(request, "sign_in.html")


@router.post(f"{API}/session")
def sign_in(request: Request, here: Here, body: Credentials) -> Response:
    # No other site's form or script can set a header, so none can sign a visitor in as another.
    if "x-csrf-token" not in request.headers:
        raise HTTPException(403, "sign in on the page /sign-in")
    token = here.service.database.query(authenticate, body.token.strip())
    if token is None:
        raise HTTPException(403, "this token is unknown, expired or revoked")
    with here.service.database.write() as connection:
        close_session(connection, request.cookies.get(SESSION_COOKIE, ""))
        secret = open_session(connection, token)
    request.state.token_name = token.name
    # The origin tells of TLS that a proxy has ended, and that this server cannot see.
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response = Json({"name": token.name, "role": token.role})
    response.set_cookie(
        SESSION_COOKIE, secret, _COOKIE_LIFE_S, secure=secure, httponly=True, samesite="lax"
    )
    return response


@router.delete(f"{API}/session", dependencies=[Depends(check_session)])
def sign_out(request: Request, here: Here) -> Response:
    here.service.database.commit(close_session, request.cookies[SESSION_COOKIE])
    # A shared tablet must not keep pictures of parts for the next person.
    response = Json({}, headers={"Clear-Site-Data": '"cache"'})
    response.delete_cookie(SESSION_COOKIE, httponly=True)
    return response
