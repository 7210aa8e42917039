"""Rename and delete recipes, and give up old models. No result is removed with them."""

from collections.abc import Collection
from datetime import datetime, timedelta
from itertools import count, pairwise

import sqlalchemy as sa

from . import recipes as queries
from .audit.trail import Action, record
from .errors import ConflictError
from .jobs.records import OPEN
from .names import MAX_NAME_LENGTH, checked_name
from .recipes import Recipe, Version
from .tables.base import utc_now
from .tables.defect_types import samples, type_files, type_pairs, type_sets
from .tables.inspections import inspections
from .tables.jobs import job_files, jobs
from .tables.masters import masters
from .tables.recipes import recipes, version_examples, version_images, versions

# As two ranges, which an index serves: nearly all jobs are inspections.
_NO_INSPECTION = sa.or_(jobs.c.kind < "inspect", jobs.c.kind > "inspect")


def rename_recipe(connection: sa.Connection, name: str, new_name: str) -> Recipe:
    """Its versions and results follow. Images that were already accepted are still inspected."""
    recipe, new_name = _locked(connection, name), checked_name(new_name, "the new name")
    if new_name != recipe.name:
        if _is_taken(connection, new_name):
            raise ConflictError(f"there is a recipe {new_name!r} already: choose another name")
        _require_idle(connection, jobs.c.recipe.in_([recipe.name, new_name]) & _NO_INSPECTION)
        _set_name(connection, recipe, new_name)
        _record_name(connection, Action.RECIPE_RENAMED, recipe, new_name)
    return queries.get_recipe(connection, new_name)


def delete_recipe(connection: sa.Connection, name: str) -> tuple[Recipe, set[str]]:
    """The recipe under the name that its results now carry, and the files that it let go of."""
    recipe = _locked(connection, name)
    own = sa.select(versions.c.id).where(versions.c.recipe_id == recipe.id)
    _require_idle(connection, (jobs.c.recipe == recipe.name) | jobs.c.version_id.in_(own))
    sets = sa.select(type_sets.c.id).where(type_sets.c.recipe_id == recipe.id)
    pairs = sa.select(type_pairs.c.id).where(type_pairs.c.type_set_id.in_(sets))
    own_jobs = sa.select(jobs.c.id).where(_NO_INSPECTION, jobs.c.recipe == recipe.name)
    keys: set[str | None] = set()
    for holder, chosen, columns in (
        (samples, samples.c.pair_id.in_(pairs), ["key"]),
        (type_pairs, type_pairs.c.type_set_id.in_(sets), ["model_key", "held_out_key"]),
        (type_files, type_files.c.type_set_id.in_(sets), ["key"]),
        (type_sets, type_sets.c.recipe_id == recipe.id, ["key"]),
        (version_images, version_images.c.version_id.in_(own), ["key"]),
        (version_examples, version_examples.c.version_id.in_(own), ["key", "mask_key"]),
        (masters, masters.c.recipe_id == recipe.id, ["key"]),
        (job_files, job_files.c.job_id.in_(own_jobs), ["key"]),
    ):
        gone = holder.delete().where(chosen).returning(*(holder.c[each] for each in columns))
        keys.update(key for row in connection.execute(gone) for key in row)
    for version in queries.list_versions(connection, recipe.name):
        keys |= {
            version.contents.detector_key,
            version.contents.types_key,
            version.contents.roi_key,
        }
    connection.execute(
        versions.update().where(versions.c.recipe_id == recipe.id),
        {"detector_key": None, "types_key": None, "roi_key": None, "removed_at": utc_now()},
    )
    marks = (" (deleted)" if number == 1 else f" (deleted {number})" for number in count(1))
    names = (recipe.name[: MAX_NAME_LENGTH - len(mark)] + mark for mark in marks)
    kept_as = next(each for each in names if not _is_taken(connection, each))
    _set_name(connection, recipe, kept_as, active_number=None, deleted_at=utc_now())
    _record_name(connection, Action.RECIPE_DELETED, recipe, kept_as)
    return queries.get_recipe(connection, kept_as), {key for key in keys if key}


