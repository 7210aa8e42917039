"""What a running job sees."""

import time
from typing import TYPE_CHECKING

from ..models.store.jobs import Job, list_children

if TYPE_CHECKING:
    from .service import Service


class Superseded(BaseException):
    """The job was cancelled or handed to another worker. No `except Exception` swallows this."""


class Attempt:
    """One worker's hold on one job."""

    def __init__(self, service: "Service", job: Job) -> None:
        self.service = service
        self.job = job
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
        with self.service.database.read() as connection:
            return list_children(connection, self.job.id, self.job.round)
