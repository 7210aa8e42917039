"""Recipes: create one, and look into, change and compare its versions."""

import math
from collections.abc import Callable
from datetime import timedelta
from operator import attrgetter
from typing import Annotated, Any

from fastapi import Query, Request, Response
from sqlalchemy import Connection

from ...models.detection.methods import DEFAULT_METHOD, METHODS
from ...models.detection.options import Options
from ...models.errors import UsageError
from ...models.specification.records import Specification
from ...models.specification.sentences import sentences
from ...models.store.inspections.results import Filter
from ...models.store.inspections.reviews import recipe_reviews
from ...models.store.jobs.records import OPEN, list_jobs
from ...models.store.learning.defect_types import find_type_set
from ...models.store.learning.type_names import list_type_names
from ...models.store.recipes import (
    Version,
    active_number,
    current_version,
    earlier_version,
    get_recipe,
    get_version,
    list_activations,
    list_recipes,
    list_versions,
    training_images,
)
from ...models.store.statistics import quality
from ...models.store.tables.base import utc_now
from ...models.tuning.options import TuningOptions
from ...workers.jobs.improvement.replay import candidate_scores
from ...workers.jobs.improvement.review_examples import find_examples, uncorroborated
from ...workers.jobs.inheritance import asked_method
from ...workers.jobs.specification import drawing_of, in_force
from ...workers.loading import detector_key
from ...workers.service import Service
from ..http.access import ADMIN, OPERATOR
from ..http.context import Here
from ..http.queries import Name, Number, Parameters
from . import charts
from .audit import acceptance_tab, masters_tab
from .pages import page_router, render

router = page_router(OPERATOR)

_TOP_SCALE = 9.99
"""The running counts tell scores apart up to here."""


class RecipeQuery(Parameters):
    recipe: Name
    version: Number | None = None


class CompareQuery(RecipeQuery):
    other: Number | None = None


Chosen = Annotated[RecipeQuery, Query()]
_TRAINING = {"methods": list(METHODS), "defaults": Options.of(DEFAULT_METHOD)}


@router.get("/recipes")
def recipes_page(request: Request, here: Here) -> Response:
    since = utc_now().replace(second=0, microsecond=0) - timedelta(days=1)
    with here.service.database.read() as connection:
        versions = [current_version(connection, recipe.name) for recipe in list_recipes(connection)]
        counts = quality.by_recipe(connection, Filter(since=since))
        stills = {v.id for v in versions if training_images(connection, v.id)}
        running = list_jobs(connection, kinds=["train"], states=OPEN, limit=None)
    known = {each.recipe for each in versions}
    first_trainings = {job.recipe: job for job in running if job.recipe not in known}
    values = {
        "first_trainings": first_trainings,
        "versions": versions,
        "counts": counts,
        "stills": stills,
        **_TRAINING,
    }
    return render(request, "recipes.html", **values)


def _tab(name: str, *roles: Any) -> Callable[[Callable[..., dict[str, Any]]], None]:
    """A page about one version. The function gives what it shows beside the version itself."""

    def add(look: Callable[[Service, Connection, Version], dict[str, Any]]) -> None:
        def page(request: Request, here: Here, query: Chosen) -> Response:
            with here.service.database.read() as connection:
                version = current_version(connection, query.recipe, query.version)
                values = look(here.service, connection, version)
                # Each change names this, so that a page that was left open undoes nothing.
                values["expected"] = active_number(connection, version.recipe)
            return render(request, f"recipe_{name}.html", version=version, tab=name, **values)

        router.add_api_route(f"/recipes/{name}", page, name=name, dependencies=roles)

    return add


@_tab("overview")
def _overview(service: Service, connection: Connection, version: Version) -> dict[str, Any]:
    images = training_images(connection, version.id)
    return {"images": images, "asked_method": asked_method(version.contents), **_TRAINING}


@_tab("versions")
def _versions(service: Service, connection: Connection, version: Version) -> dict[str, Any]:
    versions = list_versions(connection, version.recipe)[::-1]
    return {
        "versions": [(each, _totals(connection, each)) for each in versions],
        "earlier": earlier_version(connection, version.recipe),
        "deleted": get_recipe(connection, version.recipe).deleted_at is not None,
        "activations": list_activations(connection, version.recipe)[::-1],
    }


