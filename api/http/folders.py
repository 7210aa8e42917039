"""Lay uploaded files and zips out as a folder, which the same code reads as a user's own."""

import os
import shutil
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import IO

from ...models.errors import SparsightError, UsageError
from ...models.imaging.datasets.annotations import ANNOTATION_SUFFIXES
from ...models.imaging.datasets.layout import MASK_ENDING
from ...models.imaging.datasets.names import quality_of
from ...models.imaging.files import is_junk_folder
from ...models.store.errors import OutageError
from ...models.store.files.storage import StoredFile
from ...workers.ingest.disk import require_room
from ...workers.ingest.gate import TooLargeError
from .context import Context
from .uploads import ZIP_DAMAGE, UploadedFile

FOLDER = "Zip files, or loose files whose names give their folders (`good/1.png`)."
_PREFIX = "upload-"
_ABANDONED_AFTER_S = 86_400
_MAX_DEPTH = 16
_MAX_STEP_BYTES = 255
_MAX_NAME_BYTES = 1024
_BLOCK_BYTES = 1 << 20
_UTF8_FLAG = 0x800


class _Layout:
    def __init__(self, here: Context, folder: Path) -> None:
        self._settings, self._folder, self._limits = here.service.settings, folder, here.limits
        self._files = self._bytes = 0

    def add(self, file: UploadedFile) -> None:
        file.seek(0)
        zipped = file.read(4) in (b"PK\3\4", b"PK\5\6")
        file.seek(0)
        if not file.name and not zipped:
            raise UsageError("send a zip file as the body, or named files as multipart/form-data")
        if zipped and (not file.name or file.name.lower().endswith(".zip")):
            self._unzip(file)
        else:
            self._write(file.name, lambda: file)

    def _unzip(self, file: UploadedFile) -> None:
        name = file.name or "the zip file"
        file.require_few_members(self._limits.max_dataset_files)
        try:
            with zipfile.ZipFile(file) as archive:
                members = [member for member in archive.infolist() if not member.is_dir()]
                self._check(len(members), sum(member.file_size for member in members))
                for member in members:
                    # Only these are inflated a block at a time, whatever their sizes claim.
                    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                        raise UsageError(f"{name}: use a zip's ordinary compression (deflate)")
                    self._write(_member_name(member), partial(archive.open, member))
        except ZIP_DAMAGE as error:
            raise UsageError(f"{name} is damaged ({error})") from None
        except RuntimeError:
            raise UsageError(f"{name} is protected by a password") from None

    def _write(self, name: str, open_source: Callable[[], IO[bytes] | UploadedFile]) -> None:
        if name.endswith(("/", "\\")):
            return
        *folders, last = _steps(name)
        if last.startswith(".") or any(map(is_junk_folder, folders)):
            return
        path, source = self._folder.joinpath(*folders, last), open_source()
        self._files += 1
        self._check(0, 0)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as target:
                while block := source.read(_BLOCK_BYTES):
                    self._bytes += len(block)
                    self._check(0, 0)
                    target.write(block)
        except (FileExistsError, NotADirectoryError):
            raise UsageError(f"{name}: two files of the upload go by this name") from None
        except OSError as error:
            raise OutageError(f"the upload cannot be kept: {error.strerror}") from error

    def _check(self, more_files: int, more_bytes: int) -> None:
        limits = self._limits
        if self._files + more_files > limits.max_dataset_files:
            raise TooLargeError(f"a dataset may hold at most {limits.max_dataset_files} files")
        if self._bytes + more_bytes > limits.max_dataset_mb * 10**6:
            raise TooLargeError(f"a dataset may hold at most {limits.max_dataset_mb} MB unzipped")
        require_room(self._settings, more_bytes)


@contextmanager
def unpacked(here: Context, files: Sequence[UploadedFile]) -> Iterator[Path]:
    """A temporary folder with the files; errors raised inside the block do not name it.

    A zip of a folder, or a browser's upload of one, gives that folder's contents.
    """
    if not files:
        raise UsageError("the request holds no files")
    cache = here.service.settings.folder("cache")
    _remove_abandoned(cache)
    with TemporaryDirectory(prefix=_PREFIX, dir=cache) as scratch:
        folder = Path(scratch)
        try:
            layout = _Layout(here, folder)
            for file in files:
                layout.add(file)
            while _is_wrapped(folder):
                folder = next(folder.iterdir())
            yield folder
        except SparsightError as error:
            error.args = (without_folder(folder, str(error)),)
            raise


def without_folder(folder: Path, text: str) -> str:
    return text.replace(f"{folder}{os.sep}", "").replace(str(folder), "the upload")


def store_one(here: Context, file: UploadedFile) -> StoredFile:
    file.require_at_most(here.service.settings.max_image_mb)
    return StoredFile(file.name or "upload", here.service.take_in(file.content()))


def _remove_abandoned(cache: Path) -> None:
    """What a server left behind when it was killed in the middle of an upload."""
    for folder in cache.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _ABANDONED_AFTER_S:
                shutil.rmtree(folder)


def _is_wrapped(folder: Path) -> bool:
    """Whether all lies in one folder that says nothing itself, as `scratch/` or `train/` would."""
    only, *others = list(folder.iterdir()) or [folder / "none"]
    if (
        others
        or not only.is_dir()
        or quality_of(only.name) == "good"
        or only.name.lower() == "train"
    ):
        return False
    return any(
        entry.is_dir()
        or entry.suffix.lower() in ANNOTATION_SUFFIXES
        or MASK_ENDING.search(entry.stem)
        for entry in only.iterdir()
    )


def _steps(name: str) -> Sequence[str]:
    # Windows' rules are the stricter: both kinds of slash divide, and a drive is a root.
    path = PureWindowsPath(name)
    steps = path.parts
    if path.anchor or ".." in steps or not steps or any(PureWindowsPath(s).drive for s in steps):
        raise UsageError(f"{name[:200]!r}: a file's name must be a path inside the upload")
    lengths = [len(os.fsencode(step)) for step in steps]
    if len(steps) > _MAX_DEPTH or max(lengths) > _MAX_STEP_BYTES or sum(lengths) > _MAX_NAME_BYTES:
        raise UsageError(f"{name[:200]!r}: the name is too long or too deeply nested")
    if "\0" in name:
        raise UsageError(f"{name[:200]!r}: the name holds a control character")
    return steps


def _member_name(member: zipfile.ZipInfo) -> str:
    """macOS and Linux write UTF-8 names without the flag that says so."""
    if member.flag_bits & _UTF8_FLAG:
        return member.filename
    try:
        return member.filename.encode("cp437").decode()
    except UnicodeError:
        return member.filename
