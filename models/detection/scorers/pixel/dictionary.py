"""Step 2, equation (2): the residual e′ = x′ − D′α, in one pass over the active atoms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from ...grids import covered_spans, per_channel, read_only, resample, translation
from ...preprocess.lighting import axis, gain_surface, row_gains
from ...preprocess.prepared import Prepared
from ...stored import stored
from .sparse_code import SparseCoder

Window = tuple[int, int, int, int]
"""Left, top, width and height."""


@stored("dictionary", "owners cells fine whole ceiling")
@dataclass(frozen=True)
class Dictionary:
    """The paper's two dictionaries. Images stay integers, so they can be mapped from the file."""

    owners: np.ndarray
    """The training image that each atom is."""
    cells: np.ndarray
    """D before scaling: (atoms, p)."""
    fine: np.ndarray
    """D′ on the fine grid: (atoms, height, width) or (atoms, height, width, 3)."""
    whole: np.ndarray | None
    """D′ on the canvas, where that is not the fine grid."""
    ceiling: float | None
    """The level at which the camera clips, if the residual allows for that."""

    @cached_property
    def coder(self) -> SparseCoder:
        return SparseCoder(self.cells)

    def code(self, x: np.ndarray, sparsity: float, without: int = -1) -> np.ndarray:
        """α of equation (1), with the training image `without` left out."""
        return self.coder.solve(x, sparsity, np.flatnonzero(self.owners == without).tolist())

    def residual(self, image: Prepared, code: np.ndarray) -> np.ndarray:
        """e′ on the fine grid, as float32 in grey levels out of 255; zero where nothing is seen."""
        whole = (0, 0, image.canvas.fine_shape[1], image.canvas.fine_shape[0])
        return self._subtract(
            image, image.fine, image.spans, code, self.fine, image.canvas.fine_roi, whole
        )

    def residual_in(self, image: Prepared, code: np.ndarray, window: Window) -> np.ndarray:
        """e′ at every pixel of a window of the canvas."""
        matrix, shape = image.matrix @ translation(*window[:2]), (window[3], window[2])
        seen = resample(image.levels[0], matrix, shape)
        spans = covered_spans(matrix, shape, image.levels[0].shape)
        atoms = self.fine if self.whole is None else self.whole
        return self._subtract(image, seen, spans, code, atoms, image.canvas.roi, window)

    def reconstruction(self, image: Prepared, code: np.ndarray) -> np.ndarray:
        """D′α on the canvas, as float32 in the image's own light and levels."""
        atoms, weights = self.fine if self.whole is None else self.whole, self.coder.weights(code)
        total = np.zeros(atoms.shape[1:], np.float32)
        for atom in np.flatnonzero(weights):
            total += np.float32(weights[atom]) * atoms[atom]
        surface = gain_surface(image.gain, image.canvas.shape)
        return total / per_channel(surface, total)

    def _subtract(
        self,
        image: Prepared,
        seen: np.ndarray,
        spans: np.ndarray,
        code: np.ndarray,
        atoms: np.ndarray,
        roi: np.ndarray | None,
        window: Window,
    ) -> np.ndarray:
        left, top, width, height = window
        channels = seen.size // (width * height)
        weights = self.coder.weights(code)
        active = np.flatnonzero(weights)
        out = np.empty(seen.shape, np.float32)
        _subtract(
            read_only(seen.reshape(height, -1)),
            read_only(atoms.reshape(*atoms.shape[:2], -1)),
            active,
            weights[active].astype(np.float32),
            top,
            left * channels,
            spans * channels,
            row_gains(image.gain, axis(atoms.shape[1])[top : top + height]),
            np.repeat(axis(atoms.shape[2])[left : left + width], channels).astype(np.float32),
            np.float32(self.ceiling or 1e30),
            np.float32(255 / image.white),
            out.reshape(height, -1),
        )
        if roi is not None:
            inside = roi[top : top + height, left : left + width]
            out *= per_channel(inside, out)
        return out


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _subtract(
    seen: np.ndarray,
    atoms: np.ndarray,
    active: np.ndarray,
    weights: np.ndarray,
    top: int,
    left: int,
    spans: np.ndarray,
    gains: np.ndarray,
    across: np.ndarray,
    white: np.float32,
    scale: np.float32,
    out: np.ndarray,
) -> None:
    one = np.float32(1)
    for row in range(len(seen)):
        out[row] = 0
        start, stop = spans[row]
        total, x, u = out[row, start:stop], seen[row, start:stop], across[start:stop]
        for first in range(0, active.size, 2):
            second = min(first + 1, active.size - 1)
            a = atoms[active[first], top + row, left + start : left + stop]
            b = atoms[active[second], top + row, left + start : left + stop]
            share_a, share_b = weights[first], weights[second] * np.float32(second - first)
            for i in range(total.size):
                total[i] += share_a * np.float32(a[i]) + share_b * np.float32(b[i])
        g0, g1, g2 = gains[row]
        for i in range(total.size):
            gain = g0 + u[i] * (g1 + u[i] * g2)
            # Neither side can say more than where the camera, or an atom, would have clipped.
            ceiling = white * min(gain, one)
            error = min(np.float32(x[i]) * gain, ceiling) - min(total[i], ceiling)
            # Brightening a dark image brightens its noise, so that is measured as it came.
            total[i] = error * scale / max(gain, one)
