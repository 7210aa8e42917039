"""Rename a defect type, or merge it into another."""

from ....models.errors import UsageError
from ....models.store.learning.defect_types import find_type_set
from ....models.store.learning.type_names import Spellings, change_type_name
from ....models.store.recipes import active_version, get_recipe
from ...service import Service
from .learning import submit_type_learning


def rename_type(
    service: Service, recipe: str, name: str, new_name: str, *, merge: bool = False
) -> int | None:
    """Reviews and labels follow at once. Stored results keep the name that they were given.

    If the active version knows the type, returns the job that learns its types again.
    """
    with service.database.write() as connection:
        recipe_id = get_recipe(connection, recipe).id
        change_type_name(connection, recipe_id, name, new_name, merge=merge)
        version = active_version(connection, recipe)
        type_set = version and find_type_set(connection, version)
        learned = set(type_set.types) if type_set else set()
        renamed = set(map(Spellings(connection, recipe_id), learned))
        if len(renamed) == 1:
            raise UsageError(
                f"merging {name!r} into {new_name!r} would leave one learned type, and it takes "
                "two to tell types apart: add examples of another type first"
            )
    return None if renamed == learned else submit_type_learning(service, recipe)
