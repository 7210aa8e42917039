"""The names of a recipe's defect types: one spelling for each, and a digit key that stays put."""

from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from ...defects.records import FALSE_ALARM, UNKNOWN, type_name
from ...errors import UsageError
from ..audit.trail import Action, record
from ..errors import ConflictError, NotFoundError
from ..names import canonical, checked_name, folded
from ..recipes import lock_recipe
from ..tables.defect_types import type_names
from ..tables.recipes import recipes

_DIGITS = range(1, 10)
_own = type_names.c


@dataclass(frozen=True)
class NamedType:
    name: str
    digit: int | None
    """Its key on the review page. Only nine types have one."""


class Spellings:
    """Gives today's name for any name that a type has had, in any letter case."""

    def __init__(self, connection: sa.Connection, recipe_id: int) -> None:
        query = sa.select(_own.spelling, _own.name).where(_own.recipe_id == recipe_id)
        self._names: dict[str, str] = {row.spelling: row.name for row in connection.execute(query)}

    def __call__(self, name: str) -> str:
        """A name that the recipe does not know keeps the spelling in which it is first given."""
        return self._names.setdefault(folded(name), name)


def spellings_of(connection: sa.Connection, recipe: str) -> Spellings:
    """By the recipe's name. One that does not exist yet knows no type."""
    query = sa.select(recipes.c.id).where(recipes.c.name == canonical(recipe))
    return Spellings(connection, connection.scalar(query) or 0)


def checked_type(text: str, *, may_be_false_alarm: bool = False) -> str:
    name = type_name(" ".join(checked_name(text, "the type").split()))
    if name.casefold() == UNKNOWN or (name == FALSE_ALARM and not may_be_false_alarm):
        raise UsageError(f"{name!r} is no type of defect: confirm it, or mark a false alarm")
    return name


def list_type_names(connection: sa.Connection, recipe_id: int) -> list[NamedType]:
    """In the order of their keys, and then by name."""
    rows = connection.execute(sa.select(type_names).where(_own.recipe_id == recipe_id))
    found = [NamedType(row.name, row.digit) for row in rows if _is_current(row)]
    return sorted(found, key=lambda each: (each.digit is None, each.digit, folded(each.name)))


def add_type_names(connection: sa.Connection, recipe_id: int, names: Iterable[str]) -> None:
    """Give each type that is new to the recipe a key that no other type has."""
    names = [name for name in names if name != FALSE_ALARM]
    if not names:
        return
    rows = _locked_rows(connection, recipe_id)
    known, taken = set(rows), {row.digit for row in rows.values() if _is_current(row)}
    # The key of a merged type is given out last, since people may still be used to it.
    used = {row.digit for row in rows.values()}
    free = sorted(set(_DIGITS) - taken, key=lambda digit: (digit in used, digit))
    for name in names:
        if (spelling := folded(name)) not in known:
            known.add(spelling)
            row = {"spelling": spelling, "name": name, "digit": free.pop(0) if free else None}
            connection.execute(type_names.insert().values(recipe_id=recipe_id, **row))


def change_type_name(
    connection: sa.Connection, recipe_id: int, name: str, new_name: str, *, merge: bool = False
) -> None:
    """Rename a type, which keeps its key, or `merge` it into the type `new_name`."""
    rows, new_name = _locked_rows(connection, recipe_id), checked_type(new_name)

    def current(text: str) -> sa.Row:
        if (row := rows.get(folded(text))) is None or not _is_current(row):
            known = ", ".join(sorted({repr(each.name) for each in rows.values()})) or "none"
            raise NotFoundError(f"there is no type {text!r}; the types are {known}")
        return row

    old, other = current(name), rows.get(folded(new_name))
    own = type_names.update().where(_own.recipe_id == recipe_id)
    if merge:
        if (new_name := current(new_name).name) == old.name:
            raise UsageError(f"{old.name!r} cannot be merged into itself: choose another type")
    elif other is not None and other.name != old.name:
        raise ConflictError(
            f"{new_name!r} already stands for the type {other.name!r}: merge the two, or choose "
            "another name"
        )
    elif other is None:
        row = {"spelling": folded(new_name), "name": new_name, "digit": old.digit}
        connection.execute(type_names.insert().values(recipe_id=recipe_id, **row))
    else:
        connection.execute(own.where(_own.spelling == other.spelling).values(digit=old.digit))
    connection.execute(own.where(_own.name == old.name).values(name=new_name))
    record(
        connection,
        Action.TYPE_MERGED if merge else Action.TYPE_RENAMED,
        f"type {old.name}",
        recipe_id=recipe_id,
        before={"name": old.name},
        after={"name": new_name},
    )


def _locked_rows(connection: sa.Connection, recipe_id: int) -> dict[str, sa.Row]:
    lock_recipe(connection, recipe_id)
    rows = connection.execute(sa.select(type_names).where(_own.recipe_id == recipe_id))
    return {row.spelling: row for row in rows}


def _is_current(row: sa.Row) -> bool:
    return row.spelling == folded(row.name)
