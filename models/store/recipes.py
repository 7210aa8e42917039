"""Add, find and activate versions. A recipe comes into being with its first version."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from ..errors import UsageError
from ..evaluation.assessment import Assessment, assess
from .audit.second_admin import consent
from .audit.trail import Action, record
from .audit.versions import checksum, version_values
from .database import upsert
from .errors import ConflictError, NotFoundError
from .examples import Example, add_examples, examples_of
from .files.storage import StoredFile
from .names import canonical, checked_name
from .tables.audit import second_admin_rules
from .tables.base import utc_now
from .tables.recipes import activations, recipes, version_images, versions


@dataclass(frozen=True, kw_only=True)
class Contents:
    """What a version holds. Derive one from another with `dataclasses.replace`."""

    detector_key: str | None = None
    """None for a recipe that holds defect types alone."""
    types_key: str | None = None
    roi_key: str | None = None
    limit_scale: float = 1.0
    """The limit as a multiple of the calibrated one, so moving it needs no new file."""
    pass_false_alarms: bool = False
    """Pass a part whose every region is of a type that was marked as a false alarm."""
    width: int | None = None
    height: int | None = None
    options: dict[str, Any] | None = None
    """The fields of the detector's `Options`."""
    report: dict[str, Any] | None = None
    """The fields of its `TrainingReport`."""
    specification: dict[str, Any] | None = None
    """Its zones and rules, as `Specification.to_json` gives them."""

    @property
    def has_rules(self) -> bool:
        """Whether a defect over the limit may pass, so that a score alone gives no verdict."""
        options = self.options or {}
        smallest = options.get("min_defect_px") or options.get("min_defect_mm")
        return bool(smallest or (self.specification or {}).get("allow"))

    @property
    def fitness(self) -> str | None:
        """A `Fitness`. None if it has no detector, or one from before the self-test."""
        return (self.report or {}).get("fitness")


@dataclass(frozen=True, kw_only=True)
class Version:
    id: int
    recipe_id: int
    recipe: str
    number: int
    active: bool
    """Whether it was the active one when it was read."""
    parent: int | None
    """The number of the version that it came from."""
    note: str
    created_at: datetime
    contents: Contents
    removed_at: datetime | None = None
    """When retention or the recipe's deletion removed its model."""
    evaluated_at: datetime | None = None
    """When its detector was last measured on labelled defects, at any limit."""
    requested_by: str | None = None
    """The admin who has asked to activate it, while it waits for a second one."""

    @property
    def checksum(self) -> str | None:
        """None once its model is removed. The audit trail still has it then."""
        return None if self.removed_at else checksum(vars(self.contents))

    def require_model(self) -> None:
        if self.removed_at is not None:
            raise ConflictError(
                f"the model of version {self.number} of {self.recipe!r} was removed on "
                f"{self.removed_at:%Y-%m-%d}. Use another version, or import this one's exported "
                "file"
            )

    @property
    def assessment(self) -> Assessment | None:
        """None if it holds defect types only."""
        if (report := self.contents.report) is None:
            return None
        evaluated = self.evaluated_at is not None
        return assess(report, limit_scale=self.contents.limit_scale, evaluated=evaluated)

    def fitness_json(self) -> dict[str, Any]:
        """Also for the result of each job that makes a version."""
        assessment = self.assessment
        return {"fitness": self.contents.fitness, "assessment": assessment and asdict(assessment)}

    def to_json(self) -> dict[str, Any]:
        contents = self.contents
        return {
            "recipe": self.recipe,
            "version": self.number,
            "active": self.active,
            "parent": self.parent,
            "note": self.note,
            "created_at": self.created_at.isoformat(),
            "method": contents.options and contents.options["method"],
            **self.fitness_json(),
            "evaluated_at": self.evaluated_at and self.evaluated_at.isoformat(),
            "width": contents.width,
            "height": contents.height,
            "limit_scale": contents.limit_scale,
            "pass_false_alarms": contents.pass_false_alarms,
            "has_roi": contents.roi_key is not None,
            "has_types": contents.types_key is not None,
            "model_removed": self.removed_at is not None,
            "checksum": self.checksum,
            "requested_by": self.requested_by,
            "specification": contents.specification,
            "options": contents.options,
            "report": contents.report,
        }


