"""The good images, numbered by their contents so that names and order change nothing."""

import copy
import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cv2
import numpy as np

from ...errors import ImageError
from ...imaging.decoding import LazyImages
from ..grids import halve, shrink, to_grey
from ..network import Network
from ..options import Options
from ..preprocess.frame_checks import FrameFigures
from ..preprocess.image_format import as_image
from ..preprocess.prepared import Prepared, Preprocessor
from ..records import Pose
from ..scorers.protocol import Progress
from .memory import PHOTO_BYTES, PREPARED_BYTES
from .reshooting import sibling
from .simulated_defects import paint_teaching_defects

_SAMPLE = 20
_SIBLINGS = 11
_THUMBNAIL = (48, 48)
_LARGEST_INPUT_PX = 400**2
"""No backbone takes a larger picture, so a fine grid of this size makes the photo needless."""
_COVER = 3
"""Each image is covered by this many atoms, so a rare variant keeps some when one is left out."""


@dataclass(frozen=True)
class ImageFacts:
    """What is kept of every image: a photo, a tile of one, or a golden sample's sibling."""

    photo: int
    piece: int
    digest: str
    frame: FrameFigures
    pose: Pose
    scale: float
    thumbnail: np.ndarray
    detail: np.ndarray
    """The small image's fine grain, by which two photos of one part are recognised."""


