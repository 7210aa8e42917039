"""A folder of images that stands for a camera while a cell is commissioned."""

from collections import deque
from pathlib import Path

from ....models.errors import ImageError, UsageError
from ....models.settings import Settings
from ....workers.ingest.files import images_under, read_image_file
from ..cell_file import CameraTable
from .camera import Frame, Triggering


class FolderCamera:
    """Plays its files in name order, one a trigger, and then starts over."""

    triggering = Triggering.PLAYED

    def __init__(self, table: CameraTable, settings: Settings) -> None:
        self._folder, self._settings = table.source.path, settings
        self._require_folder()
        self._files = deque(images_under([self._folder]))
        self._triggered: Path | None = None

    def trigger(self) -> None:
        self._files = self._files or deque(images_under([self._folder]))
        self._triggered = self._files.popleft()

    def receive(self, timeout_s: float) -> Frame | None:
        self._require_folder()
        path, self._triggered = self._triggered, None
        try:
            return path and Frame(read_image_file(self._settings, path), name=str(path))
        except ImageError as error:
            return Frame(flaw=str(error))

    def close(self) -> None:
        pass

    def _require_folder(self) -> None:
        if not self._folder.is_dir():
            raise UsageError(f"there is no folder {self._folder}")
