"""What the product knows. Nothing here needs a broker, and only `store` needs a database."""

import os
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

from wrapt import register_post_import_hook

if TYPE_CHECKING:
    from .detection.detector import Detector
    from .detection.options import Options
    from .detection.records import Inspection, LabelledDefect, Region, Verdict
    from .errors import SparsightError
    from .imaging.decoding import read_image

__all__ = [
    "Detector",
    "Inspection",
    "LabelledDefect",
    "Options",
    "Region",
    "SparsightError",
    "Verdict",
    "read_image",
]

# Imported on first use, so that a command which only reads SQL never loads numba or OpenCV.
_HOMES = {
    "Detector": ".detection.detector",
    "Options": ".detection.options",
    "Inspection": ".detection.records",
    "LabelledDefect": ".detection.records",
    "Region": ".detection.records",
    "Verdict": ".detection.records",
    "SparsightError": ".errors",
    "read_image": ".imaging.decoding",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def _cache_in_own_home() -> None:
    """Without a user's home, numba cannot import a read-only kernel, and matplotlib complains."""
    from .errors import UsageError
    from .settings import load_settings

    with suppress(UsageError):  # a command reports it when it reads the settings itself
        settings = load_settings()
        for variable, folder in (("NUMBA_CACHE_DIR", "kernels"), ("MPLCONFIGDIR", "fonts")):
            os.environ.setdefault(variable, str(settings.folder(folder)))


# Here, since both libraries choose their folders as they are imported.
if not os.access(os.path.expanduser("~"), os.W_OK):  # noqa: PTH111
    _cache_in_own_home()

# On numba's import, so that it holds for every kernel and costs the light commands nothing.
register_post_import_hook(f"{__name__}.kernel_cache:install", "numba.core.dispatcher")
