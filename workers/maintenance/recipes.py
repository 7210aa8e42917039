"""Free the files of deleted recipes and of models that are long out of use."""

import time
from collections.abc import Collection
from contextlib import suppress
from itertools import islice

from ...models.store import recipe_removal
from ...models.store.files import trash
from ...models.store.files.references import References
from ...models.store.files.storage import key_of
from ...models.store.recipes import Recipe, list_recipes
from ..service import Service

_BATCH = 200


def delete_recipe(service: Service, name: str) -> Recipe:
    """Remove its models, training images and defect types. Its results stay, under a new name."""
    recipe, keys = service.database.commit(recipe_removal.delete_recipe, name)
    _discard(service, keys)
    return recipe


def expire_models(service: Service, days: float, *, dry_run: bool = False) -> int:
    """Remove the models that no version has used for `days`, and count them."""
    database, removed = service.database, 0
    for recipe in database.query(list_recipes):
        keys: Collection[str] = database.query(recipe_removal.unused_models, recipe.name, days)
        if keys and not dry_run:
            keys = database.commit(recipe_removal.remove_models, recipe.name, days)
            _discard(service, keys)
        removed += len(keys)
    return removed


def prune_fetched_models(service: Service) -> None:
    """Delete this host's copies of remote models that nothing names any more."""
    copies = {
        key_of("models", path.name): path
        for path in service.settings.home.glob("cache/" + "?" * 64)
    }
    for key in _unreferenced(service, copies):
        with suppress(OSError):  # Windows keeps a file that a process has mapped
            if time.time() - copies[key].stat().st_mtime >= trash.STORED_GRACE_S:
                copies[key].unlink()


def _discard(service: Service, keys: Collection[str]) -> None:
    for key in _unreferenced(service, keys):
        trash.move_to_trash(service.storage, key)


def _unreferenced(service: Service, keys: Collection[str]) -> set[str]:
    remaining, free = iter(keys), set[str]()
    while batch := set(islice(remaining, _BATCH)):
        free |= batch - service.database.query(References().files, batch)
    return free