@_tab("limit")
def _limit(service: Service, connection: Connection, version: Version) -> dict[str, Any]:
    detector_key(version)
    spread, now = quality.score_spread(connection, version), version.contents.limit_scale
    top = min(max(3.0, math.ceil(2 * now)), _TOP_SCALE)
    # A rule may allow what a lower limit finds, so scores cannot tell what would be rejected.
    if version.contents.has_rules or version.contents.pass_false_alarms:
        return {"top": top, "total": 0, "effects": {"first": 10}, "by_replay": True}
    scoring = attrgetter("contents.detector_key", "contents.specification")
    alike = [v for v in list_versions(connection, version.recipe) if scoring(v) == scoring(version)]
    scales = {each.id: each.contents.limit_scale for each in alike}
    replayed = candidate_scores(connection, alike)
    scores: dict[bool | None, list[float]] = {True: [], False: [], None: []}
    for each in recipe_reviews(connection, version.recipe_id):
        result = each.result
        if result.version_id in scales and result.reason is None and result.score is not None:
            scores[each.review.defective].append(result.score * scales[result.version_id])
        elif result.id in replayed:
            scores[each.review.defective].append(replayed[result.id])
    steps = range(10, round(100 * top) + 1)
    effects = [vars(spread.at_limit(step / 100)) for step in steps]
    return {
        "top": top,
        "total": effects[0]["total"],
        "effects": {
            "first": steps[0],
            "at": effects,
            "defects": scores[True],
            "good": scores[False],
        },
        "chart": charts.spread_chart(spread, top),
    }


@_tab("region", ADMIN)
def _region(service: Service, connection: Connection, version: Version) -> dict[str, Any]:
    detector_key(version)
    if not training_images(connection, version.id):
        raise UsageError("this version came without its training images: train it here first")
    return {}


@_tab("specification")
def _specification(service: Service, connection: Connection, version: Version) -> dict[str, Any]:
    from ...models.specification.zones import outlines_of

    detector_key(version)
    own, whole = Specification.from_json(version.contents.specification), in_force(service, version)
    drawings = {zone: drawing_of(zone, outlines_of(zone)) for zone in whole.drawn_zones}
    said, type_set = sentences(whole), find_type_set(connection, version)
    return {
        "said": said,
        "shorthands": [line for line in said[:-1] if line not in sentences(own)],
        "types": type_set.types if type_set else (),
        "editing": {
            "specification": own.to_json() or {},
            "outlines": {zone.name: drawings.pop(zone)["lines"] for zone in own.drawn_zones},
            "fixed": list(drawings.values()),
            "trained_pixel_mm": (version.contents.options or {}).get("pixel_size_mm"),
        },
    }


@_tab("tune", ADMIN)
def _tune(service: Service, connection: Connection, version: Version) -> dict[str, Any]:
    detector_key(version)
    return {"defaults": TuningOptions()}


@_tab("types")
def _types(service: Service, connection: Connection, version: Version) -> dict[str, Any]:
    type_set = find_type_set(connection, version)
    names = list_type_names(connection, version.recipe_id)
    return {"report": type_set and type_set.report, "type_names": names}


@_tab("improve")
def _improve(service: Service, connection: Connection, version: Version) -> dict[str, Any]:
    detector_key(version)
    examples = find_examples(service, connection, version)
    return {"examples": examples, "lone": uncorroborated(examples.picked(None))}


_tab("masters")(masters_tab)
_tab("acceptance")(acceptance_tab)


@router.get("/recipes/compare")
def compare_page(request: Request, here: Here, query: Annotated[CompareQuery, Query()]) -> Response:
    with here.service.database.read() as connection:
        version = current_version(connection, query.recipe, query.version)
        versions = list_versions(connection, version.recipe)
        other = query.other or version.parent or versions[-1].number
        pair = (version, get_version(connection, version.recipe, other))
        sides = [
            (each, _totals(connection, each), find_type_set(connection, each)) for each in pair
        ]
    options = [each.contents.options or {} for each in pair]
    differing = [n for n in options[0] | options[1] if options[0].get(n) != options[1].get(n)]
    values = {"versions": versions, "sides": sides, "differing": differing}
    return render(request, "recipe_compare.html", version=version, tab="versions", **values)


def _totals(connection: Connection, version: Version) -> quality.Counts:
    return quality.totals(connection, Filter(recipe=version.recipe, version=version.number))
