"""Step 1, equation (1): the sparse code α of a small image, by linear programming on HiGHS."""

import threading
from collections.abc import Sequence
from typing import Any

import cv2
import highspy
import numpy as np

from ....errors import ImageError

_NEGLIGIBLE = 1e-9
_DEVEX_BELOW_CELLS = 64
"""So small a program takes too few steps to repay steepest-edge pricing."""


def downsample(image: np.ndarray, grid: int) -> np.ndarray:
    """The paper's x: the mean of each of grid × grid cells, as one float64 vector."""
    cells = cv2.resize(image.astype(np.float32), (grid, grid), interpolation=cv2.INTER_AREA)
    return cells.astype(np.float64).ravel()


class SparseCoder:
    """Solves min λ‖α‖₁ + ‖x − Dα‖₁, which is equation (1) with e eliminated.

    HiGHS gets the dual, max xᵀy subject to ‖y‖∞ ≤ 1 and ‖Dᵀy‖∞ ≤ λ, whose row duals are α. It
    has one row per atom and needs no identity matrices. Only its costs change between images, so
    each thread keeps one model.

    Args:
        cells: (atoms, p), each atom's `downsample`. D is these, scaled to unit length.
    """

    def __init__(self, cells: np.ndarray) -> None:
        self.norms = np.maximum(np.linalg.norm(cells, axis=1), _NEGLIGIBLE)
        self.dictionary = cells / self.norms[:, None]
        self._columns = np.arange(cells.shape[1], dtype=np.int32)
        self._local = threading.local()

    def solve(self, x: np.ndarray, sparsity: float, without: Sequence[int] = ()) -> np.ndarray:
        """α for the vector `x` and λ = `sparsity`, with the atoms in `without` held at zero."""
        atoms, cells = self.dictionary.shape
        scale = float(np.abs(x).max())
        if scale == 0:
            return np.zeros(atoms)
        model = self._model()
        # Starting afresh keeps α independent of the previous image when optima tie.
        model.clearSolver()
        if self._local.bounds != (sparsity, *without):
            bounds = np.full(atoms, sparsity, dtype=np.float64)
            bounds[list(without)] = highspy.kHighsInf
            model.changeRowsBounds(atoms, np.arange(atoms, dtype=np.int32), -bounds, bounds)
            self._local.bounds = (sparsity, *without)
        model.changeColsCost(cells, self._columns, x / -scale)
        if model.run() == highspy.HighsStatus.kError:
            # HiGHS keeps one pool for each calling thread, and refuses to resize one that the
            # caller's own programs have started. Zero takes the pool as it is.
            model.setOptionValue("threads", 0)
            model.run()
        status = model.getModelStatus()
        if status != highspy.HighsModelStatus.kOptimal:
            raise ImageError(f"equation (1) was not solved: {model.modelStatusToString(status)}")
        duals = np.fromiter(model.getSolution().row_dual, np.float64, atoms)
        return np.where(np.abs(duals) < _NEGLIGIBLE, 0.0, duals * -scale)

    def weights(self, code: np.ndarray) -> np.ndarray:
        """What to multiply each stored image by: D′ is scaled by its small twin's norm."""
        return code / self.norms

    def _model(self) -> Any:
        if not hasattr(self._local, "model"):
            self._local.model, self._local.bounds = _dual_program(self.dictionary), None
        return self._local.model


def _dual_program(dictionary: np.ndarray) -> highspy.Highs:
    atoms, cells = dictionary.shape
    model = highspy.Highs()
    model.setOptionValue("output_flag", False)
    model.setOptionValue("threads", 1)
    # The matrix is small, dense and already well scaled: preparing it costs more than solving.
    model.setOptionValue("presolve", "off")
    model.setOptionValue("simplex_scale_strategy", 0)
    model.setOptionValue("dual_simplex_cost_perturbation_multiplier", 0.0)
    if cells < _DEVEX_BELOW_CELLS:
        model.setOptionValue("simplex_dual_edge_weight_strategy", 1)
    model.addVars(cells, -np.ones(cells), np.ones(cells))
    model.addRows(
        atoms,
        -np.ones(atoms),
        np.ones(atoms),
        dictionary.size,
        np.arange(atoms, dtype=np.int32) * cells,
        np.tile(np.arange(cells, dtype=np.int32), atoms),
        dictionary.ravel(),
    )
    return model
