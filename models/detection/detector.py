"""The detector: learn a part from good images, then judge new ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import UsageError
from ..specification.records import Specification
from ..specification.zones import zone_map
from .decision import Criteria
from .explanation import Explanation
from .grids import inverse, resample
from .methods import DEFAULT_METHOD
from .model import ImageMaps, Model
from .network import Network
from .options import Options
from .records import Inspection, LabelledDefect, TrainingReport
from .scorers.protocol import Progress
from .storage import model_file

__all__ = ["Criteria", "Detector", "Explanation"]

# glibc hands freed memory back to the system unless it has seen a larger block freed before.
# Without this one, faulting a large image's maps in again takes a seventh of each inspection.
np.empty(30_000_000, np.uint8)


@dataclass(frozen=True, repr=False, eq=False)
class Detector:
    """Immutable, and safe to use from several threads at once.

    Images are uint8, uint16 or float32 arrays of shape (H, W), or (H, W, 3) in RGB order.
    """

    _model: Model

    @classmethod
    def train(
        cls,
        images: Sequence[np.ndarray],
        method: str = DEFAULT_METHOD,
        *,
        roi: np.ndarray | None = None,
        usual_pose: np.ndarray | None = None,
        defects: Sequence[LabelledDefect] = (),
        false_alarms: Sequence[np.ndarray] = (),
        names: Sequence[str] | None = None,
        network: Network | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> "Detector":
        """Learn from good images. Ten give a usable recipe, and a hundred a tight limit.

        Args:
            images: read more than once, one at a time, so they may be loaded lazily.
            roi: (H, W); only its non-zero pixels are inspected.
            usual_pose: a photo of the part as it lies under `roi`. By default the part's median
                pose counts or, if it comes at any angle, that of one of the `images`.
            defects: real defects to be taught with; `report.teaching` says whether they helped.
            false_alarms: good parts that were rejected. They are learned, but do not set the limit.
            names: what errors and the report call each image.
            network: the features of `deep`; by default `Network.fetch()`.
            progress: called with the share done and the stage.
            options: fields of `Options`.
        """
        from .training.train import train

        chosen = Options.of(method, **options)
        if not hasattr(images, "__getitem__"):
            images = list(images)
        names = names or [f"image {index}" for index in range(len(images))]
        if len(names) != len(images):
            raise UsageError(f"there are {len(names)} names for {len(images)} images")
        return cls(
            train(
                images,
                names,
                chosen,
                roi,
                usual_pose,
                network,
                defects,
                false_alarms,
                progress or (lambda *_: None),
            )
        )

    @classmethod
    def load(cls, path: Path | str) -> "Detector":
        """The file is memory-mapped: processes share its atoms, and read only those in use."""
        return cls(model_file.load(Path(path)))

    def save(self, path: Path | str) -> None:
        """Write one file, whole or not at all."""
        model_file.save(self._model, Path(path))

    @property
    def options(self) -> Options:
        return self._model.options

    @property
    def report(self) -> TrainingReport:
        assert self._model.report is not None
        return self._model.report

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width of the images that it takes, or of one tile of a strip."""
        return self._model.preprocessor.format.shape

    @property
    def network(self) -> Network | None:
        """The features of `deep`, to train again without a download."""
        backbones = (each for s in self._model.scorers for each in getattr(s, "backbones", ()))
        return Network.joined([each for each in backbones if isinstance(each, Network)])

    @property
    def picture(self) -> bytes | None:
        """A JPEG file of what it takes for the part, and of the test defects that it finds."""
        return None if self._model.picture is None else self._model.picture.tobytes()

    def usual_image(self) -> np.ndarray:
        """A frame with a good part in its usual pose, to draw a region of interest on."""
        preprocessor, dictionary = self._model.preprocessor, self._model.core.dictionary
        atom = (dictionary.fine if dictionary.whole is None else dictionary.whole)[0]
        frame = resample(atom, inverse(preprocessor.usual_matrix()), self.shape)
        return preprocessor.format.in_camera_values(frame.astype(np.float32))

    def require_size(self, height: int, width: int) -> None:
        """Raise ImageError if an image of this size would be refused."""
        self._model.preprocessor.format.require_size(height, width)

    def require_zones(self, specification: Specification) -> None:
        """Raise SpecificationError for a zone that does not fit its frames."""
        zone_map(specification.zone, self.shape, self._model.preprocessor.format.strip_axis)

    def with_limit(self, scale: float) -> "Detector":
        """The same detector with its limit multiplied by `scale`, and so its scores divided."""
        if not 0 < scale < math.inf:
            raise UsageError(f"a limit's scale must be above zero, not {scale}")
        return Detector(replace(self._model, limit_scale=self._model.limit_scale * scale))

    def inspect(self, image: np.ndarray) -> Inspection:
        """Raises ImageError for an image of another size, depth or colour mode."""
        return self.explain(image).inspection

    def explain(self, image: np.ndarray, criteria: Criteria | None = None) -> Explanation:
        """`inspect`, with the heat map, the raw mask and the reconstruction."""
        return Explanation(self._model, image, criteria or Criteria())

    def view(self, image: np.ndarray) -> dict[int, ImageMaps]:
        """For tuning: the work that every λ shares. A training image is left out of the atoms."""
        model, form = self._model, self._model.preprocessor.format
        tiles = {
            at: model.preprocessor.prepare(tile) for at, tile in form.tiles(form.conform(image))
        }
        return {at: ImageMaps(model, tile, model.number_of(tile)) for at, tile in tiles.items()}

    def code(self, view: dict[int, ImageMaps], sparsity: float) -> np.ndarray:
        """α of equation (1) for λ = `sparsity`; for a strip, that of each tile in turn."""
        return np.concatenate([tile.code(sparsity) for tile in view.values()])

    def levels(self, view: dict[int, ImageMaps], code: np.ndarray) -> np.ndarray:
        """The uint8 residual image R′ for α = `code`, before morphology."""
        pieces = map(ImageMaps.levels, view.values(), np.split(code, len(view)))
        return self._model.preprocessor.format.stitched(list(view), list(pieces))
