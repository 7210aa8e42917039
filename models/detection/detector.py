"""The detector: learn a part from good images, then judge new ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import UsageError
from . import storage
from .explanation import Explanation, Scene
from .network import Network
from .options import DEFAULT_METHOD, Options
from .records import Inspection, TrainingReport
from .survey import Progress
from .training import Learned, train

__all__ = ["Detector", "Explanation"]

# glibc hands freed memory back to the system unless it has seen a larger block freed before.
# Without this one, faulting a large image's maps in again takes a seventh of each inspection.
np.empty(30_000_000, np.uint8)


@dataclass(frozen=True, repr=False, eq=False)
class Detector:
    """Immutable, and safe to use from several threads at once.

    Images are uint8 or uint16 arrays of shape (H, W), or (H, W, 3) in RGB order.
    """

    _learned: Learned

    @classmethod
    def train(
        cls,
        images: Sequence[np.ndarray],
        method: str = DEFAULT_METHOD,
        *,
        roi: np.ndarray | None = None,
        names: Sequence[str] | None = None,
        network: Network | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> "Detector":
        """Learn from five or more good images; twenty or more give a dependable limit.

        Args:
            images: read more than once, one at a time, so they may be loaded lazily.
            roi: (H, W); only its non-zero pixels are inspected.
            names: what errors and the report call each image.
            network: the features of `deep`; by default `Network.fetch()`.
            progress: called with the share done and the stage.
            options: fields of `Options`.
        """
        chosen = Options.of(method, **options)
        if not hasattr(images, "__getitem__"):
            images = list(images)
        names = names or [f"image {index}" for index in range(len(images))]
        if len(names) != len(images):
            raise UsageError(f"there are {len(names)} names for {len(images)} images")
        return cls(train(images, names, chosen, roi, network, progress or (lambda *_: None)))

    @classmethod
    def load(cls, path: Path | str) -> "Detector":
        """The file is memory-mapped: processes share its atoms, and read only those in use."""
        return cls(storage.load(Path(path)))

    def save(self, path: Path | str) -> None:
        """Write one file, whole or not at all."""
        storage.save(self._learned, Path(path))

    @property
    def options(self) -> Options:
        return self._learned.options

    @property
    def report(self) -> TrainingReport:
        return self._learned.report

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width of the images that it takes."""
        return self._learned.model.viewer.format.shape

    @property
    def network(self) -> Network | None:
        """The features of `deep`, to train again without a download."""
        local = self._learned.model.local
        return local and local.network

    def with_limit(self, scale: float) -> "Detector":
        """The same detector with its limit multiplied by `scale`, and so its scores divided."""
        if not 0 < scale < math.inf:
            raise UsageError(f"a limit's scale must be above zero, not {scale}")
        return Detector(replace(self._learned, limit_scale=self._learned.limit_scale * scale))

    def inspect(self, image: np.ndarray) -> Inspection:
        """Raises ImageError for an image of another size, depth or colour mode."""
        return self.explain(image).inspection

    def explain(self, image: np.ndarray) -> Explanation:
        """`inspect`, with the heat map, the raw mask and the reconstruction."""
        return Explanation(self._learned, Scene(self._learned, image))

    def view(self, image: np.ndarray) -> Scene:
        """For tuning: the work that every λ shares. A training image is left out of the atoms."""
        return Scene(self._learned, image, leave_out=True)

    def code(self, view: Scene, sparsity: float) -> np.ndarray:
        """α of equation (1) for λ = `sparsity`."""
        return view.code(sparsity)

    def levels(self, view: Scene, code: np.ndarray) -> np.ndarray:
        """The uint8 residual image R′ for α = `code`, before morphology."""
        return view.levels(code)
