"""An image from any feature vector, for one pair of types: the paper's section 2, and beyond."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from ..errors import UsageError
from .boundary import on_boundary, select_samples
from .classifier import TypeClassifier
from .eigenimages import Eigenimages
from .features import FEATURE_NAMES, check_features, extract_features
from .gallery import Gallery, to_bytes
from .layers import POSE_VALUES, Ellipse, Layers, warp
from .options import SynthesisOptions
from .records import TooFewSamplesError, pair_refusal
from .regression import Regression, elastic_net, least_squares
from .storage import read_parts, write_parts

_KIND = "pair model"
_DONORS = 3
_CORRECTIONS = 2
_BRIGHTNESS, _CONTRAST, _GRAIN = map(
    FEATURE_NAMES.index, ("brightness", "log_contrast", "fine_log_contrast")
)


@dataclass(frozen=True, eq=False)
class PairModel:
    pair: tuple[str, str]
    options: SynthesisOptions
    samples: Gallery
    """The pair's boundary samples, by rising gap."""
    on_boundary: int
    """How many of them meet the 5% rule; the rest top the set up."""
    scale: np.ndarray
    """The classifier's unit for each feature."""
    eigenimages: Eigenimages
    regression: Regression

    @classmethod
    def fit(
        cls,
        classifier: TypeClassifier,
        first: str,
        second: str,
        options: SynthesisOptions | None = None,
    ) -> "PairModel":
        """Fit one pair. Raises `TooFewSamplesError` if either type has too few real crops."""
        indices = classifier.index(first), classifier.index(second)
        if indices[0] == indices[1]:
            raise UsageError(f"a pair needs two different types, not {first!r} twice")
        pair = classifier.types[indices[0]], classifier.types[indices[1]]
        gallery, options = classifier.gallery, options or SynthesisOptions()
        counts = {classifier.types[i]: int(np.sum(gallery.classes == i)) for i in indices}
        if refusal := pair_refusal(counts):
            raise TooFewSamplesError(refusal)
        samples = gallery.take(select_samples(gallery.probabilities, gallery.classes, *indices))
        strict = int(on_boundary(samples.probabilities, *indices).sum())
        return cls(pair, options, samples, strict, classifier.scale, *_fit(samples, options))

    def without(self, row: int) -> "PairModel":
        """The model fitted afresh with one sample held out."""
        rest = self.samples.take(np.delete(np.arange(len(self.samples)), row))
        strict = self.on_boundary - (row < self.on_boundary)
        fitted = _fit(rest, self.options)
        return PairModel(self.pair, self.options, rest, strict, self.scale, *fitted)

    @property
    def note(self) -> str | None:
        """A sentence for the user when the training set had to be topped up."""
        extra = len(self.samples) - self.on_boundary
        if not extra:
            return None
        return (
            f"{self.pair[0]!r} and {self.pair[1]!r}: real crops on the boundary: "
            f"{self.on_boundary}; topped up with the {extra} next nearest"
        )

    def draw(self, features: Sequence[float] | np.ndarray) -> np.ndarray:
        """Section 2.3: a uint8 image, of the size that the model predicts, for a feature vector."""
        vector = check_features(features).astype(np.float64)
        if self.options.method == "paper":
            outputs = self.regression.predict(vector)  # Equation (17)
            square = self.eigenimages.mean + self.eigenimages.combine(self._bounded(outputs[:-2]))
            return self._resized(square, outputs[-2:])  # Equations (18) and (19)
        donors = np.argsort(self.samples.distances(vector, self.scale))[:_DONORS]
        drawn = [self._draw_textured(vector, donor) for donor in donors]
        return min(drawn, key=lambda each: each[0])[1]

    def _resized(self, square: np.ndarray, size_px: np.ndarray) -> np.ndarray:
        """An n×n image as uint8 at a predicted width and height, kept near the samples' range."""
        size = np.rint(self._sane_size(size_px)).astype(int).tolist()
        return to_bytes(cv2.resize(square, size, interpolation=cv2.INTER_CUBIC))

    def _sane_size(self, size_px: np.ndarray) -> np.ndarray:
        sides = self.samples.layout[:, 1:3]
        return size_px.clip(max(1, sides.min() / 1.5), sides.max() * 1.5)

    def _bounded(self, coefficients: np.ndarray) -> np.ndarray:
        """No image of 8-bit pixels has a larger coefficient."""
        limit = 255 * math.sqrt(self.eigenimages.mean.size)
        return coefficients.clip(-limit, limit)

    @cached_property
    def _layers(self) -> list[Layers]:
        return _layers_of(self.samples)

    def _draw_textured(self, vector: np.ndarray, donor: int) -> tuple[float, np.ndarray]:
        """The prediction for `vector`, plus all that the prediction misses of one real sample.

        That is the sample moved by the difference of the two predictions. Returns the image's
        distance from `vector`, and the image.
        """
        layers = self._layers[donor]
        outputs = self.regression.predict(np.array([self.samples.features[donor], vector]))
        change = outputs[1] - outputs[0]
        moved = Ellipse.from_vector(layers.pose.to_vector() + change[-POSE_VALUES:].clip(-1.5, 1.5))
        pose = Ellipse(self._sane_size(moved.size_px), moved.centre.clip(0.1, 0.9), moved.log_axes)
        to_donor = layers.pose.placement() @ np.linalg.inv(pose.placement())
        to_square = np.linalg.inv(layers.pose.upright(self.options.side_px)) @ to_donor
        before, after = self.eigenimages.combine(self._bounded(outputs[:, :-POSE_VALUES]))
        structure = layers.structure_at(to_donor, pose.shape)
        structure += warp(after - before, to_square, pose.shape, cv2.BORDER_REPLICATE)
        tint = structure.mean(axis=(0, 1))
        structure -= tint
        grain = layers.grain_at(pose.shape)

        # Brightness and contrast are features themselves, so they are measured and corrected.
        drawn = []
        for _ in range(_CORRECTIONS + 1):
            image = to_bytes(tint + structure + grain)
            missing = vector - extract_features(image)
            drawn.append((float(np.linalg.norm(missing / self.scale)), image))
            tint += 255 * missing[_BRIGHTNESS].clip(-1, 1)
            structure *= math.exp(missing[_CONTRAST].clip(-0.7, 0.7))
            grain *= math.exp(missing[_GRAIN].clip(-0.7, 0.7))
        return min(drawn, key=lambda each: each[0])

    def save(self, path: Path) -> None:
        header = {
            "pair": self.pair,
            "options": asdict(self.options),
            "on_boundary": self.on_boundary,
            "scale": self.scale.tolist(),
        }
        parts = {"eigenimages": self.eigenimages, "regression": self.regression}
        write_parts(path, _KIND, header, samples=self.samples, **parts)

    @classmethod
    def load(cls, path: Path) -> "PairModel":
        header, parts = read_parts(path, _KIND)
        return cls(
            tuple(header["pair"]),
            SynthesisOptions(**header["options"]),
            Gallery(**parts["samples"]),
            header["on_boundary"],
            np.array(header["scale"], np.float32),
            Eigenimages(**parts["eigenimages"]),
            Regression(**parts["regression"]),
        )


