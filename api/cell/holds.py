"""What keeps a cell from being ready although its product is loaded and its cameras work."""

from collections.abc import Mapping

from ...models.store.errors import OutageError
from ...models.store.masters.standing import master_hold
from ...models.store.recipes import Version
from ...workers.ingest.disk import require_room
from ...workers.service import Service
from .faults import CellError, Fault


def standing_hold(service: Service, cell: str, versions: Mapping[str, Version]) -> CellError | None:
    """Asked twice a second, with each camera's version. Any answer holds `ready` at 0."""
    try:
        require_room(service.settings)
    except OutageError as error:
        return CellError(Fault.STORAGE, error)
    recipes = {version.recipe_id: version.recipe for version in versions.values()}
    if problem := service.database.query(master_hold, recipes, cell):
        return CellError(Fault.MASTER_CHECK, problem)
    return None
