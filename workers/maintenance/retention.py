"""Apply the retention rules. They remove old inspections, unused models and unaccepted images."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import partial

from ...models.store import retention
from ...models.store.errors import OutageError
from ...models.store.files import trash
from ...models.store.files.references import References
from ...models.store.leader_lease import release_lease, take_lease
from ...models.store.retention import Expired, RetentionRule
from ..ingest.files import COPY_THREADS
from ..periodic import Periodic
from ..service import Service
from .recipes import expire_models, prune_fetched_models

_log = logging.getLogger(__name__)
_LEASE = "retention"
_BATCH = 200
# A sweep ends after this long, so that the trash is emptied and a backup gets its lease.
_ROUND_S = 600


@dataclass
class Removals:
    images: int = 0
    """Inspections that gave up their image and overlay."""
    results: int = 0
    models: int = 0
    kept: int = 0
    """Expired inspections that a review or a label uses."""
    files_deleted: int = 0
    files_waiting: int = 0
    """In the trash, for a later sweep."""

    def to_json(self) -> dict[str, int]:
        return asdict(self)


@contextmanager
def retention_lease(service: Service, *, wait: bool = True) -> Iterator[Callable[[], bool]]:
    """Keep every other process from removing files. Yields a check that the lease still holds."""
    lease_s = service.settings.lease_s
    until_s, lost = 0.0, False

    def renew() -> None:
        nonlocal until_s, lost
        began_s = time.monotonic()
        lost = lost or 0 < until_s < began_s
        if take_lease(service.database, _LEASE, holder=service.name, lease_s=lease_s):
            until_s = began_s + lease_s

    renew()
    while wait and not until_s and not service.closing.wait(0.2):
        renew()
    if not until_s:
        yield lambda: False
        return
    renewer = Periodic("retention's lease", renew, lease_s / 5)
    renewer.start()
    try:
        yield lambda: not lost and time.monotonic() < until_s and not service.closing.is_set()
    finally:
        renewer.stop()
        with suppress(OutageError):
            release_lease(service.database, _LEASE, holder=service.name)


def sweep_if_due(service: Service) -> None:
    """What a long-running process does each minute, unless another is at it."""
    prune_fetched_models(service)
    # With no rule left, what the last one moved to the trash must still be settled.
    if not _is_ruled(service) and not any(trash.stored_keys(service.storage, trash=True)):
        return
    deadline_s = time.monotonic() + _ROUND_S
    with retention_lease(service, wait=False) as holds:
        if holds():
            sweep = _Sweep(service, lambda: holds() and time.monotonic() < deadline_s)
            sweep.empty_trash()
            sweep.expire()
            if sweep.removals.images or sweep.removals.results or sweep.removals.models:
                _log.info("retention: %s", sweep.removals)


def apply_retention(service: Service) -> Removals:
    """Expire all that is due now, and free as much of its room as can safely be freed yet."""
    with retention_lease(service) as holds:
        sweep = _Sweep(service, holds)
        sweep.expire()
        if sweep.moved and service.storage.remote is None:
            time.sleep(trash.MOVED_GRACE_S)
        sweep.empty_trash()
        if not holds():
            raise OutageError("retention was interrupted, and is safe to run again")
        return sweep.removals


def preview_retention(service: Service, rules: list[RetentionRule]) -> Removals:
    """What these rules would expire now. Nothing changes."""
    removals, references = Removals(), References()
    for rule in rules:
        for results in (False, True):
            for batch in _batches(service, rule, results):
                with service.database.read() as connection:
                    kept = len(references.inspections(connection, [each.id for each in batch]))
                _count(removals, len(batch) - kept, kept, results)
    return removals


def _is_ruled(service: Service) -> bool:
    with service.database.read() as connection:
        days = [rule.images_days for rule in retention.get_rules(connection)]
        return any(each is not None for each in (*days, retention.get_model_days(connection)))


def _batches(service: Service, rule: RetentionRule, results: bool) -> Iterator[list[Expired]]:
    after = None
    while True:
        with service.database.read() as connection:
            batch = retention.expired(connection, rule, results=results, after=after, limit=_BATCH)
        if batch:
            yield batch
        if len(batch) < _BATCH:
            return
        after = batch[-1]


def _count(removals: Removals, removed: int, kept: int, results: bool) -> None:
    if results:
        removals.results += removed
    else:
        removals.images += removed
        removals.kept += kept


class _Sweep:
    def __init__(self, service: Service, may_go_on: Callable[[], bool]) -> None:
        self.removals = Removals()
        self.moved = False
        self._service = service
        self._may_go_on = may_go_on
        self._references = References()

    def expire(self) -> None:
        if _is_ruled(self._service):
            self._expire_unaccepted()
        if (days := self._service.database.query(retention.get_model_days)) is not None:
            self.removals.models = expire_models(self._service, days)
            self.moved |= bool(self.removals.models)
        for rule in self._rules():
            for results in (False, True):
                for batch in _batches(self._service, rule, results):
                    # A rule that was typed wrongly stops as soon as it is corrected.
                    if not self._may_go_on() or rule not in self._rules():
                        return
                    self._expire(rule, batch, results)

    def empty_trash(self) -> None:
        storage = self._service.storage
        with ThreadPoolExecutor(COPY_THREADS) as pool:
            for keys in trash.stored_keys(storage, trash=True):
                for start in range(0, len(keys), _BATCH):
                    batch = keys[start : start + _BATCH]
                    # First the age and then the references, or a commit could fall between the two.
                    waited = list(pool.map(partial(trash.has_waited, storage), batch))
                    held = self._held(batch)
                    if not self._may_go_on():
                        return
                    ripe = {key for key, old in zip(batch, waited, strict=True) if old} - held
                    list(pool.map(partial(trash.take_back, storage), held))
                    list(pool.map(partial(trash.destroy, storage), ripe))
                    self.removals.files_deleted += len(ripe)
                    self.removals.files_waiting += len(batch) - len(ripe) - len(held)

    def _held(self, keys: list[str]) -> set[str]:
        # First the notes, since one is struck only after its row is committed.
        awaited = self._service.unaccepted.awaited().intersection(keys)
        return awaited | self._service.database.query(self._references.files, keys)

    def _expire_unaccepted(self) -> None:
        for keys in self._service.unaccepted.abandoned(for_s=trash.STORED_GRACE_S):
            for start in range(0, len(keys), _BATCH):
                if not self._may_go_on():
                    return
                batch = keys[start : start + _BATCH]
                self._discard(set(batch) - self._held(batch))
            trash.destroy_parts(self._service.storage, keys)

    def _discard(self, keys: set[str]) -> None:
        with ThreadPoolExecutor(COPY_THREADS) as pool:
            list(pool.map(partial(trash.move_to_trash, self._service.storage), keys))
        self.moved |= bool(keys)

    def _rules(self) -> list[RetentionRule]:
        return self._service.database.query(retention.get_rules)

    def _expire(self, rule: RetentionRule, batch: list[Expired], results: bool) -> None:
        database, references = self._service.database, self._references
        with database.read() as connection:
            ids = {each.id for each in batch}
            ids -= references.inspections(connection, ids)
            keys = {key for each in batch if each.id in ids for key in each.keys}
            keys -= references.files(connection, keys, apart_from=ids)
        # Files move before rows change, so that a crash between the two strands no file.
        self._discard(keys)
        if ids:
            with database.write() as connection:
                ids = retention.lock_unchanged(connection, rule, ids)
                ids -= references.inspections(connection, ids)
                (retention.forget_results if results else retention.forget_files)(connection, ids)
        _count(self.removals, len(ids), len(batch) - len(ids), results)
