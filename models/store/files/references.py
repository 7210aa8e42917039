"""Who still needs a stored file or an inspection, read off the schema so that none is forgotten.

A column named `key` or `*_key` holds the file that it names. A column named `inspection_id` or
`*_inspection_id`, or with a foreign key to an inspection, holds the inspection and its files,
unless its table is marked `info={"derived": True}`.
"""

from collections.abc import Collection, Iterable
from typing import Any

import sqlalchemy as sa

from ..tables import every_table
from ..tables.inspections import inspections, regions


def file_columns() -> list[sa.Column[Any]]:
    return [
        column
        for table in every_table()
        for column in table.c
        if _named(column, "key") and column.name != "idempotency_key"
    ]


def inspection_columns() -> list[sa.Column[Any]]:
    return [
        column
        for table in every_table()
        if table is not regions and not table.info.get("derived")
        for column in table.c
        if _named(column, "inspection_id") or column.references(inspections.c.id)
    ]


class References:
    def __init__(self) -> None:
        self._file_columns = file_columns()
        self._inspection_columns = inspection_columns()

    def files(
        self, connection: sa.Connection, keys: Collection[str], *, apart_from: Collection[int] = ()
    ) -> set[str]:
        """Those of `keys` that some row names, not counting the inspections `apart_from`."""
        held: set[str] = set()
        for column in self._file_columns:
            if column.table is inspections:
                # One probe per key: a stuck camera can leave a million rows with the same image.
                other = sa.exists().where(
                    column == sa.bindparam("wanted"), inspections.c.id.not_in(apart_from)
                )
                probe = sa.select(other)
                held |= {key for key in keys if connection.scalar(probe, {"wanted": key})}
            else:
                held |= _found(connection, [column], keys)
        return held

    def inspections(self, connection: sa.Connection, ids: Collection[int]) -> set[int]:
        return _found(connection, self._inspection_columns, ids)


def _named(column: sa.Column[Any], ending: str) -> bool:
    return f"_{column.name}".endswith(f"_{ending}")


def _found(
    connection: sa.Connection, columns: Iterable[sa.Column[Any]], values: Collection[Any]
) -> set[Any]:
    queries = (sa.select(column).where(column.in_(values)).distinct() for column in columns)
    return {value for query in queries for value in connection.scalars(query)}
