"""Step 2, equation (2): the residual e′ = x′ − D′α, in one pass over the active atoms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from .grids import covered_spans, inverse, resample, translation
from .lighting import axis, gain_surface, row_gains
from .sparse_code import SparseCoder
from .view import View, Viewer

Window = tuple[int, int, int, int]
"""Left, top, width and height."""


@dataclass(frozen=True)
class Dictionary:
    """The paper's two dictionaries. Images stay integers, so they can be mapped from the file."""

    owners: np.ndarray
    """The training image that each atom is."""
    cells: np.ndarray
    """D before scaling: (atoms, p)."""
    fine: np.ndarray
    """D′ on the fine grid: (atoms, height, width) or (atoms, height, width, 3)."""
    whole: np.ndarray | None = None
    """D′ on the canvas, where that is not the fine grid."""

    @cached_property
    def coder(self) -> SparseCoder:
        return SparseCoder(self.cells)

    def code(self, x: np.ndarray, sparsity: float, without: int = -1) -> np.ndarray:
        """α of equation (1), with the training image `without` left out."""
        return self.coder.solve(x, sparsity, np.flatnonzero(self.owners == without).tolist())

    def residual(self, viewer: Viewer, view: View, code: np.ndarray) -> np.ndarray:
        """e′ on the fine grid, as float32 in grey levels out of 255; zero where nothing is seen."""
        whole = (0, 0, viewer.fine_shape[1], viewer.fine_shape[0])
        return self._subtract(
            viewer, view.fine, view.spans, view.gain, code, self.fine, viewer.fine_roi, whole
        )

    def residual_in(
        self, viewer: Viewer, view: View, code: np.ndarray, window: Window
    ) -> np.ndarray:
        """e′ at every pixel of a window of the canvas."""
        matrix, shape = view.matrix @ translation(*window[:2]), (window[3], window[2])
        seen = resample(view.levels[0], matrix, shape)
        spans = covered_spans(matrix, shape, view.levels[0].shape)
        atoms = self.fine if self.whole is None else self.whole
        return self._subtract(viewer, seen, spans, view.gain, code, atoms, viewer.roi, window)

    def reconstruction(self, viewer: Viewer, view: View, code: np.ndarray) -> np.ndarray:
        """D′α on the canvas, as float32 in the image's own light and levels."""
        atoms, weights = self.fine if self.whole is None else self.whole, self.coder.weights(code)
        total = np.zeros(atoms.shape[1:], np.float32)
        for atom in np.flatnonzero(weights):
            total += np.float32(weights[atom]) * atoms[atom]
        surface = gain_surface(view.gain, viewer.canvas)
        return total / (surface if total.ndim == 2 else surface[..., None])

    def _subtract(
        self,
        viewer: Viewer,
        seen: np.ndarray,
        spans: np.ndarray,
        gain: np.ndarray,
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
            _read_only(seen.reshape(height, -1)),
            _read_only(atoms.reshape(*atoms.shape[:2], -1)),
            active,
            weights[active].astype(np.float32),
            top,
            left * channels,
            spans * channels,
            row_gains(gain, axis(atoms.shape[1])[top : top + height]),
            np.repeat(axis(atoms.shape[2])[left : left + width], channels).astype(np.float32),
            np.float32(1e30 if viewer.reference is None else viewer.format.white),
            np.float32(255 / viewer.format.white),
            out.reshape(height, -1),
        )
        if roi is not None:
            inside = roi[top : top + height, left : left + width]
            out *= inside if channels == 1 else inside[..., None]
        return out


def as_atom(viewer: Viewer, view: View, *, whole: bool) -> np.ndarray:
    """The view on the fine grid or the canvas, in the reference's light and the image's dtype."""
    if viewer.reference is None:
        return view.fine
    shape, source = viewer.canvas if whole else viewer.fine_shape, view.levels
    seen = resample(source[0], view.matrix, shape) if whole else view.fine
    to_canvas = np.eye(3) if whole else viewer.from_fine
    spans = covered_spans(view.matrix @ to_canvas, shape, view.image_shape)
    white, channels = viewer.format.white, seen.size // (shape[0] * shape[1])
    from_small = inverse(viewer.from_grid(viewer.small_shape)) @ to_canvas
    typical = resample(viewer.reference * np.float32(white), from_small, shape)
    atom = np.empty_like(seen)
    seen, typical, out = (each.reshape(shape[0], -1) for each in (_read_only(seen), typical, atom))
    across = np.repeat(axis(shape[1]), channels).astype(np.float32)
    gains = row_gains(view.gain, axis(shape[0]))
    _light(seen, typical, out, spans * channels, gains, across, np.float32(white))
    return atom


def _read_only(array: np.ndarray) -> np.ndarray:
    """Mapped arrays are read-only; matching them keeps the kernel to one compiled form."""
    array = array.view()
    array.setflags(write=False)
    return array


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


@njit(nogil=True, cache=True, fastmath=True)
def _light(
    seen: np.ndarray,
    typical: np.ndarray,
    out: np.ndarray,
    spans: np.ndarray,
    gains: np.ndarray,
    across: np.ndarray,
    white: np.float32,
) -> None:
    """`typical` stands in outside the spans, and is the least that a clipped pixel can be."""
    zero, half = np.float32(0), np.float32(0.5)
    for row in range(len(seen)):
        (start, stop), (g0, g1, g2) = spans[row], gains[row]
        for i in range(len(across)):
            x, usual = np.float32(seen[row, i]), typical[row, i]
            lit = max(x * (g0 + across[i] * (g1 + across[i] * g2)), usual if x >= white else zero)
            out[row, i] = np.int32(min(lit if start <= i < stop else usual, white) + half)
