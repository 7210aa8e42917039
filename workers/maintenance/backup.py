"""Back up a running service into a folder, and restore it onto any database and storage.

The folder holds `files/`, which all its backups share, and one `snapshot-TIME.zip` per backup.
A snapshot gets its name last, so one that is there is complete.
"""

import hashlib
import json
import logging
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, cast
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from ...models.archive import replacing
from ...models.errors import ArchiveError, UsageError
from ...models.store import snapshot
from ...models.store.database import SCHEMA_REVISION
from ...models.store.errors import DamagedFileError, NotFoundError
from ...models.store.files.checksums import is_sound
from ...models.store.files.storage import Category, Storage, content_hash, is_key, sync_folder
from ...models.store.files.trash import stored_keys
from ...models.store.jobs.records import FLEET
from ...models.store.tables.base import utc_now
from ..ingest.files import COPY_THREADS
from ..service import Service
from .retention import retention_lease

_log = logging.getLogger(__name__)
FORMAT = 1
_KIND = "sparsight backup"
_MANIFEST = "manifest.json"
_FILE_LIST = "files.txt"

Progress = Callable[[float, str], object]


@dataclass(frozen=True)
class BackupSummary:
    snapshot: str
    inspections: int
    files: int
    unusable: list[str]
    """Keys of files that were missing or damaged. All the rest was copied."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class _Snapshot:
    path: Path
    number: int
    """Its place among its folder's backups, whatever the clock said. Up to 0.2.0 it is 0."""
    last_job_id: int


def back_up(service: Service, folder: Path, progress: Progress = lambda *_: None) -> BackupSummary:
    """Add a snapshot to `folder`, and the files that it lacks or holds damaged."""
    storage = service.storage
    if storage.remote is None and (folder / "files").resolve() == Path(storage.root).resolve():
        raise UsageError(f"{folder} holds the service's own files: back up to another place")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder / _name_for_now()
    copy = partial(_copy_out, storage, folder / "files")
    progress(0.0, "waiting for retention to pause")
    with (
        retention_lease(service),
        replacing(path) as file,
        ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive,
        tempfile.TemporaryFile("w+", dir=folder) as needed,
    ):
        progress(0.0, "copying the database")
        tables = snapshot.dump_tables(service.database, archive, partial(print, file=needed))
        # Files are stored before their rows, so a listing made now misses none of the snapshot's.
        listed = chain.from_iterable(chain(stored_keys(storage), stored_keys(storage, trash=True)))
        count, failed = 0, set[str]()
        with archive.open(_FILE_LIST, "w", force_zip64=True) as names:
            for key, copied in _each(copy, listed):
                if copied:
                    names.write(f"{key}\n".encode())
                    count += 1
                else:
                    failed.add(key)
                progress(0.0, f"{count:,} files")
        needed.seek(0)
        unusable = {
            key
            for key in map(str.strip, needed)
            if key in failed or not (folder / "files" / key).exists()
        }
        for each in (*folder.glob("files/*/*/"), *folder.glob("files/*/"), *folder.glob("files/")):
            sync_folder(each)
        manifest = {"kind": _KIND, "format": FORMAT, "schema": SCHEMA_REVISION, "files": count}
        manifest["number"] = 1 + max((each.number for each in _snapshots(folder)), default=0)
        archive.writestr(_MANIFEST, json.dumps(manifest | tables, indent=2))
    sync_folder(folder)
    return BackupSummary(str(path), tables["rows"]["inspections"], count, sorted(unusable))


