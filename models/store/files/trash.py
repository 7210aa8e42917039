"""List stored files, and move them to the trash and out of it.

A file is stored before the row that names it is committed, and identical images share a file. So
a file that no row names may be about to be needed, and no lock spans SQL and an object store.
Hence the trash: a file there can still be read, and goes for good only when it was last stored
an hour ago and still no row names it. An image stored after the move gets a file of its own.
"""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from .storage import Storage, is_key, storage_outages

STORED_GRACE_S = 3600.0
"""The longest that may pass between storing a file and committing the row that names it."""
MOVED_GRACE_S = 5.0
"""The same, for a key that was copied from another row."""


def stored_keys(storage: Storage, *, trash: bool = False) -> Iterator[list[str]]:
    """Every key, a folder at a time."""
    root = f"{storage.root}/trash" if trash else storage.root
    for category in _names(storage, root):
        if category != "trash" and category.isalpha():
            for folder in _names(storage, f"{root}/{category}"):
                names = _names(storage, f"{root}/{category}/{folder}")
                yield list(filter(is_key, (f"{category}/{folder}/{name}" for name in names)))


def move_to_trash(storage: Storage, key: str) -> None:
    _move(storage, storage.address(key), storage.trash_address(key))


def take_back(storage: Storage, key: str) -> None:
    if storage.remote is None:
        # It may replace a copy that was stored a moment ago, whose time must not be lost.
        with storage_outages(key, reading=False), suppress(FileNotFoundError):
            os.utime(storage.trash_address(key))
    _move(storage, storage.trash_address(key), storage.address(key))


def has_waited(storage: Storage, key: str) -> bool:
    """Whether any row that was about to name this file of the trash has been committed."""
    address = storage.trash_address(key)
    with storage_outages(key, reading=False), suppress(FileNotFoundError):
        if storage.remote is not None:
            # An object store moves by copying, so this is no earlier than the last upload.
            return time.time() - storage.remote.modified(address).timestamp() >= STORED_GRACE_S
        status = Path(address).stat()
        return time.time() >= max(status.st_mtime + STORED_GRACE_S, status.st_ctime + MOVED_GRACE_S)
    return False


def destroy(storage: Storage, key: str) -> None:
    """Delete a file of the trash."""
    with storage_outages(key, reading=False), suppress(FileNotFoundError):
        (os.unlink if storage.remote is None else storage.remote.rm_file)(
            storage.trash_address(key)
        )


def destroy_parts(storage: Storage, keys: Iterable[str]) -> None:
    """Delete the half-written files that a crash left beside local files, over an hour ago."""
    if storage.remote is not None:
        return
    for folder in {Path(storage.address(key)).parent for key in keys}:
        for part in folder.glob(".*.part"):
            with storage_outages(part.name, reading=False), suppress(FileNotFoundError):
                if time.time() - part.stat().st_mtime >= STORED_GRACE_S:
                    part.unlink()


def _move(storage: Storage, source: str, target: str) -> None:
    with storage_outages(source, reading=False), suppress(FileNotFoundError):
        if storage.remote is None:
            Path(target).parent.mkdir(parents=True, exist_ok=True)
            Path(source).replace(target)
        elif storage.remote.async_impl:
            storage.remote.cp_file(source, target)
            storage.remote.rm_file(source)
        else:
            storage.remote.makedirs(target.rpartition("/")[0], exist_ok=True)
            storage.remote.mv(source, target)


def _names(storage: Storage, folder: str) -> list[str]:
    with storage_outages(folder, reading=False), suppress(FileNotFoundError, NotADirectoryError):
        if storage.remote is None:
            return sorted(os.listdir(folder))  # noqa: PTH208
        listed = storage.remote.ls(folder, detail=False)
        return sorted(path.rstrip("/").rpartition("/")[2] for path in listed)
    return []
