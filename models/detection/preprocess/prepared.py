"""What a preprocessor is, and the prepared image that it hands to the scorers."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from ..grids import shrink
from ..options import Options
from ..records import Pose
from .canvas import Canvas
from .image_format import ImageFormat


@dataclass(frozen=True)
class Prepared:
    """An image on the recipe's canvas."""

    preprocessor: "Preprocessor"
    fine: np.ndarray
    """On the fine grid, in the camera's own levels."""
    spans: np.ndarray
    """For each row of `fine`, the columns that the image covers."""
    gain: np.ndarray
    """The coefficients of the surface that evens the light."""
    small: np.ndarray
    """float32 from 0 to 1, in even light. The mean good image fills what is not to be seen."""
    raw: np.ndarray
    """`small` in grey, before the light is evened and anything is filled."""
    matrix: np.ndarray
    """From the canvas to `levels[0]`."""
    to_image: np.ndarray
    """From `levels[0]` to the image as it was given."""
    image_shape: tuple[int, int]
    levels: tuple[np.ndarray, ...]
    """The image before alignment, from the canvas's scale down to the fine grid's."""
    unscaled: np.ndarray
    """The last of `levels`, unless the canvas has another resolution than the camera."""
    pose: Pose = field(default_factory=Pose)
    scale: float = 1.0
    """The part's size over its usual size."""
    trust: np.ndarray | None = None
    """For each 8×8 pixels of `small`, from 1 down to 0 where it is out of frame or overexposed."""
    fault: str | None = None
    """Why this frame must not pass, whatever it scores."""
    recognised: bool | None = None
    """Whether the image has the part's outline. None if the part has no outline to go by."""

    @property
    def canvas(self) -> Canvas:
        return self.preprocessor.canvas

    @property
    def white(self) -> int:
        return self.preprocessor.format.white

    @property
    def digest(self) -> str:
        """Equal for the very same image."""
        return hashlib.blake2b(self.levels[-1].data, digest_size=8).hexdigest()

    def trust_on(self, shape: tuple[int, ...]) -> np.ndarray:
        return np.ones(shape, np.float32) if self.trust is None else shrink(self.trust, shape)


class Preprocessor(Protocol):
    """The first step of a method. A `stored` frozen dataclass."""

    @property
    def format(self) -> ImageFormat: ...

    @property
    def canvas(self) -> Canvas: ...

    @classmethod
    def fit(
        cls,
        sample: Sequence[np.ndarray],
        options: Options,
        roi: np.ndarray | None,
        usual_pose: np.ndarray | None,
    ) -> "Preprocessor":
        """Learn from a sample of good images.

        `roi` is booleans over a frame with the part in its usual pose. That is the pose in the
        photo `usual_pose`, if there is one.
        """
        ...

    def prepare(self, image: np.ndarray) -> Prepared:
        """`image` conforms to `format`, and is one tile if it comes from a strip."""
        ...

    def reduced(self, image: Prepared, shape: tuple[int, int]) -> np.ndarray:
        """`image.small` at another size."""
        ...

    def usual_matrix(self) -> np.ndarray:
        """From the canvas to a frame with the part in its usual pose."""
        ...

    def weights(self, shape: tuple[int, ...]) -> np.ndarray:
        """How much each cell of a grid over the canvas counts: float32, from 0 to 1."""
        ...

    def atom(self, image: Prepared, *, whole: bool) -> np.ndarray:
        """The image as a column of D′: on the canvas if `whole`, else on the fine grid."""
        ...

    def is_plain(self, where: np.ndarray | tuple[slice, slice]) -> bool:
        """Whether those pixels of the small image show more of the light than of the part."""
        ...
