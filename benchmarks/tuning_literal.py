"""Algorithms 1 to 3, line by line and serially: the tests' oracle and the speed baseline.

It shares no code with `sparsight.models.tuning`. Each evaluation solves the primal program, forms
the dense residual, and labels the image afresh at each threshold until equation (4) is met.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

import cv2
import numpy as np
from scipy.optimize import linprog

Residual = Callable[[np.ndarray, float], np.ndarray]
"""Steps 1 to 3 of Algorithm 3: from an image and λ to the residual image R′."""


@dataclass(frozen=True)
class Inputs:
    """The paper's symbols. `rule` is rising, falling, or universal, under which η stands for T."""

    rule: str
    s1: float = 0.001
    s2: int = 5
    n: int = 10
    beta: float = 0.5
    s_k: int = 0
    d_l: int = 0
    d_u: int = 1000
    lambda_range: tuple[float, float] = (0.0001, 5)
    eta_range: tuple[int, int] = (1, 1000)
    eta_start: int = 1000
    widen: bool = True
    """Not in the paper: search on, ten times as far, while η ends on the top of its range."""


def paper_residual(atoms: Sequence[np.ndarray], grid: int) -> Residual:
    """Equations (1) and (2) for 8-bit grey images."""

    def small(image: np.ndarray) -> np.ndarray:
        cells = cv2.resize(image.astype(np.float32), (grid, grid), interpolation=cv2.INTER_AREA)
        return cells.ravel().astype(np.float64)

    d = np.array([small(atom) for atom in atoms]).T
    norms = np.linalg.norm(d, axis=0)
    d /= norms
    d_high = np.array([atom.ravel() for atom in atoms], np.float32).T / norms.astype(np.float32)
    p, m = d.shape

    def residual(image: np.ndarray, lam: float) -> np.ndarray:
        # α and e are each split into a positive and a negative part.
        equalities = np.hstack([d, -d, lam * np.eye(p), -lam * np.eye(p)])
        parts = linprog(np.ones(2 * (m + p)), A_eq=equalities, b_eq=small(image)).x
        alpha = (parts[:m] - parts[m : 2 * m]).astype(np.float32)
        e = image - (d_high @ alpha).reshape(image.shape)
        return np.rint(np.abs(e)).clip(0, 255).astype(np.uint8)

    return residual


def classify(r: np.ndarray, t: int, given: Inputs) -> tuple[int, np.ndarray, np.ndarray]:
    """Equation (3): N_c(t), each pixel's region, and which regions are anomalous."""
    binary = (r >= t).astype(np.uint8)
    if given.s_k > 1:
        square = np.ones((given.s_k, given.s_k), np.uint8)
        binary = cv2.morphologyEx(binary, cv2.MORPH_OPEN, square)
        binary = cv2.morphologyEx(binary, cv2.MORPH_CLOSE, square)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(binary, connectivity=8)
    dimension = np.maximum(stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT])
    anomalous = (given.d_l <= dimension) & (dimension <= given.d_u)
    anomalous[0] = False
    return int(anomalous.sum()), labels, anomalous


def algorithm_3(r: np.ndarray, truth: np.ndarray, eta: int, given: Inputs) -> float:
    """Steps 4 to 7: the threshold, the labels and equation (5)."""
    thresholds = {"rising": range(1, 256), "falling": range(255, 0, -1), "universal": [eta]}
    mask = np.zeros(r.shape, np.bool_)
    for t in thresholds[given.rule]:
        n_c, labels, anomalous = classify(r, t, given)
        if given.rule == "universal" or n_c >= eta:
            mask = anomalous[labels]
            break
    if mask.shape != truth.shape:
        size, nearest = truth.shape[::-1], cv2.INTER_NEAREST_EXACT
        mask = cv2.resize(mask.astype(np.uint8), size, interpolation=nearest) > 0
    p, n = np.count_nonzero(truth), np.count_nonzero(~truth)
    tp, tn = np.count_nonzero(mask & truth), np.count_nonzero(~mask & ~truth)
    if p == 0:
        return tn / n
    return given.beta * tp / p + (1 - given.beta) * tn / n


def algorithm_2(
    accuracy: Callable[[float], float], p_min: float, p_max: float, whole: bool, given: Inputs
) -> tuple[float, float]:
    """The best value seen of one parameter, and its accuracy. η is `whole`."""
    n_s, acca, accb = 0, 1.0, 0.0
    p_o, acc_o = p_min, -1.0
    while n_s == 0 or (abs(acca - accb) > given.s1 and n_s < given.s2):
        n_s += 1
        p: list[float] = []
        for i in range(given.n + 1):
            value = p_min + i / given.n * (p_max - p_min)
            value = math.floor(value + 0.5) if whole else float(f"{value:.6g}")
            if value not in p:
                p.append(value)
        acc = [accuracy(value) for value in p]
        k1 = int(np.argmax(acc))
        k2 = int(np.argmax([-1 if i == k1 else each for i, each in enumerate(acc)]))
        acca, accb = acc[k1], acc[k2]
        if acca > acc_o:
            p_o, acc_o = p[k1], acca
        p_min, p_max = min(p[k1], p[k2]), max(p[k1], p[k2])
        if (p_min, p_max) == (p[0], p[-1]):
            break
    return p_o, acc_o


def algorithm_1(accuracy: Callable[[float, int], float], given: Inputs) -> tuple[float, int, float]:
    """λ, η and their accuracy, given the mean accuracy of any pair."""
    eta_o, lambda_o, n_m, max_accp, max_acc = given.eta_start, 0.0, 0, 1.0, 0.0
    while n_m == 0 or (abs(max_acc - max_accp) > given.s1 and n_m < given.s2):
        n_m += 1
        lambda_p, eta_p, max_accp = lambda_o, eta_o, max_acc
        lambda_o, max_acc = algorithm_2(
            lambda lam, eta=eta_o: accuracy(lam, eta), *given.lambda_range, False, given
        )
        found, max_acc = algorithm_2(
            lambda eta, lam=lambda_o: accuracy(lam, int(eta)), *given.eta_range, True, given
        )
        eta_o = int(found)
        if max_accp > max_acc:
            max_acc, lambda_o, eta_o = max_accp, lambda_p, eta_p
            break
    top = given.eta_range[1]
    while given.widen and eta_o == top < 10_000:
        top *= 10
        found, max_acc = algorithm_2(
            lambda eta: accuracy(lambda_o, int(eta)), eta_o, top, True, given
        )
        eta_o = int(found)
    return lambda_o, eta_o, max_acc


def learn_literally(
    residual: Residual, images: Sequence[np.ndarray], truths: Sequence[np.ndarray], given: Inputs
) -> tuple[float, int, float]:
    def accuracy(lam: float, eta: int) -> float:
        return fmean(
            algorithm_3(residual(image, lam), truth, eta, given)
            for image, truth in zip(images, truths, strict=True)
        )

    return algorithm_1(accuracy, given)