def restore(service: Service, source: Path, progress: Progress = lambda *_: None) -> BackupSummary:
    """Load a snapshot, or a folder's latest, into an empty database. Safe to run again."""
    path = _latest(source) if source.is_dir() else source
    if path is None or not path.is_file():
        raise UsageError(f"{source}: there is no backup there")
    service.database.query(snapshot.require_empty)
    with _reading(path) as archive:
        manifest = json.loads(archive.read(_MANIFEST))
        if manifest["kind"] != _KIND:
            raise ValueError("it is of another kind")
        if manifest["format"] > FORMAT or manifest["schema"] > SCHEMA_REVISION:
            raise ArchiveError(f"{path} is from a later release: upgrade Sparsight")
        if manifest["files"] and not (path.parent / "files").is_dir():
            raise ArchiveError(f"{path}: the backup's `files` folder must lie beside it")
        copy = partial(_copy_in, service.storage, path.parent / "files")
        count, unusable = 0, []
        with archive.open(_FILE_LIST) as names:
            for key, copied in _each(copy, (name.decode().strip() for name in names)):
                count += copied
                unusable += [] if copied else [key]
                progress(count / manifest["files"], "copying files")
        progress(1.0, "loading the database")
        # An embedded worker adopts the jobs of an owner that has no live process.
        owner = FLEET if service.owner == FLEET else "restored"
        snapshot.load_tables(
            service.database,
            archive,
            names=manifest["rows"],
            revision=manifest["schema"],
            last_job_id=manifest["last_job_id"],
            owner=owner,
        )
        return BackupSummary(str(path), manifest["rows"]["inspections"], count, unusable)


def _snapshots(folder: Path) -> Iterator[_Snapshot]:
    """Those that can be read."""
    for path in folder.glob("snapshot-*.zip"):
        with suppress(ArchiveError), _reading(path) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            yield _Snapshot(path, manifest.get("number", 0), manifest["last_job_id"])


def _latest(folder: Path) -> Path | None:
    """The one that was made last. A name shows only what the clock said at the time."""
    by_name = max(folder.glob("snapshot-*.zip"), default=None)
    readable = list(_snapshots(folder))
    if by_name not in {each.path for each in readable}:
        return by_name  # so that its damage is reported, and no older one is quietly taken
    latest = max(readable, key=lambda each: (each.number, each.path))
    if not latest.number and len(readable) > 1:
        fullest = max(readable, key=lambda each: (each.last_job_id, each.path))
        if fullest != latest or latest.path.name > _name_for_now():
            raise UsageError(
                f"it is not clear which backup in {folder} is the latest: {latest.path.name} has "
                "the latest date, but that date lies in the future or another holds later "
                "results. Name the snapshot to restore, in place of the folder"
            )
    return latest.path


def _name_for_now() -> str:
    return f"snapshot-{utc_now():%Y%m%dT%H%M%S.%fZ}.zip"


@contextmanager
def _reading(path: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(path) as archive:
            yield archive
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError, zlib.error) as error:
        raise ArchiveError(f"{path} is damaged or is no Sparsight backup: {error}") from error


def _each(copy: Callable[[str], bool], keys: Iterable[str]) -> Iterator[tuple[str, bool]]:
    remaining = iter(keys)
    with ThreadPoolExecutor(COPY_THREADS) as pool:
        while batch := list(islice(remaining, 64)):
            yield from zip(batch, pool.map(copy, batch), strict=True)


def _copy_out(storage: Storage, files: Path, key: str) -> bool:
    """Whether the backup now holds the file sound. Either copy of a model repairs the other."""
    copy = files / key
    if not _holds(copy):
        try:
            with replacing(copy) as file:
                storage.copy_to(key, file)
        except (NotFoundError, DamagedFileError):
            return False
    elif key.startswith("models/"):
        try:
            with Path(os.devnull).open("wb") as nowhere:
                storage.copy_to(key, nowhere)
        except (NotFoundError, DamagedFileError):
            storage.put_saved(partial(shutil.copyfile, copy))
            _log.warning("the stored file %s was damaged, and was repaired from the backup", key)
    return True


def _holds(copy: Path) -> bool:
    try:
        return is_sound(copy)
    except OSError:
        return False


def _copy_in(storage: Storage, files: Path, key: str) -> bool:
    if not is_key(key):
        raise ValueError(f"{key[:80]!r} names no stored file")
    try:
        data = (files / key).read_bytes()
    except FileNotFoundError:
        return False
    if hashlib.sha256(data).hexdigest() != content_hash(key):
        return False
    storage.put(data, cast(Category, key.partition("/")[0]), digest=content_hash(key))
    return True
