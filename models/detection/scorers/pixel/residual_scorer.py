"""The paper's two steps as a scorer: the residual, lightly smoothed, in grey levels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...preprocess.prepared import Prepared
from ...stored import stored
from ..protocol import NO_IMAGE, Fit, GoodImages, Grid, Progress, ScoreMap
from .bands import magnitude, smooth
from .dictionary import Dictionary
from .sparse_code import downsample

_ATOM_BYTES = 1_000_000_000
_LEAST_ATOMS = 4


@stored("residual scorer", "dictionary grid sparsity limits")
@dataclass(frozen=True)
class ResidualScorer:
    dictionary: Dictionary
    grid: int
    sparsity: float
    limits: tuple[float, ...]

    @classmethod
    def fit(cls, good: GoodImages, progress: Progress) -> Fit:
        scorer = cls(cls._dictionary(good), good.options.solved_grid, good.options.sparsity, (1.0,))
        peaks = []
        for done, number in enumerate(good.numbers):
            progress(done / len(good.numbers), "measuring the residuals")
            peaks.append([scorer.maps(good.prepared(number), number)[0].values.max()])
        return Fit(scorer, np.array(peaks), floor=1.0)

    def maps(self, image: Prepared, without: int = NO_IMAGE) -> list[ScoreMap]:
        return self.maps_of(image, self.code(image, self.sparsity, without))

    def code(self, image: Prepared, sparsity: float, without: int = NO_IMAGE) -> np.ndarray:
        """α of equation (1) for λ = `sparsity`."""
        return self.dictionary.code(self._x(image, self.grid), sparsity, without)

    def maps_of(self, image: Prepared, code: np.ndarray) -> list[ScoreMap]:
        """`maps` for α = `code`."""
        residual = self.dictionary.residual(image, code)
        return [ScoreMap(Grid.RESIDUAL, magnitude(smooth(residual)), self.limits[0])]

    @staticmethod
    def _x(image: Prepared, grid: int) -> np.ndarray:
        roi = image.canvas.roi
        return downsample(image.fine if roi is None else image.fine * roi, grid)

    @classmethod
    def _dictionary(cls, good: GoodImages, ceiling: float | None = None) -> Dictionary:
        form, canvas = good.preprocessor.format, good.preprocessor.canvas
        atom_bytes = math.prod(canvas.shape) * (3 if form.colour else 1) * (1 + (form.white > 255))
        owners = good.covering(
            min(good.options.max_atoms, max(_ATOM_BYTES // atom_bytes, _LEAST_ATOMS))
        )
        cells = np.array([cls._x(good.prepared(n), good.options.solved_grid) for n in owners])
        atoms = stack_atoms(good.prepared, owners, whole=False)
        return Dictionary(np.array(owners, np.int32), cells, atoms, None, ceiling)


def stack_atoms(
    prepared: Callable[[int], Prepared], owners: Sequence[int], *, whole: bool
) -> np.ndarray:
    """Filled in place, since a list of atoms beside the stack would double the memory."""
    stack = np.empty(0)
    for position, number in enumerate(owners):
        image = prepared(number)
        atom = image.preprocessor.atom(image, whole=whole)
        if position == 0:
            stack = np.empty((len(owners), *atom.shape), atom.dtype)
        stack[position] = atom
    return stack
