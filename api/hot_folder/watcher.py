"""Follow a folder: notice files, wait until they settle, and hand them in."""

import logging
import os
import time
from collections import deque
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path

from ...models.errors import SparsightError, UsageError
from ...models.imaging.files import is_image_name, is_junk_folder, walk_files
from ...models.settings import load_settings
from ...models.store import watched
from ...models.store.errors import NotFoundError, OutageError
from ...models.store.files.storage import key_of
from ...models.store.inspections.results import Result, get_results
from ...models.store.jobs.records import open_among
from ...models.store.watched import Stamp, Taken
from ...workers.examination import inspecting_version
from ...workers.ingest.gate import Gate, Limits
from ...workers.service import Service
from . import settling
from .events import Events
from .old_files import Throttle, skip_files
from .overwriting import Glimpses, record_lost
from .settling import Agenda, Arrival, Settled, Timing, look_at, stamp_of
from .taking import WatchedFolder, delete_taken, take

_log = logging.getLogger(__name__)
_BATCH = 32
_BATCH_BYTES = 128 * 10**6
_SCAN_EVERY_S = 1.0
_FORGET_EVERY_S = 60.0
_REPEAT_WARNING_S = 600.0


class Watcher:
    """All that it holds in memory can be rebuilt from the folder and the database."""

    def __init__(
        self,
        service: Service,
        source: WatchedFolder,
        timing: Timing,
        *,
        delete: bool = False,
        skip_existing: bool = False,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        if not source.folder.is_dir():
            raise UsageError(f"{source.folder}: there is no such folder")
        self._service, self._source, self._timing = service, source, timing
        self._delete, self._clock = delete, clock
        self._gate = Gate(service, load_settings(Limits))
        version = inspecting_version(service, source.recipe)
        self._recipe_id = version.recipe_id
        self._throttle: Throttle | None = Throttle(service, version)
        self._glimpses = Glimpses(service.settings)
        self._prefix = str(source.folder).rstrip(os.sep) + os.sep
        self.accepted: deque[int] = deque()
        """Inspections whose results have not been handed on yet."""
        self.arrivals: dict[str, Arrival] = {}
        self._agenda = Agenda()
        self.unlisted = False
        """Whether the last scan met a folder that it could not read."""
        self._gone: list[Taken] = []
        self._deleted: list[Taken] = []
        self._warned_s: dict[str, float] = {}
        self._forget_at_s = 0.0
        with service.database.read() as connection:
            recorded = watched.taken_under(connection, self._recipe_id, self._prefix)
            self._known = {file.path: file for file in recorded}
        # Rows of files that are not here may belong to another host's folder of the same name.
        paths = self._list()
        self._known = {path: self._known[path] for path in paths if path in self._known}
        if skip_existing:
            unseen = [
                p for p in paths if p not in self._known or self._known[p].stamp != stamp_of(p)
            ]
            skipped = skip_files(service, self._recipe_id, unseen)
            self._gone += (self._known[path] for path in unseen if path in self._known)
            self._known |= {file.path: file for file in skipped}
            _log.info("skipped, and never to be inspected: %d files", len(skipped))
        for path in paths:
            if delete and (known := self._known.get(path)) and known.content_hash:
                del self._known[path]  # to be recognised, and then deleted
            self.notice(path, urgent=False)

    def follow(self, *, once: bool = False) -> Generator[Result | None]:
        """Yield results as they come, and None now and then while there are none.

        With `once`, end when the files that are there have their results.
        """
        events = Events(self._source.folder)
        scan_at_s = self._clock() + _SCAN_EVERY_S
        try:
            if once:
                self._throttle = None  # no new frame will come for old files to hold up
            else:
                events.start()
            while not once or self.arrivals or self.accepted:
                if not once and (began_s := self._clock()) >= scan_at_s:
                    self.scan()
                    # A huge folder is scanned less often, and never for over a tenth of the time.
                    scan_at_s = began_s + max(_SCAN_EVERY_S, 10 * (self._clock() - began_s))
                try:
                    busy = self.step()
                    yield from self.results() or [None]
                    wait_s = 0.0 if busy else 0.03 if self.arrivals or self.accepted else 0.5
                except SparsightError as error:
                    if once and not isinstance(error, OutageError):
                        raise
                    self._warn(f"{error}; files wait in the folder")
                    wait_s = 0.0
                    yield None
                    time.sleep(1.0)
                for path in sorted(filter(self._is_wanted, events.wait(wait_s))):
                    self.touched(path)
        finally:
            events.stop()

    def scan(self) -> None:
        paths = self._list()
        for path in paths:
            self.notice(path)
        if not self.unlisted:
            for path in self._known.keys() - set(paths):
                self._gone.append(self._known.pop(path))
        # Not as soon as a file has gone: some cameras delete a frame and then write the next.
        self._glimpses.keep_only(self.arrivals.__contains__)

    def touched(self, path: str) -> None:
        """The system says that this file has changed."""
        known = self._known.get(path)
        if settling.CHANGE_TIME_IS_CREATION and known and known.stamp == stamp_of(path):
            # A copy that keeps its size and time has kept its stamp, so only its content can tell.
            self._gone.append(self._known.pop(path))
        self.notice(path)

    def notice(self, path: str, *, urgent: bool = True) -> None:
        """Compare one file with what is known of it."""
        stamp, now_s = stamp_of(path), self._clock()
        known, arrival = self._known.get(path), self.arrivals.get(path)
        if stamp is None:
            self.arrivals.pop(path, None)
            if known is not None:
                self._gone.append(self._known.pop(path))
        elif known is not None and (stamp == known.stamp or not any(stamp)):
            # A share that stops answering does not turn its files into new ones.
            self.arrivals.pop(path, None)
        elif arrival is None:
            self._expect(path, Arrival(stamp, now_s, now_s, urgent=urgent))
            if urgent:
                self._glimpse(path, stamp, reused=known is not None)
        elif stamp != arrival.stamp:
            self._expect(path, Arrival(stamp, arrival.noticed_s, now_s))
            self._glimpse(path, stamp, reused=True)
            if now_s - arrival.noticed_s > self._timing.patience_s:
                self._warn(f"{path} keeps changing, so it cannot be taken: is it overwritten?")

    def step(self) -> bool:
        """Take a batch of the files that have settled. True if there were any."""
        files = self._settled()
        while lost := self._glimpses.lost:
            if not self._is_elsewhere(lost[0].path, lost[0].stamp):
                self.accepted += record_lost(self._service, self._gate, self._source, lost[0])
            lost.popleft()
        if files:
            records, ids = take(self._service, self._gate, self._source, files, self._known)
            self.accepted += ids
            if self._throttle and files[-1].old:
                self._throttle.open += ids
            if len(ids) < len(records):
                _log.info("recognised as inspected before: %d files", len(records) - len(ids))
            for record, file in zip(records, files, strict=True):
                self._remember(record, delete=self._delete and file.whole)
        self._tidy()
        return bool(files)

    def results(self) -> list[Result]:
        """Those of the oldest accepted files that have their verdict."""
        ids = list(islice(self.accepted, 2 * _BATCH))
        if not ids:
            return []
        found: list[Result] = []
        with self._service.database.read() as connection:
            pending = open_among(connection, ids)
            ended = [each for each in ids if each not in pending]
            try:
                found = get_results(connection, ended) if ended else []
            except NotFoundError:  # retention was quicker
                for each in ended:
                    with suppress(NotFoundError):
                        found += get_results(connection, [each])
        pending |= {result.id for result in found if result.verdict is None}  # just retried
        for _ in ids:
            self.accepted.popleft()
        self.accepted.extendleft(each for each in reversed(ids) if each in pending)
        return [result for result in found if result.id not in pending]

    def _list(self) -> list[str]:
        def unreadable(folder: Path, error: OSError) -> None:
            if folder == self._source.folder or not isinstance(error, FileNotFoundError):
                self.unlisted |= folder.name != "lost+found"
                self._warn(f"{folder} cannot be read ({error.strerror}); it is tried again")

        self.unlisted = False
        files = walk_files(self._source.folder, on_error=unreadable)
        return [str(path) for path in files if is_image_name(path)]

    def _is_wanted(self, path: str) -> bool:
        if not path.startswith(self._prefix) or not is_image_name(path):
            return False
        parent = Path(path).parent
        if any(map(is_junk_folder, parent.relative_to(self._source.folder).parts)):
            return False
        # A folder behind a link has several names. The scan keeps to one of them.
        return os.path.realpath(parent) == str(parent)

    def _expect(self, path: str, arrival: Arrival) -> None:
        self.arrivals[path] = arrival
        self._agenda.add(path, arrival)

    def _glimpse(self, path: str, stamp: Stamp, *, reused: bool) -> None:
        self._glimpses.look(path, stamp, reused=reused, last_taken=partial(self._last_taken, path))

    def _last_taken(self, path: str) -> bytes:
        with suppress(SparsightError):
            if (known := self._known.get(path)) and known.content_hash:
                return self._service.storage.get(key_of("images", known.content_hash))
        return b""

    def _is_elsewhere(self, path: str, stamp: Stamp) -> bool:
        """Whether a file of this size and time lives on under another name."""
        files = chain(self.arrivals.items(), self._known.items())
        return any(name != path and file.stamp[:2] == stamp[:2] for name, file in files)

    def _settled(self) -> list[Settled]:
        self._agenda.release(self._clock())
        files: list[Settled] = []
        most = min(_BATCH, self._gate.limits.max_backlog)
        room = self._throttle.room() if self._throttle and self.arrivals else most
        while len(files) < most and sum(len(f.data or b"") for f in files) < _BATCH_BYTES:
            if (entry := self._agenda.pop(only_urgent=len(files) >= room)) is None:
                break
            path, arrival = entry
            if self.arrivals.get(path) is arrival:
                self.notice(path)
            if self.arrivals.get(path) is arrival:
                # It stays on the agenda until it is committed, whatever fails before that.
                file = look_at(path, arrival, self._timing, self._service.settings, self._clock())
                self._agenda.add(path, arrival)
                if file is not None:
                    files.append(file)
        return files

    def _remember(self, record: Taken, *, delete: bool) -> None:
        del self.arrivals[record.path]
        self._glimpses.drop(record.path)
        replaced = self._known.get(record.path)
        if replaced is not None and replaced.id != record.id:
            self._gone.append(replaced)
        self._known[record.path] = record
        try:
            if delete and delete_taken(record):
                self._deleted.append(self._known.pop(record.path))
        except OSError as error:
            self._warn(f"cannot delete in {Path(record.path).parent}: {error.strerror}")

    def _tidy(self) -> None:
        # An empty folder may be a share that is not mounted, whose files will all be back.
        forget = self._clock() >= self._forget_at_s and bool(self._known or self._deleted)
        if self._gone or self._deleted or forget:
            gone = [file for file in self._gone if self._known.get(file.path) != file]
            with self._service.database.write() as connection:
                watched.mark_gone(connection, gone, deleted=False)
                watched.mark_gone(connection, self._deleted, deleted=True)
                if forget and not self._old_files_wait():
                    watched.forget_long_gone(connection, self._recipe_id, self._prefix)
            self._gone, self._deleted = [], []
            if forget:
                self._forget_at_s = self._clock() + _FORGET_EVERY_S

    def _old_files_wait(self) -> bool:
        long_ago_ns = time.time_ns() - watched.REMEMBER_DAYS * 86_400 * 10**9
        return any(each.stamp.modified_ns < long_ago_ns for each in self.arrivals.values())

    def _warn(self, text: str) -> None:
        now_s = self._clock()
        self._warned_s = {k: t for k, t in self._warned_s.items() if now_s - t < _REPEAT_WARNING_S}
        if text not in self._warned_s:
            self._warned_s[text] = now_s
            _log.warning("%s", text)
