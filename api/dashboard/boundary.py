"""The boundary page: what lies between two defect types, and which side it belongs to."""

from datetime import datetime
from typing import Annotated

from fastapi import Query, Request, Response
from sqlalchemy import Connection

from ...models.store.learning import samples
from ...models.store.learning.defect_types import find_type_set
from ...models.store.recipes import Version, get_version
from ..http.access import OPERATOR
from ..http.context import Here
from ..http.queries import Name, Number, Parameters
from .pages import page_router, recipe_names, render, usual_recipe

router = page_router(OPERATOR)

_SAMPLES = 24


class BoundaryQuery(Parameters):
    recipe: Name | None = None
    version: Number | None = None
    a: Name | None = None
    b: Name | None = None


@router.get("/boundary")
def boundary_page(
    request: Request, here: Here, query: Annotated[BoundaryQuery, Query()]
) -> Response:
    from ...workers.pictures.samples import nearest_real

    with here.service.database.read() as connection:
        recipe = query.recipe or usual_recipe(connection)
        if recipe is None:
            return render(request, "no_recipe.html", section="boundary")
        version = get_version(connection, recipe, query.version)
        values = {"query": query, "version": version, "recipes": recipe_names(connection)}
        if (type_set := find_type_set(connection, version)) is None:
            return render(request, "boundary.html", type_set=None, **values)
        pairs = samples.list_pairs(connection, type_set)
        if query.a and query.b:
            pair = samples.get_pair(connection, type_set, query.a, query.b)
        else:
            pair = min(pairs, key=lambda each: (each.id is None, each.refusal is not None))
        strips = {each.types: samples.strip_of(connection, each) for each in pairs if each.id}
        drawn = samples.list_samples(connection, pair=pair, limit=_SAMPLES) if pair.id else []
        labelled = samples.labelled_samples(connection, recipe)
        unlearned = samples.labels_changed_since(
            connection, recipe, _learned_at(connection, version)
        )
    strip = strips.get(pair.types, [])
    return render(
        request,
        "boundary.html",
        type_set=type_set,
        pairs={each.types: each for each in pairs},
        middles={types: frames[len(frames) // 2] for types, frames in strips.items() if frames},
        pair=pair,
        strip=strip,
        drawn=drawn,
        nearest={each.id: nearest_real(here.service, each) for each in (*strip, *drawn)},
        labelled=labelled[::-1],
        unlearned=unlearned,
        **values,
    )


def _learned_at(connection: Connection, version: Version) -> datetime:
    """When its types were last learned. A version that changes something else only keeps them."""
    while version.parent is not None:
        parent = get_version(connection, version.recipe, version.parent)
        old, new = parent.contents, version.contents
        if old.types_key != new.types_key or old == new:
            break
        version = parent
    return version.created_at
