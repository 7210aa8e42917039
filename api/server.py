"""Run the app, and stop it without dropping a request."""

import logging
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import uvicorn

from ..models.errors import SparsightError, UsageError
from ..models.store.errors import OutageError
from ..models.store.inspections.results import Filter
from ..models.store.recipes import get_version, list_recipes, training_images
from ..models.store.statistics.recent import latest_result
from ..workers.examination import examine
from ..workers.ingest.gate import Limits
from ..workers.maintenance.background import background
from ..workers.service import Service
from .app import create_app
from .logs import configure_logs

_LAST_WAIT_S = 3
_LAST_REQUEST_S = 20
# After one failed accept, Windows' usual loop closes the listening socket and carries on, deaf.
WINDOWS_LOOP = "asyncio:SelectorEventLoop"
_LOOP = WINDOWS_LOOP if sys.platform == "win32" else "auto"
_log = logging.getLogger(__name__)


def run_server(
    service: Service,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    log_level: str = "info",
    on_ready: Callable[[str], object] = lambda url: None,
) -> None:
    """Serve until SIGINT or SIGTERM. A second signal has its usual effect. For the main thread."""
    configure_logs(log_level)
    service.runs_a_line = True
    stopping = threading.Event()
    with serving(service, host=host, port=port, on_end=stopping.set) as url:
        signals = (signal.SIGINT, signal.SIGTERM)
        usual = {number: signal.signal(number, lambda *_: stopping.set()) for number in signals}
        try:
            _log.info("serving", extra={"fields": {"url": url}})
            on_ready(url)
            if service.settings.broker_url is None:
                threading.Thread(target=_warm_up, args=(service,), daemon=True).start()
            while not stopping.wait(1):  # Windows delivers no signal to an endless wait
                pass
        finally:
            for number, handler in usual.items():
                signal.signal(number, handler)
        _log.info("stopping")


@contextmanager
def serving(
    service: Service,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    limits: Limits | None = None,
    on_end: Callable[[], object] = lambda: None,
) -> Iterator[str]:
    """Serve on a thread, and yield the address. Port 0 takes any free port.

    On leaving, no more connections are taken and the requests under way are answered.
    """
    app = create_app(service, limits)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        lifespan="off",
        ws="none",
        loop=_LOOP,
        # Longer than a line's usual pause, or its next image may meet a closing connection.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_LAST_REQUEST_S,
    )
    server, ended = uvicorn.Server(config), threading.Event()

    def serve() -> None:
        try:
            server.run([listener])
        finally:
            ended.set()
            on_end()

    with _listen(host, port) as listener, background(service):
        url = _address(listener)
        service.start()
        if service.settings.broker_url is None:
            with suppress(OutageError):  # what a crash left need not wait for the first sweep
                service.sweeper.sweep()
        threading.Thread(target=serve, name="http", daemon=True).start()
        try:
            while not server.started and not ended.wait(0.01):
                pass
            if server.started:
                yield url
            if ended.is_set():
                raise SparsightError("the HTTP server stopped: its log has the cause")
        finally:
            app.state.context.stop_by_s = time.monotonic() + _LAST_WAIT_S
            server.should_exit = True
            ended.wait(_LAST_REQUEST_S + 2)


def sign_in_link(url: str, secret: str) -> str:
    """A browser never sends what follows the #, so the token reaches no log."""
    return f"{url}/sign-in#{secret}"


def _warm_up(service: Service) -> None:
    """Load the kernels now, which takes seconds, so that the line's first part does not wait."""
    with suppress(SparsightError):
        with service.database.read() as connection:
            if (latest := latest_result(connection, Filter())) is not None:
                name = latest.recipe
            elif recipes := list_recipes(connection):
                name = recipes[0].name
            else:
                return
            version = get_version(connection, name)
            images = training_images(connection, version.id)
        if images:
            examine(service, version, images[0])


def _listen(host: str, port: int) -> socket.socket:
    if not host.strip():  # a socket would take this for every interface
        raise UsageError("the host is empty: give 127.0.0.1, or 0.0.0.0 for the whole network")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise UsageError(f"cannot listen on {host} port {port}: {cause}") from None
    # Connections inherit it. uvloop sets it anyway; on asyncio's loop each reply would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = str({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host))
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
