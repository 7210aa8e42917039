"""Carry the outbox to its receivers, on threads that no inspection ever waits for."""

import logging
import time
from contextlib import suppress

from ...models.store import outbox
from ...models.store.errors import OutageError
from ...models.store.leader_lease import release_lease, take_lease
from ..periodic import Periodic
from ..queue.node import Node
from . import configured_outputs, open_sender

_log = logging.getLogger(__name__)
_POLL_S = 0.05
_REST_S = 1.0
_BATCH = 128
_PROBE = 8


class Courier(Periodic):
    """Delivers one output. Of all processes that have its address, one at a time does."""

    def __init__(self, node: Node, name: str) -> None:
        super().__init__(f"{name} output", self.deliver, _POLL_S)
        self._node = node
        self._name = name
        self._sender = open_sender(node.settings, name)
        self._rest_until_s = 0.0
        self._retry_at_s = 0.0
        self._renew_at_s = 0.0
        self._failing = False

    def send_batch(self) -> int:
        """Try the next messages that are due, and return how many were received."""
        database, retrying = self._node.database, time.monotonic() >= self._retry_at_s
        limit = _PROBE if self._failing else _BATCH
        with database.read() as connection:
            messages = outbox.due(connection, self._name, limit=limit) if retrying else []
            if not retrying or len(messages) == limit:
                # Its part is still on the line, so a new result waits for no older message.
                new = outbox.due(connection, self._name, limit=limit, new=True)
                messages = list(dict.fromkeys(new + messages))
        if not messages:
            return 0
        causes = self._sender.send(messages)
        failed = {each: cause for each, cause in zip(messages, causes, strict=True) if cause}
        sent = [each for each in messages if each not in failed]
        database.commit(outbox.record_delivery, self._name, sent, failed)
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
            with suppress(OutageError):  # the lease will run out instead
                release_lease(self._node.database, self._name, holder=self._node.name)

    def deliver(self) -> None:
        """Send all that is due, unless another process leads."""
        while not self._stopped.is_set() and self.is_leader() and self.send_batch():
            pass

    def is_leader(self) -> bool:
        node, now_s = self._node, time.monotonic()
        if now_s < self._rest_until_s:
            return False
        if now_s >= self._renew_at_s:
            lease_s = node.settings.lease_s
            if not take_lease(node.database, self._name, holder=node.name, lease_s=lease_s):
                self._rest_until_s = now_s + _REST_S
                return False
            self._renew_at_s = now_s + lease_s / 3
        return True


def deliver_now(node: Node) -> None:
    """Send what waits, from this process, until nothing is due or a receiver takes nothing."""
    node.database.commit(outbox.make_due)
    deliver_due(node, leader_only=False)


def deliver_due(node: Node, *, leader_only: bool = True) -> None:
    """For a process that is about to exit, and may be the only one that delivers."""
    for name in configured_outputs(node.settings):
        courier = Courier(node, name)
        try:
            while (not leader_only or courier.is_leader()) and courier.send_batch():
                pass
        finally:
            courier.stop()
