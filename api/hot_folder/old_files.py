"""The files that were there at the start: feed them in behind new frames, or skip them."""

from collections.abc import Sequence

from ...models.store import watched
from ...models.store.jobs import presence
from ...models.store.jobs.records import open_among
from ...models.store.recipes import Version
from ...models.store.watched import Taken
from ...workers.service import Service
from .settling import stamp_of

_AHEAD_PIXELS = 2**20
"""Small images are so quick that a few dozen delay a new frame less than one large one."""
_MOST_AHEAD = 64
_ROWS_A_COMMIT = 500


class Throttle:
    """Lets in only enough old files to keep the workers busy, since the queue has no fast lane."""

    def __init__(self, service: Service, version: Version) -> None:
        self._service = service
        pixels = (version.contents.width or 1) * (version.contents.height or 1)
        self._least = min(_AHEAD_PIXELS // pixels, _MOST_AHEAD)
        self.open: list[int] = []
        """Inspections that were accepted with old files, and may not have ended."""

    def room(self) -> int:
        """How many old files may be accepted now."""
        with self._service.database.read() as connection:
            self.open = list(open_among(connection, self.open))
            workers = presence.live_workers(connection)
        slots = sum(worker.slots for worker in workers if worker.owner == self._service.owner)
        return max(self._least, slots + 1) - len(self.open)


def skip_files(service: Service, recipe_id: int, paths: Sequence[str]) -> list[Taken]:
    """Record files as taken without reading them, so that no later start inspects them either."""
    skipped: list[Taken] = []
    for start in range(0, len(paths), _ROWS_A_COMMIT):
        stamps = {path: stamp_of(path) for path in paths[start : start + _ROWS_A_COMMIT]}
        with service.database.write() as connection:
            skipped += (
                watched.record(connection, recipe_id, path, stamp, "", same_as=None)
                for path, stamp in stamps.items()
                if stamp is not None
            )
    return skipped
