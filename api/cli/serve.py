"""`sparsight serve`."""

from enum import StrEnum
from typing import Annotated

import typer

from ...models.store.access.tokens import FIRST_SIGN_IN_HOURS, first_sign_in
from .output import say
from .session import open_service


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def serve(
    host: Annotated[
        str, typer.Option(help="The address to listen on. 0.0.0.0 opens it to the network.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    log_level: Annotated[
        LogLevel, typer.Option(help="`info` logs each request, as JSON on standard error.")
    ] = LogLevel.INFO,
) -> None:
    """Serve the HTTP API and the dashboard until stopped.

    Without SPARSIGHT_BROKER_URL it inspects images itself. On SIGTERM or Ctrl-C it answers the
    requests under way; images that still wait are inspected after the next start.
    """
    from ..server import run_server, sign_in_link

    def greet(url: str) -> None:
        secret = service.database.commit(first_sign_in)
        say(f"Sparsight is serving at {url} (API documentation: {url}/docs)")
        if secret is not None:
            say(f"Sign in as admin: {sign_in_link(url, secret)}")
            say(f"Admin token:      {secret}")
            say(
                f"It works for {FIRST_SIGN_IN_HOURS} hours. For one that lasts: "
                "sparsight token create NAME --role admin"
            )

    with open_service(adopts=True) as service:
        run_server(service, host=host, port=port, log_level=log_level, on_ready=greet)
