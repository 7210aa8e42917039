"""One process's handle on the database, the storage and the broker. Operations take it first."""

import hashlib
import os
import secrets
import socket
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TYPE_CHECKING, Self

from sqlalchemy import Connection

from ..models.settings import Settings
from ..models.store import outbox, transitions
from ..models.store.database import Database
from ..models.store.errors import OutageError
from ..models.store.jobs import FLEET, Job, Message, NewJob
from ..models.store.storage import Storage, key_of
from ..models.store.unaccepted import Unaccepted
from .heartbeat import Heartbeat
from .kinds import queues_of
from .loading import Loader
from .quarantine import Quarantine
from .rounds import advance
from .sweeper import Sweeper
from .wakeups import Wakeups

if TYPE_CHECKING:
    from .broker import Broker


class Submission:
    """A transaction whose jobs are published once it has committed."""

    def __init__(self, connection: Connection, owner: str) -> None:
        self.connection = connection
        self.messages: list[Message] = []
        self.files: list[str] = []
        """The keys that its rows name."""
        self.bundle = 1
        """How many of its jobs may share a message, if all are of one kind and brief."""
        self._owner = owner

    def add(self, jobs: Sequence[NewJob]) -> list[int]:
        added = transitions.add_jobs(
            self.connection, jobs, queues=queues_of(jobs), owner=self._owner
        )
        self.messages += added
        self.files += (key for job in jobs for key in job.files)
        return [message.id for message in added]


class Service:
    """Thread-safe. Celery is loaded, and a worker started, only when a job is first submitted.

    With `adopts`, the sweeper also takes over the jobs of embedded workers that have died:
    right for a server, wrong for a command, which would inherit someone else's backlog.
    """

    def __init__(
        self, settings: Settings, *, adopts: bool = False, name: str | None = None
    ) -> None:
        self.settings = settings
        self.storage = Storage(settings)
        self.database = Database(settings)
        self.unaccepted = Unaccepted(
            settings.home, database=self.database.name, storage=self.storage.root
        )
        self.name = name or f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(3)}"
        self.owner = self.name if settings.broker_url is None else FLEET
        self.closing = threading.Event()
        self.loader = Loader(self.database, self.storage)
        self.quarantine = Quarantine()
        self.heartbeat = Heartbeat(self)
        self.sweeper = Sweeper(self, adopts=adopts)
        self._wakeups = Wakeups()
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

                    self._broker = RedisBroker(self.settings.broker_url, self._wakeups.wake)
            return self._broker

    def start(self) -> None:
        """Start the sweeper, and the embedded worker if there is no fleet. Safe to repeat."""
        with self._lock:
            if not self._started:
                outbox.register(self.database, self.settings)
                self.broker.start()
                self.sweeper.start()
                self._started = True

    def take_in(self, data: bytes, *, digest: str | None = None) -> str:
        """Store an image that is about to be submitted, so that retention finds it if it never is.

        `digest` is its SHA-256, for a caller that has it already.
        """
        digest = digest or hashlib.sha256(data).hexdigest()
        self.unaccepted.note(key_of("images", digest))
        return self.storage.put(data, digest=digest)

    @contextmanager
    def submitting(self) -> Iterator[Submission]:
        """For jobs that must be committed together with other rows. Store their files first."""
        self.start()
        with self.database.write() as connection:
            submission = Submission(connection, self.owner)
            yield submission
        # On PostgreSQL, two transactions of several results each could deadlock on the counts.
        bundle = submission.bundle if connection.dialect.name == "sqlite" else 1
        self.broker.publish(submission.messages, bundle=bundle)
        self.unaccepted.strike(submission.files)

    def submit(self, job: NewJob) -> int:
        """Accept one job and return its id. It runs even if the broker is down just now."""
        with self.submitting() as submission:
            return submission.add([job])[0]

    def watching(
        self, job_ids: Collection[int], callback: Callable[[], object]
    ) -> AbstractContextManager[None]:
        """Call back, from any thread, when one of these jobs ends. Poll as well: calls get lost."""
        return self._wakeups.watching(job_ids, callback)

    def finished(self, job: Job) -> None:
        """Pass on the news, after the commit that ended `job`."""
        if job.parent_id is None:
            self._wakeups.wake(job.id)
            if self.owner == FLEET:
                self.broker.announce_end(job.id)
        elif job.owner == self.owner:
            advance(self, job.parent_id)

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
        self.storage.close()
        self.unaccepted.close()
        self.database.close()
