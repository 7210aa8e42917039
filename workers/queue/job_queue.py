"""The queue as its users see it: start it, submit jobs, and close it."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Self

from sqlalchemy import Connection

from ...models.settings import Settings
from ...models.store.errors import OutageError
from ...models.store.jobs import transitions
from ...models.store.jobs.records import Message, NewJob
from .kinds import Kinds
from .node import Node
from .sweeper import Sweeper

if TYPE_CHECKING:
    from .broker import Broker


class JobTransaction:
    """A transaction whose jobs are published once it has committed."""

    def __init__(self, connection: Connection, kinds: Kinds, owner: str) -> None:
        self.connection = connection
        self.messages: list[Message] = []
        self.files: list[str] = []
        """The keys that its rows name."""
        self.bundle = 1
        """How many of its jobs may share a message, if all are of one kind and brief."""
        self._kinds, self._owner = kinds, owner

    def add(self, jobs: Sequence[NewJob]) -> list[int]:
        added = transitions.add_jobs(
            self.connection, jobs, queues=self._kinds.queues_of(jobs), owner=self._owner
        )
        self.messages += added
        self.files += (key for job in jobs for key in job.files)
        return [message.id for message in added]


class JobQueue(Node):
    """Thread-safe. Celery is loaded, and a worker started, only when a job is first submitted.

    With `adopts`, the sweeper also takes over the jobs of embedded workers that have died:
    right for a server, wrong for a command, which would inherit someone else's backlog.
    """

    def __init__(self, settings: Settings, kinds: Kinds, *, adopts: bool, name: str | None) -> None:
        super().__init__(settings, kinds, name)
        self.sweeper = Sweeper(self, adopts=adopts)
        self._lock = threading.RLock()
        self._broker: Broker | None = None
        self._started = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def broker(self) -> "Broker":
        with self._lock:
            if self._broker is None:
                if self.settings.broker_url is None:
                    from .embedded import EmbeddedBroker

                    self._broker = EmbeddedBroker(self)
                else:
                    from .redis_broker import RedisBroker

                    self._broker = RedisBroker(self.settings.broker_url, self.wakeups.wake)
            return self._broker

    def use_broker(self, broker: "Broker") -> None:
        self._broker = broker

    def start(self) -> None:
        """Start the sweeper, and the embedded worker if there is no fleet. Safe to repeat."""
        with self._lock:
            if not self._started:
                self.broker.start()
                self.sweeper.start()
                self._started = True

    @contextmanager
    def submitting(self) -> Iterator[JobTransaction]:
        """For jobs that must be committed together with other rows. Store their files first."""
        self.start()
        with self.database.write() as connection:
            transaction = JobTransaction(connection, self.kinds, self.owner)
            yield transaction
        # On PostgreSQL, two transactions of several results each could deadlock on the counts.
        bundle = transaction.bundle if connection.dialect.name == "sqlite" else 1
        self.broker.publish(transaction.messages, bundle=bundle)

    def submit(self, job: NewJob) -> int:
        """Accept one job and return its id. It runs even if the broker is down just now."""
        with self.submitting() as transaction:
            return transaction.add([job])[0]

    def close(self) -> None:
        """Return promptly. Jobs that the embedded worker had not finished are left to resume."""
        if self.closing.is_set():
            return
        self.closing.set()
        self.sweeper.stop()
        with suppress(OutageError):  # their leases will run out instead
            self.heartbeat.stop()
        if self._broker is not None:
            self._broker.close()
        self._release()

    def _release(self) -> None:
        self.database.close()