@dataclass(frozen=True)
class Recipe:
    id: int
    name: str
    latest_number: int
    active_number: int | None
    created_at: datetime
    deleted_at: datetime | None = None


@dataclass(frozen=True)
class Activation:
    number: int
    note: str
    created_at: datetime


_parents = versions.alias("parents")
_VERSIONS = (
    sa.select(versions, recipes.c.name, recipes.c.active_number, _parents.c.number.label("parent"))
    .join(recipes, recipes.c.id == versions.c.recipe_id)
    .outerjoin(_parents, _parents.c.id == versions.c.parent_id)
    .outerjoin(
        second_admin_rules,
        (second_admin_rules.c.recipe_id == versions.c.recipe_id)
        & (second_admin_rules.c.requested_number == versions.c.number),
    )
    .add_columns(second_admin_rules.c.requested_by)
)
_ACTIVE = _VERSIONS.where(
    recipes.c.name == sa.bindparam("name"), versions.c.number == recipes.c.active_number
)


def list_recipes(connection: sa.Connection, *, deleted: bool = False) -> list[Recipe]:
    """With `deleted`, also those of which only the results are left."""
    query = sa.select(recipes).where(sa.true() if deleted else recipes.c.deleted_at.is_(None))
    rows = connection.execute(query.order_by(recipes.c.name))
    return [Recipe(**row._mapping) for row in rows]


def find_recipe(connection: sa.Connection, name: str) -> Recipe | None:
    row = connection.execute(sa.select(recipes).where(recipes.c.name == canonical(name))).first()
    return None if row is None else Recipe(**row._mapping)


def get_recipe(connection: sa.Connection, name: str) -> Recipe:
    if (found := find_recipe(connection, name)) is None:
        known = [repr(recipe.name) for recipe in list_recipes(connection)]
        hint = "train one with `sparsight train`"
        if known:
            hint = f"known: {', '.join(known[:8])}{', …' if len(known) > 8 else ''}"
        raise NotFoundError(f"there is no recipe {name!r} ({hint})")
    return found


def active_number(connection: sa.Connection, name: str) -> int:
    """0 if the recipe is unknown or has no active version."""
    recipe = find_recipe(connection, name)
    return (recipe and recipe.active_number) or 0


def require_active(connection: sa.Connection, name: str, expected: int | None) -> None:
    """Refuse a change that was meant to replace another version than the active one.

    0 expects none to be active, and None expects nothing. To rule out a race, hold the lock.
    """
    if expected is not None and (active := active_number(connection, name)) != expected:
        now, then = (f"version {n}" if n else "no version" for n in (active, expected))
        raise ConflictError(
            f"nothing was changed: {now} of {name!r} is active now, and this was asked for when "
            f"{then} was. Look at the recipe's versions again first",
            active_version=active or None,
        )


def active_version(connection: sa.Connection, name: str) -> Version | None:
    """None if the recipe is unknown or has no active version."""
    row = connection.execute(_ACTIVE, {"name": canonical(name)}).first()
    return None if row is None else _version(row)


def get_version(connection: sa.Connection, name: str, number: int | None = None) -> Version:
    """One version of a recipe, by default the active one."""
    if number is None and (active := active_version(connection, name)):
        return active
    recipe = get_recipe(connection, name)
    if number is None and recipe.deleted_at is not None:
        raise NotFoundError(f"recipe {name!r} was deleted, and only its results are left")
    if number is None:
        raise NotFoundError(f"recipe {name!r} has no active version (`sparsight recipes activate`)")
    if not 1 <= number <= recipe.latest_number:
        raise NotFoundError(
            f"recipe {name!r} has no version {number}; its latest is {recipe.latest_number}"
        )
    query = _VERSIONS.where(versions.c.recipe_id == recipe.id, versions.c.number == number)
    return _version(connection.execute(query).one())


