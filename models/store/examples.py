"""Examples: the labelled images that a version keeps beside its good training images."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from .files.storage import StoredFile
from .tables.inspections import inspections
from .tables.recipes import version_examples, version_images, versions
from .tables.reviews import reviews

_own = version_examples.c


class Role(StrEnum):
    DEFECT = "defect"
    """Taught as a defect."""
    FALSE_ALARM = "false-alarm"
    """Taught as good."""
    GUARD = "guard"
    """A defect of a tuning's set. It is not taught, and only guards activation."""


@dataclass(frozen=True)
class Example:
    role: Role
    name: str
    key: str
    label: dict[str, Any] | None = None
    """Where the defect is, as `Label.to_json()`. None if only the image is known to be bad."""

    @property
    def file(self) -> StoredFile:
        return StoredFile(self.name, self.key)

    @property
    def mask_key(self) -> str | None:
        return self.label["mask"] if self.label else None

    @property
    def keys(self) -> list[str]:
        return [self.key, self.mask_key] if self.mask_key else [self.key]

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Example":
        return cls(Role(data["role"]), data["name"], data["key"], data["label"])


def add_examples(connection: sa.Connection, version_id: int, examples: Sequence[Example]) -> None:
    rows = [
        vars(each) | {"version_id": version_id, "position": position, "mask_key": each.mask_key}
        for position, each in enumerate(examples)
    ]
    if rows:
        connection.execute(version_examples.insert(), rows)


def examples_of(connection: sa.Connection, version_id: int) -> list[Example]:
    query = sa.select(version_examples).where(_own.version_id == version_id)
    rows = connection.execute(query.order_by(_own.position)).mappings()
    return [Example.from_json(dict(row)) for row in rows]


def seen_in_training(connection: sa.Connection, version_id: int) -> set[str]:
    """The keys of the images that cannot test a version: its good ones, and all that was taught."""
    good = sa.select(version_images.c.key).where(version_images.c.version_id == version_id)
    taught = sa.select(_own.key).where(_own.version_id == version_id, _own.role != Role.GUARD)
    return set(connection.scalars(good.union(taught)))


def labelled_defects(connection: sa.Connection, recipe_id: int, *, limit: int) -> list[StoredFile]:
    """The defective images of the sets that a recipe was taught or tuned with, the latest first.

    An image that has been reviewed is left out, since its review speaks for it.
    """
    reviewed = (
        sa.select(inspections.c.image_key)
        .join(reviews, reviews.c.inspection_id == inspections.c.id)
        .where(reviews.c.recipe_id == recipe_id, inspections.c.image_key.is_not(None))
    )
    latest = sa.func.max(_own.version_id)
    query = (
        sa.select(sa.func.min(_own.name), _own.key)
        .join(versions, versions.c.id == _own.version_id)
        .where(versions.c.recipe_id == recipe_id, _own.role != Role.FALSE_ALARM)
        .where(_own.key.not_in(reviewed))
        .group_by(_own.key)
        .order_by(latest.desc(), sa.func.min(_own.position), _own.key)
    )
    return [StoredFile(*row) for row in connection.execute(query.limit(limit))]
