"""A module per kind of camera, and the `station` that pairs any camera's frames with triggers."""

from collections.abc import Callable
from pkgutil import resolve_name

from ....models.settings import Settings
from ..cell_file import CameraTable
from ..extra import needing_the_extra
from .camera import Camera

_DRIVERS = {
    "folder": "folder:FolderCamera",
    "watch": "watch:WatchedCamera",
    "pylon": "pylon:PylonCamera",
    "gentl": "gentl:GenTlCamera",
}


def driver_of(table: CameraTable) -> Callable[[CameraTable, Settings], Camera]:
    """The class that opens this camera. Its library is imported now."""
    with needing_the_extra():
        return resolve_name(f"{__name__}.{_DRIVERS[table.source.kind]}")
