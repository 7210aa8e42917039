"""Let one process of many do a chore. Its lease runs out unless it is taken again."""

import sqlalchemy as sa

from .database import Database, upsert
from .tables.base import Clock
from .tables.operation import leader_leases


def take_lease(database: Database, name: str, *, holder: str, lease_s: float) -> bool:
    """Take or extend the lease. False while it is someone else's."""
    free = sa.or_(leader_leases.c.holder == holder, leader_leases.c.until_s < Clock())
    with database.read() as connection:
        if connection.scalar(
            sa.select(leader_leases.c.name).where(leader_leases.c.name == name, ~free)
        ):
            return False
    values = {"holder": holder, "until_s": Clock() + lease_s}
    with database.write() as connection:
        insert = upsert(connection, leader_leases).values(name=name, **values)
        taken = insert.on_conflict_do_update(index_elements=["name"], set_=values, where=free)
        return connection.scalar(taken.returning(leader_leases.c.name)) is not None


def release_lease(database: Database, name: str, *, holder: str) -> None:
    with database.write() as connection:
        connection.execute(
            leader_leases.delete().where(
                leader_leases.c.name == name, leader_leases.c.holder == holder
            )
        )
