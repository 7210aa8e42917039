"""What happens around every request: a cap on its body, safe headers, a log line and a timing."""

import logging
import time
from collections.abc import Callable
from urllib.parse import unquote_to_bytes

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .answers import Json

MAX_PLAIN_BODY_BYTES = 10**6
SLASH = "\x1f"
"""Stands for an escaped slash while a path is routed. No name may hold a control character."""

_HEADERS = ((b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store"))
_PROBES = ("/healthz", "/readyz", "/metrics")
_log = logging.getLogger(__name__)


class Edge:
    """`observe` gets each request's method, route, status and seconds."""

    def __init__(self, app: ASGIApp, observe: Callable[[str, str, int, float], None]) -> None:
        self._app = app
        self._observe = observe

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began_s, status, received = time.perf_counter(), 0, 0
        state = scope.setdefault("state", {})
        raw_path = scope.get("raw_path") or b""
        if raw_path.startswith(b"/api/") and b"%2f" in raw_path.lower():
            steps = (unquote_to_bytes(s).decode(errors="replace") for s in raw_path.split(b"/"))
            scope["path"] = "/".join(step.replace("/", SLASH) for step in steps)

        async def receive_capped() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_PLAIN_BODY_BYTES and not state.get("own_body_limit"):
                raise HTTPException(413, "this request's body may hold at most 1 MB")
            return message

        async def send_noted(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], list(message.get("headers", ()))
                named = {name.lower() for name, _ in headers}
                message["headers"] = headers + [each for each in _HEADERS if each[0] not in named]
            await send(message)

        try:
            await self._app(scope, receive_capped, send_noted)
        except Exception:
            if status:  # only a broken connection can now tell the client that it has a part
                raise
            _log.exception("a request failed")
            detail = "internal error: the server's log has the cause"
            answer = Json({"detail": detail, "code": "internal", "data": {}}, 500)
            await answer(scope, receive, send_noted)
        finally:
            self._note(scope, status, time.perf_counter() - began_s)

    def _note(self, scope: Scope, status: int, duration_s: float) -> None:
        route = getattr(scope.get("route"), "path", None)
        self._observe(
            scope["method"] if route and status != 405 else "", route or "", status, duration_s
        )
        if scope["path"] in _PROBES and status == 200:
            return
        # Neither the query nor the headers: a client may have put a secret in either.
        fields = {
            "method": scope["method"],
            "path": scope["path"][:300].replace(SLASH, "%2F"),
            "status": status,
            "duration_ms": round(duration_s * 1000, 1),
            "client": (scope.get("client") or (None,))[0],
            **{n: scope["state"][n] for n in ("token_name", "ids", "cause") if n in scope["state"]},
        }
        level = logging.WARNING if status >= 500 else logging.INFO
        _log.log(level, "request", extra={"fields": fields})
