"""The whole database at one instant, as lines of JSON that either kind of database can load."""

import base64
import io
import json
from collections.abc import Callable, Collection, Iterator
from datetime import datetime
from itertools import islice
from typing import Any
from zipfile import ZipFile

import sqlalchemy as sa

from .database import Database
from .errors import ConflictError
from .files.references import file_columns
from .files.storage import is_key
from .jobs.records import OPEN, State
from .tables import every_table
from .tables.base import JsonText, metadata
from .tables.jobs import jobs, workers
from .tables.operation import leader_leases
from .tables.parts import cells

_ROWS_AT_ONCE = 2000
# They describe running processes, of which a restored database has none.
_PASSING = (workers, leader_leases, cells)


def dump_tables(
    database: Database, archive: ZipFile, needs: Callable[[str], object]
) -> dict[str, Any]:
    """Write each table while the service runs on. `needs` gets each file that a row names."""
    counts: dict[str, int] = {}
    holding = set(file_columns())
    with database.read() as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        for table in _kept_tables():
            keys = [position for position, column in enumerate(table.c) if column in holding]
            # In this order, a row comes after the row of its own table that it refers to.
            query = sa.select(*map(_as_stored, table.c)).order_by(*table.primary_key)
            rows = connection.execute(query.execution_options(yield_per=_ROWS_AT_ONCE))
            counts[table.name] = 0
            with archive.open(_member(table), "w", force_zip64=True) as file:
                file.write(_line(table.c.keys()))
                for batch in rows.partitions():
                    file.write(b"".join(_line(list(row)) for row in batch))
                    counts[table.name] += len(batch)
                    for value in (row[position] for row in batch for position in keys):
                        if value is not None and is_key(value):
                            needs(value)
        return {"rows": counts, "last_job_id": _last_job_id(connection)}


def require_empty(connection: sa.Connection) -> None:
    for table in _kept_tables():
        if connection.execute(sa.select(table).limit(1)).first() is not None:
            raise ConflictError(
                f"the database is in use (it holds {table.name}); restore into a new "
                "SPARSIGHT_HOME or an empty database, before `serve` first starts"
            )


def load_tables(
    database: Database,
    archive: ZipFile,
    *,
    names: Collection[str],
    revision: str,
    last_job_id: int,
    owner: str,
) -> None:
    """All or nothing. Jobs that were open are queued for `owner`.

    The rows go into tables as they were at `revision`, and the later migrations then run on them.
    """
    from .migrations.runner import upgrade

    with database.reshape() as connection:
        require_empty(connection)
        metadata.drop_all(connection)
        connection.execute(sa.text("DROP TABLE alembic_version"))
        upgrade(connection, revision)
        then = sa.MetaData()
        then.reflect(connection, only=list(names))
        for table in then.sorted_tables:
            rows = _rows(archive, table)
            while batch := list(islice(rows, _ROWS_AT_ONCE)):
                connection.execute(table.insert(), batch)
            if connection.dialect.name == "postgresql":
                _advance_sequence(connection, table)
        upgrade(connection)
        _set_last_job_id(connection, last_job_id)
        reopened = jobs.update().values(owner=owner, published_s=0.0)
        connection.execute(reopened.where(jobs.c.state.in_(OPEN)))
        connection.execute(reopened.where(jobs.c.state == State.RUNNING), {"state": State.QUEUED})


def _kept_tables() -> list[sa.Table]:
    return [table for table in every_table() if table not in _PASSING]


def _as_stored(column: sa.Column[Any]) -> sa.ColumnElement[Any]:
    """JSON stays text, which is all that a table built by the migrations knows it as."""
    return sa.type_coerce(column, sa.Text) if isinstance(column.type, JsonText) else column


def _member(table: sa.Table) -> str:
    return f"tables/{table.name}.jsonl"


def _line(values: list[Any]) -> bytes:
    return json.dumps(values, default=_as_text, separators=(",", ":")).encode() + b"\n"


def _as_text(value: datetime | bytes) -> str:
    return value.isoformat() if isinstance(value, datetime) else base64.b64encode(value).decode()


def _rows(archive: ZipFile, table: sa.Table) -> Iterator[dict[str, Any]]:
    readers: dict[str, Callable[[str], Any]] = {}
    for column in table.c:
        if isinstance(column.type, sa.DateTime):
            readers[column.name] = datetime.fromisoformat
        elif isinstance(column.type, sa.LargeBinary):
            readers[column.name] = base64.b64decode
    with io.TextIOWrapper(archive.open(_member(table)), "ascii") as file:
        names = json.loads(file.readline())
        for line in file:
            row = dict(zip(names, json.loads(line), strict=True))
            yield row | {n: read(row[n]) for n, read in readers.items() if row[n] is not None}


def _sequence(table: sa.Table, column: sa.Column[Any]) -> sa.Function[str]:
    return sa.func.pg_get_serial_sequence(table.name, column.name)


def _advance_sequence(connection: sa.Connection, table: sa.Table) -> None:
    if (column := table.autoincrement_column) is not None:
        connection.execute(sa.select(sa.func.setval(_sequence(table, column), sa.func.max(column))))


# Other systems know inspections by their ids, so even those of removed rows are not used again.
def _last_job_id(connection: sa.Connection) -> int:
    if connection.dialect.name == "sqlite":
        return connection.scalar(sa.text("SELECT seq FROM sqlite_sequence WHERE name='jobs'")) or 0
    return connection.scalar(sa.text("SELECT last_value FROM jobs_id_seq"))


def _set_last_job_id(connection: sa.Connection, last: int) -> None:
    if connection.dialect.name == "sqlite":
        connection.execute(sa.text("DELETE FROM sqlite_sequence WHERE name='jobs'"))
        connection.execute(sa.text("INSERT INTO sqlite_sequence VALUES ('jobs', :n)"), {"n": last})
    elif last:
        connection.execute(sa.select(sa.func.setval(_sequence(jobs, jobs.c.id), last)))
