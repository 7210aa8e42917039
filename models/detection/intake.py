"""The size, depth and colour mode that a recipe expects, and bringing an image into them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from ..errors import ImageError
from ..imaging.decoding import to_16_bits, white_level

MIN_SIDE_PX = 32
_SIZE_TOLERANCE = 0.02


@dataclass(frozen=True)
class Format:
    shape: tuple[int, int]
    colour: bool
    container_bits: int
    white: int
    """The top of the scale: 4095 for 12-bit data in 16-bit files. Fixed for the recipe."""
    ignores_colour: bool = False

    @classmethod
    def of(cls, images: Iterable[np.ndarray], *, ignores_colour: bool = False) -> "Format":
        """What most of `images` have in common."""
        kinds: Counter[tuple[tuple[int, int], bool, int]] = Counter()
        brightest = {8: 0, 16: 0}
        for image in images:
            bits = 8 * image.itemsize
            colour = not ignores_colour and _has_colour(image)
            kinds[(image.shape[0], image.shape[1]), colour, bits] += 1
            brightest[bits] = max(brightest[bits], int(image.max()))
        shape, colour, bits = kinds.most_common(1)[0][0]
        return cls(shape, colour, bits, white_level(brightest[bits]), ignores_colour)

    def conform(self, image: np.ndarray) -> np.ndarray:
        """`image` as a contiguous (H, W) or (H, W, 3) array, or an ImageError with both sides."""
        image = as_image(image)
        for side, wanted in zip(image.shape, self.shape, strict=False):
            if abs(side - wanted) > max(4, _SIZE_TOLERANCE * wanted):
                raise ImageError(
                    f"the image is {image.shape[1]}×{image.shape[0]} pixels, but the recipe is "
                    f"for {self.shape[1]}×{self.shape[0]}"
                )
        if 8 * image.itemsize != self.container_bits:
            raise ImageError(
                f"the image has {8 * image.itemsize}-bit samples, but the recipe is for "
                f"{self.container_bits}-bit images"
            )
        if image.ndim == 2 and self.colour:
            raise ImageError("the image is grey, but the recipe is for colour images")
        if image.ndim == 3 and not self.colour:
            if not self.ignores_colour and _has_colour(image):
                raise ImageError("the image is in colour, but the recipe is for grey images")
            image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        if self.white.bit_length() < self.container_bits and image.max() > self.white:
            if image.mean() > self.white:
                raise ImageError(
                    f"the image has values up to {image.max()}, but the recipe is for "
                    f"{self.white.bit_length()}-bit data, up to {self.white}"
                )
            image = np.minimum(image, self.white)
        return image


def as_image(image: np.ndarray) -> np.ndarray:
    """Check that an array is an image at all, and drop any alpha."""
    if not isinstance(image, np.ndarray):
        raise ImageError(f"an image must be a NumPy array, not a {type(image).__name__}")
    if image.dtype.kind == "f":
        image = to_16_bits(image)
    if image.dtype not in (np.uint8, np.uint16):
        raise ImageError(f"an image must be uint8 or uint16, not {image.dtype}")
    if image.ndim == 3 and 1 <= image.shape[2] <= 4:
        image = image[..., :3] if image.shape[2] >= 3 else image[..., 0]
    elif image.ndim != 2:
        raise ImageError(f"an image must have the shape (H, W) or (H, W, 3), not {image.shape}")
    if min(image.shape[:2]) < MIN_SIDE_PX:
        raise ImageError(
            f"the image is {image.shape[1]}×{image.shape[0]} pixels; the least is "
            f"{MIN_SIDE_PX} a side"
        )
    return np.ascontiguousarray(image)


def _has_colour(image: np.ndarray) -> bool:
    return image.ndim == 3 and any(
        not np.array_equal(image[..., 0], image[..., other]) for other in (1, 2)
    )
