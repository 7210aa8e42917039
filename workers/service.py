"""One process's handle on the database, the storage and the queue. Operations take it first."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from ..models.settings import Settings
from ..models.store.files.storage import Storage, key_of
from ..models.store.files.unaccepted import Unaccepted
from .loading import Loader
from .outputs import register_outputs
from .queue.job_queue import JobQueue, JobTransaction
from .queue.kinds import Kinds


class Service(JobQueue):
    """The queue, with the stored files that its jobs work on. `kinds` is `jobs.KINDS`."""

    def __init__(
        self, settings: Settings, kinds: Kinds, *, adopts: bool = False, name: str | None = None
    ) -> None:
        self.storage = Storage(settings)
        super().__init__(settings, kinds, adopts=adopts, name=name)
        self.unaccepted = Unaccepted(
            settings.home, database=self.database.name, storage=self.storage.root
        )
        self.loader = Loader(self.database, self.storage)
        self.head_starts: dict[tuple[int | None, str], Future[Any]] = {}
        """`examine` of frames that were still being stored, by version id and key."""

    def start(self) -> None:
        if not self._started:
            register_outputs(self)
        super().start()

    def take_in(self, data: bytes, *, digest: str | None = None) -> str:
        """Store an image that is about to be submitted, so that retention finds it if it never is.

        `digest` is its SHA-256, for a caller that has it already.
        """
        digest = digest or hashlib.sha256(data).hexdigest()
        self.unaccepted.note(key_of("images", digest))
        return self.storage.put(data, digest=digest)

    @contextmanager
    def submitting(self) -> Iterator[JobTransaction]:
        with super().submitting() as transaction:
            yield transaction
        self.unaccepted.strike(transaction.files)

    def _release(self) -> None:
        self.storage.close()
        self.unaccepted.close()
        super()._release()