def current_version(connection: sa.Connection, name: str, number: int | None = None) -> Version:
    """By default the active version, or the latest of a recipe that has none."""
    if number is None:
        recipe = get_recipe(connection, name)
        number = recipe.active_number or recipe.latest_number
    return get_version(connection, name, number)


def version_by_id(connection: sa.Connection, version_id: int) -> Version:
    return _version(connection.execute(_VERSIONS.where(versions.c.id == version_id)).one())


def list_versions(connection: sa.Connection, name: str) -> list[Version]:
    query = _VERSIONS.where(versions.c.recipe_id == get_recipe(connection, name).id)
    return [_version(row) for row in connection.execute(query.order_by(versions.c.number))]


def training_images(connection: sa.Connection, version_id: int) -> list[StoredFile]:
    """Every image that was given, in order; the report's outliers index into this list."""
    columns = version_images.c
    query = sa.select(columns.name, columns.key).where(columns.version_id == version_id)
    return [StoredFile(*row) for row in connection.execute(query.order_by(columns.position))]


def add_version(
    connection: sa.Connection,
    name: str,
    contents: Contents,
    *,
    note: str,
    images: Sequence[StoredFile] | None = None,
    examples: Sequence[Example] | None = None,
    parent: Version | None = None,
    activate: bool = False,
    expected: int | None = None,
) -> Version:
    """Store the next version. Without `images` or `examples` it keeps those of its parent.

    `expected` is as for `require_active`, and counts if it is to be activated.
    """
    if parent is not None and contents.detector_key is None:
        parent.require_model()
    # The upsert locks the recipe's row, so versions that finish together get distinct numbers.
    recipe_id, number, deleted_at = connection.execute(
        upsert(connection, recipes)
        .values(name=checked_name(name, "the recipe's name"), latest_number=1)
        .on_conflict_do_update(
            index_elements=["name"], set_={"latest_number": recipes.c.latest_number + 1}
        )
        .returning(recipes.c.id, recipes.c.latest_number, recipes.c.deleted_at)
    ).one()
    if deleted_at is not None:
        raise ConflictError(f"{name!r} holds the results of a deleted recipe: choose another name")
    row: dict[str, Any] = {
        "recipe_id": recipe_id,
        "number": number,
        "parent_id": parent and parent.id,
    }
    if parent is not None and parent.contents.detector_key == contents.detector_key:
        row["evaluated_at"] = version_by_id(connection, parent.id).evaluated_at
    version_id = connection.execute(
        versions.insert().returning(versions.c.id), row | {"note": note} | asdict(contents)
    ).scalar_one()
    if images is None:
        images = training_images(connection, parent.id) if parent else ()
    if images:
        rows = [
            {"version_id": version_id, "position": position, **asdict(image)}
            for position, image in enumerate(images)
        ]
        connection.execute(version_images.insert(), rows)
    if examples is None:
        examples = examples_of(connection, parent.id) if parent else ()
    add_examples(connection, version_id, examples)
    if number == 1:
        record(connection, Action.RECIPE_CREATED, "recipe", recipe_id=recipe_id)
    _audit(connection, Action.VERSION_ADDED, parent, version_by_id(connection, version_id), note)
    if activate:
        return activate_version(connection, name, number, note=note, expected=expected)
    return version_by_id(connection, version_id)


def mark_evaluated(connection: sa.Connection, version: Version) -> None:
    """It holds for each of the recipe's versions that has the same detector."""
    own = versions.c
    alike = (own.recipe_id == version.recipe_id, own.detector_key == version.contents.detector_key)
    connection.execute(versions.update().where(*alike), {"evaluated_at": utc_now()})


def activate_version(
    connection: sa.Connection,
    name: str,
    number: int,
    *,
    note: str = "activated",
    expected: int | None = None,
) -> Version:
    """Use this version for images accepted from now on, or leave it waiting for a second admin."""
    version = get_version(connection, name, number)
    current = _lock_current_activation(connection, version.recipe_id)
    require_active(connection, name, expected)
    version_by_id(connection, version.id).require_model()
    if current is None or current.number != number:
        _switch(connection, version, current.id if current else None, note)
    return version_by_id(connection, version.id)


