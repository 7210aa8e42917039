"""Finding image files in folders, and naming the overlays drawn from them."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path, PurePath

from ..errors import UsageError

_DECODED = ".png .jpg .jpeg .jpe .jfif .bmp .dib .tif .tiff .pnm .pbm .pgm .ppm"
# These are found too, so that each ends as a visible error instead of going uninspected.
_REFUSED = (
    ".webp .heic .heif .avif .gif .apng .jp2 .j2k .jpx .jxl .exr .hdr .pfm .pam .tga .psd .dcm "
    ".raw .dng .cr2 .cr3 .nef .arw .orf .raf .rw2"
)
_SUFFIXES = frozenset(f"{_DECODED} {_REFUSED}".split())
_JUNK_FOLDERS = frozenset({"__macosx", "@eadir", "$recycle.bin", "system volume information"})
_MAX_STEM_BYTES = 230  # file systems allow names of 255


def is_image_name(name: str | PurePath) -> bool:
    """Whether a file of this name is meant as a picture, in a supported format or not."""
    path = PurePath(name)
    return path.suffix.lower() in _SUFFIXES and not path.name.startswith(".")


def is_junk_folder(name: str) -> bool:
    """Whether a folder is hidden, or one that archivers and file servers leave behind."""
    return name.startswith(".") or name.lower() in _JUNK_FOLDERS


def walk_files(
    folder: Path, on_error: Callable[[Path, OSError], object] | None = None
) -> Iterator[Path]:
    """Every visible file under a folder, sorted. Links are followed, to each folder once.

    A folder that cannot be listed is an error, unless `on_error` takes note of it.
    """
    seen: set[str] = set()
    found: list[Path] = []
    folders, links = [folder], []
    # Real folders go first, so that a file keeps its own path when a link also leads to it.
    while folders or links:
        current = (folders or links).pop()
        real = os.path.realpath(current)
        if real in seen:
            continue
        seen.add(real)
        try:
            with os.scandir(current) as scan:
                entries = sorted(scan, key=lambda entry: entry.name, reverse=True)
        except OSError as error:
            if on_error is not None:
                on_error(current, error)
                continue
            raise UsageError(f"{current}: the folder cannot be read ({error.strerror})") from None
        for entry in entries:
            path = current / entry.name
            # os.path.isdir, unlike DirEntry.is_dir, takes a link to itself calmly.
            if not os.path.isdir(entry):  # noqa: PTH112
                if not entry.name.startswith("."):
                    found.append(path)
            elif not is_junk_folder(entry.name):
                if not entry.is_symlink():
                    folders.append(path)
                # A link up the tree would bring in everything that lies beside the folder.
                elif not Path(real).is_relative_to(os.path.realpath(path)):
                    links.append(path)
    return iter(sorted(found))


def find_images(paths: Iterable[Path]) -> list[Path]:
    """The paths in the order given, each folder replaced by the images under it, sorted.

    A path that is not a folder is always kept, even when missing, so that reading it reports
    the cause. A folder that cannot be listed raises UsageError.
    """
    found: list[Path] = []
    for path in map(Path, paths):
        if os.path.isdir(path):  # noqa: PTH112
            found.extend(filter(is_image_name, walk_files(path)))
        else:
            found.append(path)
    return list(dict.fromkeys(found))


def name_key(name: str) -> str:
    """Equal for names that Windows or macOS takes for the same file."""
    return unicodedata.normalize("NFC", name).casefold()


def overlay_paths(images: Sequence[Path], folder: Path) -> list[Path]:
    """A distinct PNG path under `folder` for each image, mirroring the images' subfolders.

    No path is one of the images themselves. The caller makes the parent folders.
    """
    sources = [Path(os.path.abspath(image)) for image in images]  # noqa: PTH100
    levels = zip(*(source.parent.parts for source in sources), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    taken = {name_key(os.path.realpath(source)) for source in sources}
    paths = []
    for source in sources:
        parent = folder.joinpath(*source.parent.parts[max(shared, 1) :])
        stem = os.fsencode(source.stem)[:_MAX_STEM_BYTES].decode(errors="ignore")
        path, copy = parent / f"{stem}.overlay.png", 1
        while (key := name_key(os.path.realpath(path))) in taken:
            copy += 1
            path = parent / f"{stem}-{copy}.overlay.png"
        taken.add(key)
        paths.append(path)
    return paths
