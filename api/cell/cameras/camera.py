"""What every kind of camera offers."""

import time
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from typing import Protocol

import numpy as np

from ....models.imaging.decoding import decode_image
from ....models.imaging.raw_frames import RawFormat, frame_file
from ....models.store.tables.base import utc_now


class Triggering(Enum):
    PLAYED = auto()
    """Files that stand for a camera. They may repeat, and no part moves on while they wait."""
    SOFTWARE = auto()
    EXTERNAL = auto()
    """By a wire or by itself, once for each part."""
    FREE = auto()
    """It sends frames all the time."""


@dataclass(frozen=True)
class Frame:
    """Raw samples in the format `raw`, or an image file, or the `flaw` that left it neither."""

    data: bytes | bytearray = b""
    raw: RawFormat | None = None
    name: str | None = None
    flaw: str | None = None
    arrived_s: float = field(default_factory=time.monotonic)
    captured_at: datetime = field(default_factory=utc_now)

    def image(self, max_pixels: int) -> np.ndarray:
        if self.raw is not None:
            return self.raw.decode(self.data)
        return decode_image(bytes(self.data), name=str(self.name), max_pixels=max_pixels)

    def file(self, image: np.ndarray | None) -> bytes:
        """What is stored, given the frame's `image`."""
        return bytes(self.data) if self.raw is None or image is None else frame_file(image)


@dataclass(frozen=True)
class Found:
    """A camera that can be reached."""

    source: str
    vendor: str
    model: str


class Camera(Protocol):
    """Its class takes a `CameraTable` and the `Settings`. Any exception means that it is lost."""

    triggering: Triggering

    def trigger(self) -> None: ...

    def receive(self, timeout_s: float) -> Frame | None:
        """The next frame, or None if there is none in that time."""
        ...

    def close(self) -> None: ...
