"""Let one process of many do a chore. A turn runs out unless it is taken again."""

import sqlalchemy as sa

from .database import Database, upsert
from .tables.base import Clock
from .tables.operation import turns


def take_turn(database: Database, name: str, *, holder: str, lease_s: float) -> bool:
    """Take or extend the turn. False while it is someone else's."""
    free = sa.or_(turns.c.holder == holder, turns.c.until_s < Clock())
    with database.read() as connection:
        if connection.scalar(sa.select(turns.c.name).where(turns.c.name == name, ~free)):
            return False
    values = {"holder": holder, "until_s": Clock() + lease_s}
    with database.write() as connection:
        insert = upsert(connection, turns).values(name=name, **values)
        taken = insert.on_conflict_do_update(index_elements=["name"], set_=values, where=free)
        return connection.scalar(taken.returning(turns.c.name)) is not None


def end_turn(database: Database, name: str, *, holder: str) -> None:
    with database.write() as connection:
        connection.execute(turns.delete().where(turns.c.name == name, turns.c.holder == holder))
