"""Sparsight through its Python API, with default options."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sparsight.models import Detector
from sparsight.models.imaging.simulator import SimulatedPart

_FILE = "recipe.sparsight"


class OurLearner:
    def __init__(self, method: str) -> None:
        self._method = method
        # A tiny training loads the kernels and the network's weights before the clock starts.
        part = SimulatedPart((96, 128))
        self._detector = Detector.train([part.render(index).image for index in range(8)], method)

    def train(self, images: Sequence[np.ndarray]) -> None:
        self._detector = Detector.train(images, self._method, network=self._detector.network)

    def save(self, folder: Path) -> None:
        self._detector.save(folder / _FILE)


class OurJudge:
    def __init__(self, folder: Path) -> None:
        self._detector = Detector.load(folder / _FILE)

    def score(self, image: np.ndarray) -> float:
        return self._detector.inspect(image).score

    def explain(self, image: np.ndarray) -> tuple[float, np.ndarray]:
        explanation = self._detector.explain(image)
        return explanation.inspection.score, explanation.heat

    def active_atoms(self, image: np.ndarray) -> list[np.ndarray]:
        """The atoms that equation (2) subtracts from this image, as they are stored."""
        detector = self._detector
        code = detector.code(detector.view(image), detector.options.sparsity)
        atoms = detector._model.core.dictionary.fine
        return [atoms[index] for index in np.flatnonzero(code)]
