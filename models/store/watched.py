"""Which files of hot folders have been taken. A row is committed with its inspection."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple
from urllib.parse import quote_from_bytes, unquote_to_bytes

import sqlalchemy as sa

from .tables.base import MAX_ID, utc_now
from .tables.operation import watched_files
from .tables.recipes import recipes

REMEMBER_DAYS = 7
"""How long a file that has gone is recognised when it comes back, under any name."""

_own = watched_files.c
_BY_CONTENT = sa.select(watched_files).where(
    _own.content_hash.in_(sa.bindparam("hashes", expanding=True)),
    _own.modified_ns.in_(sa.bindparam("times", expanding=True)),
)
_INSERT = watched_files.insert().returning(_own.id)


class Stamp(NamedTuple):
    """What a listing tells about a file. While it is the same, so is the content."""

    size_bytes: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        times = (max(-MAX_ID, min(t, MAX_ID)) for t in (status.st_mtime_ns, status.st_ctime_ns))
        return cls(status.st_size, *times)


@dataclass(frozen=True, slots=True)
class Taken:
    id: int
    path: str
    stamp: Stamp
    content_hash: str
    deleted: bool = False


def taken_under(connection: sa.Connection, recipe_id: int, folder: str) -> Iterator[Taken]:
    """The files that were last seen in a folder, oldest first."""
    query = sa.select(watched_files).where(
        _own.recipe_id == recipe_id,
        _own.gone_at.is_(None),
        _own.path.startswith(_encoded(folder), autoescape=True),
    )
    return map(_taken, connection.execute(query.order_by(_own.id).execution_options(yield_per=999)))


def twins(
    connection: sa.Connection, recipe_id: int, files: Sequence[tuple[str, Stamp]]
) -> list[list[Taken]]:
    """For each content hash and stamp, the files with that content that were written at the
    same instant: renamed, or copies."""
    keys = [(digest, stamp.modified_ns) for digest, stamp in files]
    wanted = {"hashes": [key[0] for key in keys], "times": [key[1] for key in keys]}
    found: dict[tuple[str, int], list[Taken]] = defaultdict(list)
    for row in connection.execute(_BY_CONTENT, wanted):
        if row.recipe_id == recipe_id:
            found[row.content_hash, row.modified_ns].append(_taken(row))
    return [found[key] for key in keys]


def lock_recipe(connection: sa.Connection, recipe_id: int) -> None:
    """Make watchers of one recipe commit in turn, so that each sees what the other took."""
    lock = sa.select(recipes.c.id).where(recipes.c.id == recipe_id).with_for_update(key_share=True)
    connection.execute(lock)


def record(
    connection: sa.Connection,
    recipe_id: int,
    path: str,
    stamp: Stamp,
    content_hash: str,
    *,
    same_as: Taken | None,
) -> Taken:
    values = {"path": _encoded(path), "gone_at": None, **stamp._asdict()}
    if same_as is not None:
        connection.execute(watched_files.update().where(_own.id == same_as.id), values)
        return Taken(same_as.id, path, stamp, content_hash)
    values |= {"recipe_id": recipe_id, "content_hash": content_hash}
    row_id = connection.execute(_INSERT, values).scalar_one()
    return Taken(row_id, path, stamp, content_hash)


def mark_gone(connection: sa.Connection, files: Collection[Taken], *, deleted: bool) -> None:
    """A row that has since followed its file to a new name is left alone."""
    if files:
        update = watched_files.update().where(
            _own.id == sa.bindparam("target"), _own.path == sa.bindparam("last_path")
        )
        rows = [{"target": file.id, "last_path": _encoded(file.path)} for file in files]
        connection.execute(update.values(gone_at=utc_now(), deleted=_own.deleted | deleted), rows)


def forget_long_gone(connection: sa.Connection, recipe_id: int, folder: str) -> None:
    old = sa.select(_own.id).where(
        _own.gone_at < utc_now() - timedelta(days=REMEMBER_DAYS),
        _own.recipe_id == recipe_id,
        _own.path.startswith(_encoded(folder), autoescape=True),
    )
    connection.execute(watched_files.delete().where(_own.id.in_(old.limit(20_000))))


def _encoded(path: str) -> str:
    return quote_from_bytes(os.fsencode(path))


def _taken(row: sa.Row[Any]) -> Taken:
    stamp = Stamp(row.size_bytes, row.modified_ns, row.changed_ns)
    path = os.fsdecode(unquote_to_bytes(row.path))
    return Taken(row.id, path, stamp, row.content_hash, row.deleted)
