"""One look at every training image, keeping what the later passes need."""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from ..errors import ImageError
from ..imaging.decoding import LazyImages
from .features import edge_strength
from .frame import FrameFigures
from .grids import halve, shrink, to_grey
from .intake import as_image
from .model import EDGE_LEVELS, NETWORK_LEVELS, cells_of, features_of
from .network import Network
from .options import Options
from .records import Pose
from .reference import fit_reference, fit_viewer
from .selection import distance_once_aligned, distances, distinct, rare_variants
from .view import Small, View, Viewer

Progress = Callable[[float, str], object]

MIN_IMAGES = 5

_SAMPLE = 16
_EDGE_SAMPLE = 40
_KEPT_BYTES = 700_000_000
_THUMBNAIL = (48, 48)


@dataclass(frozen=True)
class Glimpse:
    digest: str
    frame: FrameFigures
    pose: Pose
    cells: np.ndarray
    thumbnail: np.ndarray
    unaligned: np.ndarray | None
    """The small image, halved and in grey, where the recipe found nothing to align it by."""


class Survey:
    """The training images by index. Those that don't fit in memory are read again when needed."""

    def __init__(
        self,
        images: Sequence[np.ndarray],
        names: Sequence[str],
        options: Options,
        roi: np.ndarray | None,
        network: Network | None,
    ) -> None:
        self.network = network
        self._images, self.names, self.options = images, names, options
        self.glimpses: list[Glimpse] = []
        self._aligned: dict[int, View] = {}
        self.small: dict[int, Small] = {}
        """Without their images."""
        self.features: dict[int, dict[int, np.ndarray]] = {}
        self.edges: list[np.ndarray] = []
        """`edge_strength` of a sample of the images."""
        self._room = _KEPT_BYTES
        self._sample: dict[int, np.ndarray] = {}
        self.viewer = self._fit_viewer(roi)

    def look(self, progress: Progress) -> None:
        unaligned = self.viewer.reference is not None and self.viewer.aligner is None
        for index in range(len(self._images)):
            progress(index / len(self._images), "reading images")
            view = self.view(index)
            self._sample.pop(index, None)
            self.glimpses.append(
                Glimpse(
                    digest(view),
                    FrameFigures.of(self.viewer, view),
                    view.pose,
                    cells_of(self.viewer, view, self.options.solved_grid),
                    shrink(view.small.image, _THUMBNAIL),
                    halve(to_grey(view.small.image)) if unaligned else None,
                )
            )
            bare = replace(view.small, image=np.empty(0))
            if self.viewer.reference is not None:
                self.small[index] = bare
                levels = EDGE_LEVELS if self.network is None else NETWORK_LEVELS
                self.features[index] = features_of(view.small, self.network, levels)
                if index % -(-len(self._images) // _EDGE_SAMPLE) == 0:
                    self.edges.append(edge_strength(view.small.image))
            if view.fine.nbytes <= self._room:
                self._room -= view.fine.nbytes
                self._aligned[index] = replace(
                    view, small=bare, levels=(), raw=np.empty(0), unscaled=np.empty(0)
                )

    def image(self, index: int) -> np.ndarray:
        with self._naming(index):
            return self.viewer.format.conform(self._read(index))

    def view(self, index: int) -> View:
        return self.viewer.view(self.image(index))

    def aligned(self, index: int) -> View:
        """A view that is good for the fine grid only."""
        return self._aligned.get(index) or self.view(index)

    def distances(self, images: Sequence[int]) -> np.ndarray:
        return distances([self.glimpses[index].thumbnail for index in images])

    def distinct(self, images: Sequence[int]) -> list[int]:
        def closer(first: int, second: int) -> float:
            a, b = (self.glimpses[images[n]].unaligned for n in (first, second))
            return math.inf if a is None or b is None else distance_once_aligned(a, b, _THUMBNAIL)

        return [images[n] for n in distinct(self.distances(images), closer)]

    def variants(self, images: Sequence[int]) -> list[int]:
        return [images[n] for n in rare_variants([self.glimpses[i].thumbnail for i in images])]

    def forget_images(self) -> None:
        self.features.clear()
        self._aligned.clear()
        self.small.clear()

    def _fit_viewer(self, roi: np.ndarray | None) -> Viewer:
        count = len(self._images)
        chosen = np.unique(np.linspace(0, count - 1, _SAMPLE).round().astype(int)).tolist()

        def checked(position: int) -> np.ndarray:
            index = chosen[position]
            with self._naming(index):
                image = as_image(self._read(index))
            if image.nbytes * len(chosen) <= _KEPT_BYTES // 2:
                self._sample[index] = image
            return image

        zoom = 1.0 if self.network is None else self.network.architecture.zoom
        self.viewer = fit_viewer(LazyImages(checked, len(chosen)), self.options, roi, zoom)
        if self.options.method.as_printed:
            return self.viewer
        return fit_reference(self.viewer, LazyImages(lambda n: self.image(chosen[n]), len(chosen)))

    def _read(self, index: int) -> np.ndarray:
        return self._sample[index] if index in self._sample else self._images[index]

    @contextmanager
    def _naming(self, index: int) -> Iterator[None]:
        try:
            yield
        except ImageError as error:
            name = self.names[index]
            raise ImageError(f"{name}: {str(error).removeprefix(f'{name}: ')}") from error


def within(progress: Progress, start: float, end: float) -> Progress:
    """Progress for a step that takes up this stretch of the whole."""
    return lambda share, stage: progress(start + share * (end - start), stage)


def digest(view: View) -> str:
    """Equal for two views of the very same image."""
    return hashlib.blake2b(view.levels[-1].data, digest_size=8).hexdigest()