def roll_back(
    connection: sa.Connection, name: str, *, note: str = "rolled back", expected: int | None = None
) -> Version:
    """Undo the latest activation that has not been undone yet."""
    recipe = get_recipe(connection, name)
    current = _lock_current_activation(connection, recipe.id)
    require_active(connection, name, expected)
    if current is None or current.returns_to_id is None:
        raise UsageError(f"recipe {name!r} had no earlier active version to roll back to")
    earlier = connection.execute(
        sa.select(activations).where(activations.c.id == current.returns_to_id)
    ).one()
    version = get_version(connection, name, earlier.number)
    version.require_model()
    _switch(connection, version, earlier.returns_to_id, note)
    return version_by_id(connection, version.id)


def earlier_version(connection: sa.Connection, name: str) -> Version | None:
    """The one that `roll_back` would return to."""
    own = activations.c
    latest = sa.select(own.returns_to_id).where(own.recipe_id == get_recipe(connection, name).id)
    earlier_id = connection.scalar(latest.order_by(own.id.desc()).limit(1))
    number = connection.scalar(sa.select(own.number).where(own.id == earlier_id))
    return None if number is None else get_version(connection, name, number)


def list_activations(connection: sa.Connection, name: str) -> list[Activation]:
    columns = activations.c
    query = sa.select(columns.number, columns.note, columns.created_at).order_by(columns.id)
    rows = connection.execute(query.where(columns.recipe_id == get_recipe(connection, name).id))
    return [Activation(*row) for row in rows]


def lock_recipe(connection: sa.Connection, recipe_id: int) -> None:
    # FOR NO KEY UPDATE, which lets inspections that refer to the recipe go on.
    lock = sa.select(recipes.c.id).where(recipes.c.id == recipe_id).with_for_update(key_share=True)
    connection.execute(lock)


def _lock_current_activation(
    connection: sa.Connection, recipe_id: int
) -> sa.Row[*tuple[Any, ...]] | None:
    lock_recipe(connection, recipe_id)
    query = sa.select(activations).where(activations.c.recipe_id == recipe_id)
    return connection.execute(query.order_by(activations.c.id.desc()).limit(1)).first()


def _switch(
    connection: sa.Connection, version: Version, returns_to_id: int | None, note: str
) -> None:
    recipe_id, number = version.recipe_id, version.number
    if (first_admins := consent(connection, recipe_id, number, note)) is None:
        return
    before, asked = active_version(connection, version.recipe), next(iter(first_admins), None)
    _audit(connection, Action.VERSION_ACTIVATED, before, version, note, requested_by=asked)
    row = {"recipe_id": recipe_id, "number": number, "returns_to_id": returns_to_id, "note": note}
    connection.execute(activations.insert(), row)
    connection.execute(recipes.update().where(recipes.c.id == recipe_id), {"active_number": number})


def _audit(
    connection: sa.Connection,
    action: Action,
    old: Version | None,
    new: Version,
    note: str,
    **more: Any,
) -> None:
    record(
        connection,
        action,
        f"version {new.number}",
        recipe_id=new.recipe_id,
        before=old and version_values(old.number, vars(old.contents)),
        after=version_values(new.number, vars(new.contents)) | more,
        note=note,
    )


def _version(row: sa.Row[*tuple[Any, ...]]) -> Version:
    return Version(
        id=row.id,
        recipe_id=row.recipe_id,
        recipe=row.name,
        number=row.number,
        active=row.number == row.active_number,
        parent=row.parent,
        note=row.note,
        created_at=row.created_at,
        removed_at=row.removed_at,
        requested_by=row.requested_by,
        evaluated_at=row.evaluated_at,
        contents=Contents(**{field.name: row._mapping[field.name] for field in fields(Contents)}),
    )
