"""Set a GenICam camera up from the cell's file, whichever library has opened it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ....models.errors import UsageError
from ..cell_file import CameraTable
from .camera import Triggering

Features = Callable[[str], Any]
"""Gives the camera's node of that name, or None if it has none."""


def set_up(
    feature: Features, write: Callable[[Any, str], object], table: CameraTable
) -> Triggering:
    """The file's own features come last and in its order, so they may refine the others."""

    def put(name: str, value: object, *, optional: bool = False) -> None:
        if (node := feature(name)) is None:
            if optional:
                return
            raise UsageError(f"it has no feature {name}")
        try:
            write(node, str(int(value) if isinstance(value, bool) else value))
        except Exception as error:
            raise UsageError(f"{name} cannot be set to {value}: {error}") from error

    with suppress(UsageError):  # a camera that has no other mode does not let it be set
        put("AcquisitionMode", "Continuous")
    trigger = table.trigger or ("software" if feature("TriggerSoftware") is not None else "free")
    put("TriggerSelector", "FrameStart", optional=True)
    if trigger == "free":
        put("TriggerMode", "Off", optional=True)
    else:
        put("TriggerMode", "On")
        put("TriggerSource", "Software" if trigger == "software" else trigger)
    if table.exposure_us is not None:
        put("ExposureAuto", "Off", optional=True)
        # Older GigE cameras know it by another name.
        name = "ExposureTimeAbs" if feature("ExposureTime") is None else "ExposureTime"
        put(name, table.exposure_us)
    if table.gain_db is not None:
        put("GainAuto", "Off", optional=True)
        put("Gain", table.gain_db)
    for name, value in table.features.items():
        put(name, value)
    kinds = {"software": Triggering.SOFTWARE, "free": Triggering.FREE}
    return kinds.get(trigger, Triggering.EXTERNAL)
