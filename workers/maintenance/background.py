"""The chores of every long-running process: `serve`, `watch` and `worker`."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from ...models.store import outbox
from ...models.store.parts.verdicts import lock_parts, overdue_parts, settle
from ..ingest.disk import disk_state
from ..outputs import configured_outputs, register_outputs
from ..outputs.courier import Courier
from ..periodic import Periodic
from ..service import Service
from .retention import sweep_if_due

_log = logging.getLogger(__name__)
_CHECK_EVERY_S = 60
_REPEAT_AFTER_S = 3600
_STALE_MESSAGE_S = 600


@contextmanager
def background(service: Service) -> Iterator[None]:
    """Deliver the outbox, fail parts that lack a view, apply retention, and warn. Any may run."""
    with ExitStack() as running:
        chores: list[Periodic] = [
            Courier(service, name) for name in configured_outputs(service.settings)
        ]
        register_outputs(service)
        warn = partial(_warn, service, {})
        warn()
        chores.append(Periodic("health check", warn, _CHECK_EVERY_S))
        chores.append(Periodic("retention", partial(sweep_if_due, service), _CHECK_EVERY_S))
        chores.append(Periodic("check for missing views", partial(_fail_overdue, service), 1.0))
        for chore in chores:
            chore.start()
            running.callback(chore.stop)
        yield


def _fail_overdue(service: Service) -> None:
    for part in service.database.query(overdue_parts):
        with service.database.write() as connection:
            lock_parts(connection, [part.part_id])
            settle(connection, part.id)


def _warn(service: Service, said_s: dict[str, float], /) -> None:
    def say(subject: str, text: str) -> None:
        if time.monotonic() - said_s.get(subject, -float("inf")) >= _REPEAT_AFTER_S:
            said_s[subject] = time.monotonic()
            _log.warning("%s", text)

    disk = disk_state(service.settings)
    if disk.warning:
        say("full disk" if disk.full else "disk", disk.warning)
    states = service.database.query(outbox.output_states)
    for state in states:
        if (state.oldest_s or 0) > _STALE_MESSAGE_S:
            say(state.name, f"{state.waiting} messages wait for {state.name} (`sparsight outputs`)")