def unused_models(connection: sa.Connection, name: str, days: float) -> dict[str, list[int]]:
    """By the key of each model that no version has used for `days`, those versions' ids."""
    cutoff = utc_now() - timedelta(days=days)
    held = [each for each in queries.list_versions(connection, name) if each.contents.detector_key]
    if len(held) < 2:
        return {}
    history = queries.list_activations(connection, name)
    wanted = {old.number for old, new in pairwise(history) if new.created_at >= cutoff}
    wanted |= {each.number for each in held if each.active or each.created_at >= cutoff}
    if earlier := queries.earlier_version(connection, name):
        wanted.add(earlier.number)
    if not history:
        wanted.add(held[-1].number)
    # Training takes the recipe's pretrained weights from this one.
    wanted.update([each.number for each in held if each.to_json()["method"] == "deep"][-1:])
    kept = {
        each.contents.detector_key
        for each in held
        if each.number in wanted or _inspected_since(connection, each, cutoff)
    }
    unused: dict[str, list[int]] = {}
    for each in held:
        if (key := each.contents.detector_key) and key not in kept:
            unused.setdefault(key, []).append(each.id)
    if not unused:
        return {}
    # A long job may read any version of its recipe, and an inspection only its own.
    ids = [version_id for each in unused.values() for version_id in each]
    busy = jobs.c.version_id.in_(ids) | ((jobs.c.recipe == name) & (jobs.c.kind != "inspect"))
    return {} if _open_job(connection, busy) else unused


def remove_models(connection: sa.Connection, name: str, days: float) -> Collection[str]:
    """Make the versions let go of `unused_models`, and return those models' keys."""
    recipe = _locked(connection, name)
    unused = unused_models(connection, name, days)
    for key, ids in unused.items():
        removal = {"detector_key": None, "removed_at": utc_now()}
        update = versions.update().where(versions.c.id.in_(ids)).returning(versions.c.number)
        for number in connection.scalars(update, removal).all():
            why = f"out of use for {days:g} days, by the retention rule"
            record(
                connection, Action.MODEL_REMOVED, f"version {number}", recipe_id=recipe.id, note=why
            )
        ended = sa.exists().where(jobs.c.id == job_files.c.job_id, jobs.c.state.not_in(OPEN))
        connection.execute(job_files.delete().where(job_files.c.key == key, ended))
    return unused.keys()


def _record_name(connection: sa.Connection, action: Action, recipe: Recipe, name: str) -> None:
    names = {"before": {"name": recipe.name}, "after": {"name": name}}
    record(connection, action, "recipe", recipe_id=recipe.id, note=None, **names)


def _inspected_since(connection: sa.Connection, version: Version, cutoff: datetime) -> bool:
    since = (inspections.c.version_id == version.id, inspections.c.created_at >= cutoff)
    return bool(connection.scalar(sa.select(sa.exists().where(*since))))


def _locked(connection: sa.Connection, name: str) -> Recipe:
    queries.lock_recipe(connection, queries.get_recipe(connection, name).id)
    recipe = queries.get_recipe(connection, name)
    if recipe.deleted_at is not None:
        raise ConflictError(f"recipe {name!r} was deleted, and only its results are left")
    return recipe


def _is_taken(connection: sa.Connection, name: str) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(recipes.c.name == name))))


def _open_job(connection: sa.Connection, chosen: sa.ColumnElement[bool]) -> int | None:
    return connection.scalar(
        sa.select(sa.func.min(jobs.c.id)).where(jobs.c.state.in_(OPEN), chosen)
    )


def _require_idle(connection: sa.Connection, chosen: sa.ColumnElement[bool]) -> None:
    if job_id := _open_job(connection, chosen):
        raise ConflictError(
            f"job {job_id} is still at work on this recipe: wait for it, or cancel it "
            f"(`sparsight jobs cancel {job_id}`)"
        )


def _set_name(connection: sa.Connection, recipe: Recipe, name: str, **values: object) -> None:
    connection.execute(recipes.update().where(recipes.c.id == recipe.id), {"name": name, **values})
    own_jobs = jobs.update().where(_NO_INSPECTION, jobs.c.recipe == recipe.name)
    connection.execute(own_jobs, {"recipe": name})
