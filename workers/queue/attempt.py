"""What a running job sees."""

import time
from typing import Generic, TypeVar

from ...models.store.database import Database
from ...models.store.jobs.records import Job, list_children

Context = TypeVar("Context")


class Superseded(BaseException):
    """The job was cancelled or handed to another worker. No `except Exception` swallows this."""


class Attempt(Generic[Context]):
    """One worker's hold on one job. The queue hands `service` on, and does not look into it."""

    def __init__(self, service: Context, database: Database, job: Job) -> None:
        self.service = service
        self.job = job
        self._database = database
        self.superseded = False
        self.renewed_s = time.monotonic()
        self.reported = self.stored = (job.progress, job.stage)

    def progress(self, fraction: float, stage: str | None = None) -> None:
        """Note how far the job is (0 to 1), and stop it if it was cancelled. It costs no I/O."""
        if self.superseded:
            raise Superseded
        self.reported = (float(fraction), stage)

    def children(self) -> list[Job]:
        """The children of the round that has just ended, in the order that they were given."""
        return self._database.query(list_children, self.job.id, self.job.round)
