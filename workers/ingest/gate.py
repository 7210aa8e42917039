"""Take images from a client only while there is room for them. What is refused is not accepted."""

import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from pydantic import Field
from sqlalchemy.exc import IntegrityError

from ...models.errors import UsageError
from ...models.settings import Environment
from ...models.store.errors import ConflictError, OutageError
from ...models.store.inspections.recording import NewInspection, already_accepted
from ...models.store.inspections.results import get_results
from ...models.store.names import checked_name
from ...models.store.recipes import Version
from ...models.store.statistics.recent import Backlog, backlogs
from ..queue.kinds import Queue
from ..service import Service
from .accepting import submit_inspections
from .disk import require_room

MAX_KEY_LENGTH = 128
_RECOUNT_AFTER_S = 0.5
_POSITION_MARK = "№"


class Limits(Environment):
    max_upload_mb: int = Field(default=256, ge=1)
    """The body of a request that submits images."""
    max_batch: int = Field(default=100, ge=1, le=1000)
    max_backlog: int = Field(default=10_000, ge=1)
    """Images that may wait for their verdict before more are refused."""
    max_dataset_mb: int = Field(default=8192, ge=1)
    """The body of a request that uploads a dataset, and its size once unzipped."""
    max_dataset_files: int = Field(default=20_000, ge=1)
    max_uploads: int = Field(default=128, ge=1)
    """Request bodies that one server holds at a time."""


class TooLargeError(UsageError):
    """A request past a stated limit. Sending it again will not help."""

    code = "too_large"


class Gate:
    """Thread-safe. Other processes' images are seen within half a second."""

    def __init__(self, service: Service, limits: Limits) -> None:
        self._service = service
        self.limits = limits
        self._lock = threading.Lock()
        self._waiting = 0
        self._entering = 0
        self._counted_s = -math.inf

    def check(self) -> None:
        """Raise OutageError if even one image would be refused just now."""
        with self.admitting(1, keep=False):
            pass

    def accept(
        self, version: Version, images: Sequence[NewInspection], key: str | None = None
    ) -> list[int]:
        """Accept all the images or none. A resend under `key` gets its ids, however full we are."""
        if len(images) > (most := min(self.limits.max_batch, self.limits.max_backlog)):
            raise TooLargeError(f"a batch holds at most {most} images (SPARSIGHT_MAX_BATCH)")
        # One more than there are images, to notice that the first request had more.
        keys = [] if key is None else _keys(key, len(images) + 1)
        if keys and (earlier := self._earlier(version, images, keys)):
            return earlier
        with self.admitting(len(images)):
            stored = [
                replace(
                    image,
                    key=self._service.take_in(image.read()) if image.read else image.key,
                    idempotency_key=keys[position] if keys else None,
                )
                for position, image in enumerate(images)
            ]
            try:
                return submit_inspections(self._service, version, stored)
            except IntegrityError:
                # A request with the same key has committed in the meantime.
                if earlier := self._earlier(version, images, keys):
                    return earlier
                raise

    def has_accepted(self, version: Version, key: str) -> bool:
        """Whether the recipe has an image under this idempotency key."""
        query = self._service.database.query
        return bool(query(already_accepted, version.recipe_id, _keys(key, 1)))

    def _earlier(
        self, version: Version, images: Sequence[NewInspection], keys: list[str]
    ) -> list[int]:
        with self._service.database.read() as connection:
            known = already_accepted(connection, version.recipe_id, keys)
            if not known:
                return []
            accepted = [known[key] for key in keys if key in known]
            results = get_results(connection, [each.id for each in accepted])
        used = f"the idempotency key {keys[0]!r} was used for"
        if len(accepted) != len(images):
            raise ConflictError(f"{used} another number of images")
        for image, each, result in zip(images, accepted, results, strict=True):
            if image.content_hash != each.content_hash:
                raise ConflictError(f"{used} another image")
            for name, value in vars(image.origin).items():
                if value != getattr(result.origin, name):
                    raise ConflictError(f"{used} an image with another {name}")
        return [each.id for each in accepted]

    @contextmanager
    def admitting(self, count: int, *, size_bytes: int = 0, keep: bool = True) -> Iterator[None]:
        """Hold places in the backlog while their images are stored, or raise OutageError."""
        service, most = self._service, self.limits.max_backlog
        require_room(service.settings, size_bytes)
        with self._lock:
            stale = time.monotonic() - self._counted_s > _RECOUNT_AFTER_S
            if stale or self._waiting + self._entering + count > most:
                queues = service.database.query(backlogs, owner=service.owner)
                self._waiting = queues.get(Queue.INSPECT, Backlog()).jobs
                self._counted_s = time.monotonic()
            if self._waiting + self._entering + count > most:
                raise OutageError(
                    f"the backlog is full: {self._waiting + self._entering} images wait, and the "
                    f"most is {most} (SPARSIGHT_MAX_BACKLOG)",
                    cause="backlog",
                )
            self._entering += count
        try:
            yield
        finally:
            with self._lock:
                self._entering -= count
                self._waiting += count if keep else 0


def _keys(key: str, count: int) -> list[str]:
    # Doubled, so that no client's own key can pass for that of an image in a batch.
    key = checked_name(key, "the idempotency key").replace(_POSITION_MARK, 2 * _POSITION_MARK)
    return [key, *(f"{key}{_POSITION_MARK}{position}" for position in range(1, count))]