class TrainingSet:
    """The `GoodImages` that scorers are fitted on."""

    def __init__(
        self,
        photos: Sequence[np.ndarray],
        names: Sequence[str],
        options: Options,
        roi: np.ndarray | None,
        usual_pose: np.ndarray | None,
        progress: Progress,
        false_alarms: int = 0,
    ) -> None:
        """The last `false_alarms` photos are good parts that an earlier recipe rejected."""
        self._first_alarm, self._alarms = len(photos) - false_alarms, set[int]()
        self._photos, self.names, self.options = photos, names, options
        self.network: Network | None = None
        self.memo: dict[Any, Any] = {}
        self._kept_photos: dict[int, np.ndarray] = {}
        order = self._distinct_photos(progress)
        self.copies, self.is_golden = len(photos) - len(order), len(order) == 1
        sample = LazyImages(lambda n: self._photo(order[n]), min(len(order), _SAMPLE))
        kind = options.steps.classes()[0]
        self.preprocessor: Preprocessor = kind.fit(sample, options, roi, usual_pose)
        self.summaries, self._prepared = self._summarise(order, progress)
        self.numbers = self._teaching = list(range(len(self.summaries)))

    def using(self, numbers: Sequence[int], *, network: Network | None = None) -> "TrainingSet":
        """The same set with other images in use. They share what is in memory."""
        other = copy.copy(self)
        other.numbers, other.network = list(numbers), network or self.network
        return other

    def is_false_alarm(self, number: int) -> bool:
        return self.summaries[number].photo in self._alarms

    def pixels(self, number: int) -> np.ndarray:
        """The image in the recipe's format, before it is prepared."""
        summary = self.summaries[number]
        return self._pieces(summary.photo)[summary.piece]

    def prepared(self, number: int) -> Prepared:
        return self._prepared.get(number) or self.preprocessor.prepare(self.pixels(number))

    def with_photo(self, number: int) -> Prepared:
        pixels = self.pixels(number)
        halved = [cv2.pyrDown(pixels)] if self.preprocessor.canvas.fine_level else []
        return replace(self.prepared(number), levels=(pixels, *halved))

    def distances(self) -> np.ndarray:
        """Between the thumbnails of the images in use."""
        return distances([self.summaries[number].thumbnail for number in self.numbers])

    def covering(self, count: int) -> list[int]:
        if len(self.numbers) <= count:
            return self.numbers
        # Half are taken as they come, false alarms first: gaps would collect only odd images.
        alarms = [self.is_false_alarm(number) for number in self.numbers]
        chosen = np.argsort(np.logical_not(alarms), kind="stable")[: max(count // 2, 1)].tolist()
        apart = self.distances()
        while len(chosen) < count:
            gaps = np.sort(apart[:, chosen], axis=1)[:, min(_COVER, len(chosen)) - 1]
            gaps[chosen] = -1
            chosen.append(int(np.argmax(gaps)))
        return [self.numbers[at] for at in sorted(chosen)]

    def with_defects(self, count: int) -> Iterator[tuple[int, Callable[..., Any]]]:
        def painted(seed: int, number: int, shape: tuple[int, int]) -> tuple[np.ndarray, ...]:
            rng, reduced = np.random.default_rng(seed), self.preprocessor.reduced
            picture = reduced(self.prepared(number), shape).copy()
            donor = reduced(self.prepared(rng.choice(self.numbers)), shape)
            return picture, paint_teaching_defects(picture, donor, self.places(shape), rng)

        for seed in range(count):
            number = self._teaching[seed % len(self._teaching)]
            yield number, partial(painted, seed, number)

    def places(self, shape: tuple[int, int]) -> np.ndarray:
        """The rows and columns on the part, in a grid of `shape` over the canvas."""
        if ("places", shape) not in self.memo:
            weights = self.preprocessor.weights(shape)
            self.memo["places", shape] = np.argwhere(weights == weights.max())
        return self.memo["places", shape]

    def _distinct_photos(self, progress: Progress) -> list[int]:
        """One index for each different photo, in the order of their hashes."""
        firsts: dict[bytes, int] = {}
        room = PHOTO_BYTES
        for index in range(len(self._photos)):
            progress(0.4 * index / len(self._photos), "reading images")
            photo = self._photo(index)
            first = firsts.setdefault(hashlib.sha256(photo.data).digest(), index)
            if index >= self._first_alarm:
                self._alarms.add(first)
            if first == index and (room := room - photo.nbytes) >= 0:
                self._kept_photos[index] = photo
        return [firsts[key] for key in sorted(firsts)]

    def _summarise(
        self, order: list[int], progress: Progress
    ) -> tuple[list[ImageFacts], dict[int, Prepared]]:
        found: dict[int, list[tuple[ImageFacts, Prepared | None]]] = {photo: [] for photo in order}
        room, canvas = PREPARED_BYTES, self.preprocessor.canvas
        needs_photo = canvas.fine_level and math.prod(canvas.fine_shape) < _LARGEST_INPUT_PX
        for done, photo in enumerate(sorted(order)):
            progress(0.4 + 0.6 * done / len(order), "aligning images")
            for piece, pixels in enumerate(self._pieces(photo)):
                image = self.preprocessor.prepare(pixels)
                grey = halve(to_grey(image.small))
                summary = ImageFacts(
                    *(photo, piece, image.digest, FrameFigures.of(image), image.pose, image.scale),
                    thumbnail=shrink(image.small, _THUMBNAIL),
                    detail=grey - cv2.GaussianBlur(grey, (0, 0), 3),
                )
                levels = image.levels[:1] if needs_photo else ()
                room -= image.fine.nbytes + image.small.nbytes
                room -= pixels.nbytes * (
                    bool(levels) and pixels is not self._kept_photos.get(photo)
                )
                light = replace(image, levels=levels, raw=np.empty(0), unscaled=np.empty(0))
                found[photo].append((summary, light if room >= 0 else None))
        pairs = [pair for photo in order for pair in found[photo]]
        kept = {number: image for number, (_, image) in enumerate(pairs) if image is not None}
        return [summary for summary, _ in pairs], kept

    def _pieces(self, photo: int) -> Sequence[np.ndarray]:
        form = self.preprocessor.format
        with self._naming(photo):
            pixels = form.conform(self._photo(photo))
        tiles = [tile for _, tile in form.tiles(pixels, overlap=False)]
        if self.is_golden and len(tiles) == 1:
            return LazyImages(
                lambda n: sibling(pixels, form.white, n) if n else pixels, 1 + _SIBLINGS
            )
        return tiles

    def _photo(self, index: int) -> np.ndarray:
        if index in self._kept_photos:
            return self._kept_photos[index]
        with self._naming(index):
            return as_image(self._photos[index])

    @contextmanager
    def _naming(self, index: int) -> Iterator[None]:
        try:
            yield
        except ImageError as error:
            name = self.names[index]
            raise ImageError(f"{name}: {str(error).removeprefix(f'{name}: ')}") from error


def distances(pictures: Sequence[np.ndarray]) -> np.ndarray:
    """The root mean square difference between each two pictures."""
    rows = np.array([picture.ravel() for picture in pictures], np.float32)
    rows -= rows.mean(axis=0)
    products = rows @ rows.T / rows.shape[1]
    lengths = np.diag(products)
    return np.sqrt(np.maximum(lengths[:, None] + lengths - 2 * products, 0))
