"""What was learned about a recipe's defect types, and from which files."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from ..database import upsert
from ..errors import NotFoundError
from ..recipes import Version
from ..tables.defect_types import type_files, type_sets
from .type_names import add_type_names


@dataclass(frozen=True)
class TypeSet:
    id: int
    key: str
    """Of the classifier's file."""
    report: dict[str, Any]

    @property
    def types(self) -> tuple[str, ...]:
        return tuple(self.report["types"])


def find_type_set(connection: sa.Connection, version: Version) -> TypeSet | None:
    own = type_sets.c
    query = sa.select(own.id, own.key, own.report).where(
        own.recipe_id == version.recipe_id, own.key == version.contents.types_key
    )
    row = connection.execute(query).first()
    return None if row is None else TypeSet(*row)


def get_type_set(connection: sa.Connection, version: Version) -> TypeSet:
    if (found := find_type_set(connection, version)) is None:
        raise NotFoundError(
            f"recipe {version.recipe!r} has no defect types: teach it with `sparsight learn-types`"
        )
    return found


def sources_of(connection: sa.Connection, type_set: TypeSet) -> dict[str, Any]:
    query = sa.select(type_sets.c.sources).where(type_sets.c.id == type_set.id)
    return connection.execute(query).scalar_one()


def add_type_set(
    connection: sa.Connection,
    version: Version,
    *,
    report: dict[str, Any],
    sources: dict[str, Any],
    files: Collection[str],
) -> None:
    """Describe the version's classifier. One that was learned before keeps its pairs' samples."""
    described = {"report": report, "sources": sources}
    set_id = connection.execute(
        upsert(connection, type_sets)
        .values(recipe_id=version.recipe_id, key=version.contents.types_key, **described)
        .on_conflict_do_update(index_elements=["key", "recipe_id"], set_=described)
        .returning(type_sets.c.id)
    ).scalar_one()
    add_type_names(connection, version.recipe_id, report["types"])
    if rows := [{"type_set_id": set_id, "key": key} for key in sorted(set(files))]:
        connection.execute(upsert(connection, type_files).on_conflict_do_nothing(), rows)


def describe_types(version: Version, report: dict[str, Any]) -> dict[str, Any]:
    """The one public form of a version's types."""
    return {
        "recipe": version.recipe,
        "version": version.number,
        "active": version.active,
        **report,
        "pass_false_alarms": version.contents.pass_false_alarms,
    }
