"""What a trained detector holds, and the evidence that it gathers from one image."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from .options import Options
from .preprocess.frame_checks import FrameLimits
from .preprocess.prepared import Prepared, Preprocessor
from .records import TrainingReport
from .regions.heat_map import heat_map, quantise
from .scorers.pixel.residual_scorer import ResidualScorer
from .scorers.protocol import NO_IMAGE, ScoreMap, Scorer
from .stored import stored


@stored("model", "options preprocessor scorers frame_limits digests report picture limit_scale")
@dataclass(frozen=True)
class Model:
    """Everything that a detector's file holds."""

    options: Options
    preprocessor: Preprocessor
    scorers: tuple[Scorer, ...]
    frame_limits: FrameLimits
    digests: tuple[str, ...] = ()
    """Of each training image, by its number, to recognise it among labelled images."""
    report: TrainingReport | None = None
    """None only while it is being trained."""
    picture: np.ndarray | None = None
    """Of the self-test, as the bytes of a JPEG file."""
    limit_scale: float = 1.0

    @property
    def core(self) -> ResidualScorer:
        """The two-step reconstruction."""
        assert isinstance(self.scorers[0], ResidualScorer)
        return self.scorers[0]

    def number_of(self, image: Prepared) -> int:
        """Which training image this is, if any."""
        digest = image.digest
        return self.digests.index(digest) if digest in self.digests else NO_IMAGE


@dataclass(frozen=True)
class ImageMaps:
    """The maps of a prepared image. The work that does not depend on λ is done at most once."""

    model: Model
    image: Prepared
    without: int = NO_IMAGE

    def code(self, sparsity: float) -> np.ndarray:
        return self.model.core.code(self.image, sparsity, self.without)

    def maps(self, code: np.ndarray, limit_scale: float = 1.0) -> list[ScoreMap]:
        maps = self.model.core.maps_of(self.image, code) + self._other_maps
        return [replace(each, scale=limit_scale) for each in maps]

    def levels(self, code: np.ndarray) -> np.ndarray:
        """R′, the uint8 image that equation (3) classifies, at the output resolution."""
        if self.model.options.steps.as_printed:
            return cv2.convertScaleAbs(self.model.core.dictionary.residual(self.image, code))
        return quantise(heat_map(self.image, self.maps(code)))

    @cached_property
    def _other_maps(self) -> list[ScoreMap]:
        others = self.model.scorers[1:]
        return [each for scorer in others for each in scorer.maps(self.image, self.without)]
