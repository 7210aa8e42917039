"""Which workers are alive. Each renews its own row, on the database's clock."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from ..database import upsert
from ..tables.base import Clock
from ..tables.jobs import workers

_FORGET_AFTER_S = 86_400


@dataclass(frozen=True)
class Worker:
    name: str
    owner: str
    slots: int
    queues: list[str]
    started_at: datetime
    alive_until_s: float


def announce(
    connection: sa.Connection,
    name: str,
    *,
    owner: str,
    slots: int,
    queues: Sequence[str],
    lease_s: float,
) -> None:
    alive = {"alive_until_s": Clock() + lease_s}
    connection.execute(
        upsert(connection, workers)
        .values(name=name, owner=owner, slots=slots, queues=list(queues), **alive)
        .on_conflict_do_update(index_elements=["name"], set_=alive)
    )


def withdraw(connection: sa.Connection, name: str) -> None:
    """Remove a worker's row, and with it those of workers that died long ago."""
    long_dead = workers.c.alive_until_s < Clock() - _FORGET_AFTER_S
    connection.execute(workers.delete().where(sa.or_(workers.c.name == name, long_dead)))


def live_workers(connection: sa.Connection) -> list[Worker]:
    query = sa.select(workers).where(workers.c.alive_until_s >= Clock()).order_by(workers.c.name)
    return [Worker(**row._asdict()) for row in connection.execute(query)]