def training_set(samples: Gallery, options: SynthesisOptions) -> tuple[np.ndarray, np.ndarray]:
    """The samples as (N, n, n, channels) squares, and what was factored out of each.

    That is width and height, the a and b of equation (10); for "textured", the whole pose.
    """
    side = options.side_px
    if options.method == "paper":
        squares = [
            cv2.resize(layers.structure + layers.grain, (side, side), interpolation=cv2.INTER_AREA)
            for layers in _layers_of(samples)
        ]
        return np.array([np.atleast_3d(each) for each in squares]), samples.layout[:, [2, 1]]
    squares, poses = [], []
    for layers in _layers_of(samples):
        # Sampled finely and then averaged, as a warp alone would alias.
        fine = layers.structure_at(layers.pose.upright(3 * side), (3 * side, 3 * side))
        squares.append(np.atleast_3d(cv2.resize(fine, (side, side), interpolation=cv2.INTER_AREA)))
        poses.append(layers.pose.to_vector())
    return np.array(squares), np.array(poses)


def _layers_of(samples: Gallery) -> list[Layers]:
    return [Layers.of(samples.image(row), samples.channels) for row in range(len(samples))]


def _fit(samples: Gallery, options: SynthesisOptions) -> tuple[Eigenimages, Regression]:
    squares, factored = training_set(samples, options)
    eigenimages = Eigenimages.fit(squares, variance_share=options.variance_share)
    outputs = np.column_stack([eigenimages.project(squares), factored])  # Equation (10)
    if options.regression == "least-squares":
        return eigenimages, least_squares(samples.features, outputs)
    return eigenimages, elastic_net(samples.features, outputs, mixing=options.mixing)
