"""One thread per process that renews leases, stores progress and says that the worker lives."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ...models.store.database import Database
from ...models.store.jobs import presence, transitions
from ..periodic import Periodic
from .attempt import Attempt


class Heartbeat:
    def __init__(self, database: Database, *, name: str, owner: str, lease_s: float) -> None:
        self._database, self._name, self._owner, self._lease_s = database, name, owner, lease_s
        # Renewing is also how a job learns that it was cancelled.
        self._renew_every_s = min(1.0, self._lease_s / 5)
        self._attempts: set[Attempt[Any]] = set()
        self._offer: tuple[int, Sequence[str]] | None = None
        self._announced_s = 0.0
        self._thread = Periodic("heartbeat", self._beat, min(0.25, self._renew_every_s))

    def announce(self, slots: int, queues: Sequence[str]) -> None:
        """List this process among the live workers until `stop`."""
        self._offer = (slots, queues)
        self._thread.start()
        self._announce()

    @contextmanager
    def holding(self, attempts: Collection[Attempt[Any]]) -> Iterator[None]:
        self._thread.start()
        self._attempts.update(attempts)
        try:
            yield
        finally:
            self._attempts.difference_update(attempts)

    def supersede(self, job_ids: Collection[int]) -> None:
        for attempt in self._attempts.copy():
            if attempt.job.id in job_ids:
                attempt.superseded = True

    def stop(self) -> None:
        """Hand back what is still running, so that it resumes at once and counts as no crash."""
        self._thread.stop()
        held = self._attempts.copy()
        if not held and self._offer is None:
            return
        self.supersede({attempt.job.id for attempt in held})
        with self._database.write() as connection:
            for attempt in held:
                transitions.release(connection, attempt.job, None)
            presence.withdraw(connection, self._name)

    def _announce(self) -> None:
        if self._offer is not None:
            self._database.commit(
                presence.announce,
                self._name,
                owner=self._owner,
                slots=self._offer[0],
                queues=self._offer[1],
                lease_s=self._lease_s,
            )
            self._announced_s = time.monotonic()

    def _beat(self) -> None:
        now_s = time.monotonic()
        if now_s - self._announced_s > self._lease_s / 5:
            self._announce()
        # A job that ends within a second, as inspections do, never costs a write here.
        for attempt in self._attempts.copy():
            progress, stage = reported = attempt.reported
            if reported == attempt.stored and now_s - attempt.renewed_s < self._renew_every_s:
                continue
            with self._database.write() as connection:
                if not transitions.renew(
                    connection, attempt.job, self._lease_s, progress=progress, stage=stage
                ):
                    attempt.superseded = True
            attempt.renewed_s, attempt.stored = now_s, reported
