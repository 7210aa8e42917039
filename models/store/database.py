"""Connections and transactions, with the same guarantees on SQLite and PostgreSQL."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from filelock import lock_descriptor, unlock_descriptor
from sqlalchemy import event, exc
from sqlalchemy.dialects import postgresql, sqlite

from ..errors import SparsightError, UsageError
from ..settings import Settings
from .errors import DiskFullError, OutageError
from .local_disk import is_full, refuse_share

SCHEMA_REVISION = max(
    path.name[:4] for path in Path(__file__).parent.glob("migrations/versions/[0-9]*.py")
)
_WAIT_S = 30
_SILENT_WRITER_MS = 15_000
_MIGRATION_LOCK = 0x5350_4152_5349

P = ParamSpec("P")
T = TypeVar("T")
_Step = Callable[Concatenate[sa.Connection, P], T]


class Database:
    """A pool of connections to a database whose schema is current. Thread-safe."""

    def __init__(self, settings: Settings) -> None:
        url = _database_url(settings)
        self.name = url.set(query={}).render_as_string(hide_password=True)
        self._thread_lock = threading.Lock()
        self._lock_path: str | None = None
        if url.get_backend_name() == "sqlite":
            refuse_share(Path(str(url.database)))
            self._lock_path = f"{url.database}.lock"
            # Writers share one connection, since a commit empties every other one's page cache.
            self.engine, self._writer = _sqlite_engine(url), _sqlite_engine(url)
        else:
            limits = {"connect_timeout": "5", "tcp_user_timeout": "20000", "keepalives_idle": "10"}
            self.engine = self._writer = sa.create_engine(
                url.set(query=limits | dict(url.query) | {"client_encoding": "utf8"}),
                pool_pre_ping=True,
                max_overflow=15,
            )
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A connection for queries. Each sees all that was committed before it began."""
        with self._outages(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self, *, synced: bool = True) -> Iterator[sa.Connection]:
        """A transaction, durable once the block ends. Keep it short, and never nest two.

        Unless `synced`, SQLite does not wait for the disk. The commit then survives a crash of
        the process, but a power cut only once a synced one has followed it.
        """
        with self._outages(), self._sole_writer(), self._writer.begin() as connection:
            if self._lock_path is not None:
                connection.exec_driver_sql(f"PRAGMA synchronous={'FULL' if synced else 'NORMAL'}")
                # A deferred transaction that upgrades to a writer fails without waiting.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                # Or a host that loses power here would keep its rows locked for hours, and with
                # them the running counts that every other result needs.
                connection.exec_driver_sql(
                    f"SET LOCAL idle_in_transaction_session_timeout = {_SILENT_WRITER_MS}"
                )
            yield connection

    def query(self, read: _Step[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """`read(connection, ...)`, on a connection of its own."""
        with self.read() as connection:
            return read(connection, *args, **kwargs)

    def commit(self, write: _Step[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """`write(connection, ...)`, as a transaction of its own."""
        with self.write() as connection:
            return write(connection, *args, **kwargs)

    @contextmanager
    def reshape(self) -> Iterator[sa.Connection]:
        """A transaction that may change the schema, in one process at a time."""
        with self._outages(), self._sole_writer(), self.engine.begin() as connection:
            if self._lock_path is None:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
                yield connection
                return
            # SQLite alters a table by dropping the old one, which would cascade to its children.
            connection.detach()
            for statement in ("journal_mode=WAL", "foreign_keys=OFF"):
                connection.exec_driver_sql(f"PRAGMA {statement}")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            if stray := connection.exec_driver_sql("PRAGMA foreign_key_check").first():
                raise SparsightError(f"a row of {stray[0]} refers to none of {stray[2]}")

    def close(self) -> None:
        self.engine.dispose()
        self._writer.dispose()

    @contextmanager
    def _sole_writer(self) -> Iterator[None]:
        """One SQLite writer at a time: before 3.51.3, a racing checkpoint can lose a commit."""
        with ExitStack() as held:
            if self._lock_path is not None:
                if not self._thread_lock.acquire(timeout=_WAIT_S):
                    raise _outage(f"the database {self.name} stayed locked for {_WAIT_S} s")
                held.callback(self._thread_lock.release)
                try:
                    # A `FileLock` would cost as much as the transaction.
                    handle = os.open(self._lock_path, os.O_RDWR | os.O_CREAT, 0o666)
                    held.callback(os.close, handle)
                    deadline_s = time.monotonic() + _WAIT_S
                    while not lock_descriptor(handle, blocking=False):
                        if time.monotonic() > deadline_s:
                            raise TimeoutError(f"another process held it for {_WAIT_S} s")
                        time.sleep(0.001)
                except OSError as error:
                    self._require_room()
                    raise _outage(f"cannot lock the database {self.name}: {error}") from error
                held.callback(unlock_descriptor, handle)
            yield

    @contextmanager
    def _outages(self) -> Iterator[None]:
        try:
            yield
        except (exc.DBAPIError, exc.TimeoutError) as error:
            if not _is_outage(error):
                raise
            self._require_room()
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise _outage(f"the database {self.name} is unavailable: {cause}") from error

    def _require_room(self) -> None:
        if self._lock_path is not None and is_full(Path(self._lock_path)):
            raise DiskFullError(
                f"the disk that holds the database {self.name} is full. Free some megabytes on "
                "it, and then add room or set rules with `sparsight retention`",
                cause="database",
            )

    def _require_unicode(self, connection: sa.Connection) -> None:
        """SQL_ASCII stores the bytes as they come, so it holds any text too."""
        encoding = connection.scalar(sa.text("SHOW server_encoding"))
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise UsageError(
                f"the database {self.name} has the encoding {encoding}, which cannot hold every "
                "name and message. Make one with `createdb --encoding UTF8 --locale C --template "
                "template0 NAME`, and copy any data into it with `pg_dump OLD | psql NAME`"
            )

    def _migrate(self) -> None:
        with self.read() as connection:
            if self._lock_path is None:
                self._require_unicode(connection)
            if _revision(connection) == SCHEMA_REVISION:
                return
        from .migrations.runner import upgrade  # Alembic takes longer to import than a query

        with self.reshape() as connection:
            found = _revision(connection)
            if found is not None and found > SCHEMA_REVISION:
                raise SparsightError(
                    f"the database {self.name} has schema {found}, and this release knows up to "
                    f"{SCHEMA_REVISION}: upgrade Sparsight"
                )
            upgrade(connection)


def upsert(connection: sa.Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that offers `on_conflict_do_update` and `on_conflict_do_nothing`."""
    return (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)


def _database_url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.folder() / "sparsight.db"))
    try:
        url = sa.make_url(settings.database_url)
    except (exc.ArgumentError, ValueError):
        url = sa.URL.create("unknown")
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise UsageError(
        "SPARSIGHT_DATABASE_URL must be postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE"
    )


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(
        url, connect_args={"timeout": _WAIT_S}, pool_size=16, max_overflow=-1, pool_use_lifo=True
    )
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None  # `Database.write` begins transactions itself
    connection.execute("PRAGMA synchronous=FULL")
    connection.execute("PRAGMA foreign_keys=ON")


def _revision(connection: sa.Connection) -> str | None:
    # A query on the catalogue, because PostgreSQL's name cache can lag behind a migration that
    # another process committed while this one waited for the lock.
    exists = {
        "sqlite": "SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'",
        "postgresql": "SELECT 1 FROM pg_tables WHERE tablename = 'alembic_version'"
        " AND schemaname = current_schema()",
    }[connection.dialect.name]
    if connection.scalar(sa.text(exists)) is None:
        return None
    return connection.scalar(sa.text("SELECT version_num FROM alembic_version"))


def _is_outage(error: Exception) -> bool:
    """Tell a database that is down, full or damaged from a statement that is wrong."""
    cause = getattr(error, "orig", None)
    if isinstance(cause, sqlite3.Error):
        code = getattr(cause, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
        return code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT) or (
            isinstance(cause, sqlite3.OperationalError) and code != sqlite3.SQLITE_ERROR
        )
    state = getattr(cause, "sqlstate", None) or ""
    if state.startswith("54"):  # a value past a limit
        return False
    if state in ("25006", "25P03"):  # a standby after a failover; a writer that fell silent
        return True
    return isinstance(error, (exc.OperationalError, exc.InterfaceError, exc.TimeoutError))


def _outage(text: str) -> OutageError:
    return OutageError(text, cause="database")
