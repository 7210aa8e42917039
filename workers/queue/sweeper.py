"""The only retry: find expired leases, lost messages and stalled parents, and queue them again."""

import logging
import time
from functools import partial

from ...models.store.errors import OutageError
from ...models.store.jobs import transitions
from ...models.store.jobs.records import FLEET
from ..periodic import Periodic
from .fan_in import advance, finished, run_ended_hook
from .kinds import Queue
from .liveness import bury_dead_workers
from .node import Node
from .quarantine import MAX_LOSSES

_log = logging.getLogger(__name__)
_BATCH = 1000


class Sweeper(Periodic):
    """Any number may run at once. Each touches only the jobs of its own broker."""

    def __init__(self, node: Node, *, adopts: bool) -> None:
        lease_s = node.settings.lease_s
        super().__init__("sweeper", self.sweep, min(1.0, lease_s / 4))
        self._node = node
        self._adopts = adopts
        # Time for a committed job's message to reach the broker, and a taken one its claim.
        self._in_flight_s = min(2.0, lease_s / 2)
        self._leases_count_from_s = 0.0

    def sweep(self) -> None:
        if self._adopts:
            self.adopt()
        self._expire_leases()
        advance(self._node)
        self._find_lost_messages()

    def adopt(self) -> None:
        """Take over the jobs of embedded workers that have died, and never of one that lives."""
        node = self._node
        bury_dead_workers(node)
        owners = node.database.query(transitions.abandoned_owners, but=(FLEET, node.owner))
        if owners:
            with node.database.write() as connection:
                owners = transitions.abandoned_owners(connection, but=(FLEET, node.owner))
                transitions.adopt(connection, owners, owner=node.owner)

    def _expire_leases(self) -> None:
        node, lease_s = self._node, self._node.settings.lease_s
        # While the database was away nobody could renew, so workers get a lease's time to do so.
        began_s = time.monotonic()
        try:
            found = node.database.query(transitions.expired, node.owner)
        except OutageError:
            self._leases_count_from_s = time.monotonic() + lease_s
            raise
        if time.monotonic() - began_s > lease_s / 2:
            self._leases_count_from_s = time.monotonic() + lease_s
        if not found or time.monotonic() < self._leases_count_from_s:
            return
        failed = []
        with node.database.write() as connection:
            for job in transitions.expired(connection, node.owner, lock=True):
                _log.info("job %d (%s) lost its worker %s", job.id, job.kind, job.worker)
                if job.losses + 1 < MAX_LOSSES:
                    transitions.release(connection, job, None, lost=True)
                    continue
                error = (
                    f"it crashed its worker {MAX_LOSSES} times (`sparsight jobs retry {job.id}`)"
                )
                if transitions.fail(connection, job, error, "crash"):
                    run_ended_hook(node, connection, job, error)
                    failed.append(job)
        for job in failed:
            finished(node, job)

    def _find_lost_messages(self) -> None:
        with self._node.database.read() as connection:
            before_s = transitions.clock_s(connection) - self._in_flight_s
            overdue = partial(transitions.overdue, published_before_s=before_s, limit=1)
            late = [queue for queue in Queue if overdue(connection, self._node.owner, queue)]
        for queue in late:
            self._republish(queue, before_s)

    def _republish(self, queue: Queue, before_s: float) -> None:
        """Queues are first in, first out, so a job older than the head has no message left.

        Age alone says nothing: behind a backlog, every message is old.
        """
        node = self._node
        head_s = node.broker.head_published_s(queue)
        if head_s is not None:
            before_s = min(before_s, head_s - self._in_flight_s)
        with node.database.read() as connection:
            lost = transitions.overdue(
                connection, node.owner, queue, published_before_s=before_s, limit=_BATCH
            )
        if lost:
            with node.database.write() as connection:
                messages = transitions.republish(connection, lost, published_before_s=before_s)
            node.broker.publish(messages)
