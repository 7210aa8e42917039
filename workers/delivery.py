"""Carry the outbox to its receivers, on threads that no inspection ever waits for."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Protocol

from ..models.settings import Settings
from ..models.store import outbox
from ..models.store.errors import OutageError
from ..models.store.outbox import Letter
from ..models.store.turns import end_turn, take_turn
from .periodic import Periodic

if TYPE_CHECKING:
    from .service import Service

_log = logging.getLogger(__name__)
_POLL_S = 0.05
_REST_S = 1.0
_BATCH = 128
_PROBE = 8


class Sender(Protocol):
    def send(self, letters: Sequence[Letter]) -> list[str | None]:
        """For each letter, None if it was received, or else the cause."""
        ...

    def close(self) -> None: ...


def open_sender(settings: Settings, name: str) -> Sender:
    """Raises UsageError for a wrong address. Nothing is contacted yet."""
    if name == "webhook":
        from .webhook import Webhook

        return Webhook(str(settings.webhook_url), settings.webhook_secret)
    from .mqtt import Mqtt

    return Mqtt(str(settings.mqtt_url))


class Courier(Periodic):
    """Delivers one output. Of all processes that have its address, one at a time does."""

    def __init__(self, service: "Service", name: str) -> None:
        super().__init__(f"{name} output", self.deliver, _POLL_S)
        self._service = service
        self._name = name
        self._sender = open_sender(service.settings, name)
        self._rest_until_s = 0.0
        self._retry_at_s = 0.0
        self._renew_at_s = 0.0
        self._failing = False

    def send_batch(self) -> int:
        """Try the next messages that are due, and return how many were received."""
        database, retrying = self._service.database, time.monotonic() >= self._retry_at_s
        limit = _PROBE if self._failing else _BATCH
        with database.read() as connection:
            letters = outbox.due(connection, self._name, limit=limit) if retrying else []
            if not retrying or len(letters) == limit:
                # Its part is still on the line, so a new result waits for no older message.
                new = outbox.due(connection, self._name, limit=limit, new=True)
                letters = list(dict.fromkeys(new + letters))
        if not letters:
            return 0
        causes = self._sender.send(letters)
        failed = {each: cause for each, cause in zip(letters, causes, strict=True) if cause}
        sent = [each for each in letters if each not in failed]
        with database.write() as connection:
            outbox.record_delivery(connection, self._name, sent, failed)
        if retrying and not sent:
            self._retry_at_s = time.monotonic() + _REST_S
        if not sent and not self._failing:
            _log.warning("%s: %s; messages wait in the outbox", self._name, causes[0])
        elif sent and self._failing:
            _log.info("%s: messages are being delivered again", self._name)
        self._failing = not sent
        return len(sent)

    def stop(self) -> None:
        super().stop()
        self._sender.close()
        if self._renew_at_s:
            with suppress(OutageError):  # the turn will run out instead
                end_turn(self._service.database, self._name, holder=self._service.name)

    def deliver(self) -> None:
        """Send all that is due, unless it is another process's turn."""
        while not self._stopped.is_set() and self._has_turn() and self.send_batch():
            pass

    def _has_turn(self) -> bool:
        service, now_s = self._service, time.monotonic()
        if now_s < self._rest_until_s:
            return False
        if now_s >= self._renew_at_s:
            lease_s = service.settings.lease_s
            if not take_turn(service.database, self._name, holder=service.name, lease_s=lease_s):
                self._rest_until_s = now_s + _REST_S
                return False
            self._renew_at_s = now_s + lease_s / 3
        return True


def deliver_now(service: "Service") -> None:
    """Send what waits, from this process, until nothing is due or a receiver takes nothing."""
    with service.database.write() as connection:
        outbox.make_due(connection)
    for name in outbox.configured(service.settings):
        courier = Courier(service, name)
        try:
            while courier.send_batch():
                pass
        finally:
            courier.stop()


def deliver_due(service: "Service") -> None:
    """For a process that is about to exit, and may be the only one that delivers."""
    for name in outbox.configured(service.settings):
        courier = Courier(service, name)
        try:
            courier.deliver()
        finally:
            courier.stop()
