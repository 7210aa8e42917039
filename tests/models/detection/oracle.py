"""The paper, transcribed plainly and slowly. It shares no code with the product."""

import cv2
import numpy as np
from scipy.optimize import linprog
from skimage import measure, morphology


def cells(image, grid):
    size = (grid, grid)
    return cv2.resize(image.astype(np.float64), size, interpolation=cv2.INTER_AREA).ravel()


def equation_1(dictionary, x, sparsity):
    """α and the least ‖α‖₁ + ‖e‖₁ such that x = Dα + λe, with each split into two signs."""
    p, n = dictionary.shape
    errors = sparsity * np.eye(p)
    program = np.hstack([dictionary, -dictionary, errors, -errors])
    solved = linprog(np.ones(2 * (n + p)), A_eq=program, b_eq=x)
    return solved.x[:n] - solved.x[n : 2 * n], solved.fun


class Paper:
    def __init__(self, images, grid):
        self.grid = grid
        small = np.stack([cells(image, grid) for image in images], axis=1)
        norms = np.linalg.norm(small, axis=0)
        self.small = small / norms
        self.large = np.stack([image.ravel() for image in images], axis=1) / norms.astype("f4")

    def equation_2(self, image, sparsity):
        """The residual image R′."""
        code, _ = equation_1(self.small, cells(image, self.grid), sparsity)
        error = image - (self.large @ code.astype(np.float32)).reshape(image.shape)
        return np.clip(np.rint(np.abs(error)), 0, 255).astype(np.uint8)


def equation_3(levels, threshold, least_px, most_px, kernel_px):
    """N_c(t), and the mask."""
    binary = levels >= threshold
    if kernel_px > 1:
        square = np.ones((kernel_px, kernel_px), bool)
        binary = morphology.opening(binary, square, mode="ignore")
        binary = morphology.closing(binary, square, mode="ignore")
    labels = measure.label(binary, connectivity=2)
    rows, columns = np.nonzero(labels)
    owner, longer = labels[rows, columns], np.zeros(labels.max() + 1, int)
    for along in (rows, columns):
        first, last = np.full(len(longer), levels.size), np.full(len(longer), -1)
        np.minimum.at(first, owner, along)
        np.maximum.at(last, owner, along)
        longer = np.maximum(longer, last - first + 1)
    counted = (longer >= max(least_px, 1)) & (longer <= most_px)
    return int(counted.sum()), counted[labels]


def equation_4(levels, min_regions, falling, *limits):
    """N_c(t) for every t, T, and the mask."""
    counts = [0] + [equation_3(levels, t, *limits)[0] for t in range(1, 256)]
    enough = [t for t, count in enumerate(counts) if count >= min_regions]
    if not enough:
        return counts, 0, np.zeros(levels.shape, bool)
    threshold = max(enough) if falling else min(enough)
    return counts, threshold, equation_3(levels, threshold, *limits)[1]
