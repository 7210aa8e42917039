"""The search for atoms and their weights, against a plain search and a plain solve."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sparsight.models.detection.scorers.patch.classifier import CellClassifier, Coded, rows_at
from sparsight.models.detection.scorers.patch.codebook import Codebook
from sparsight.models.detection.scorers.patch.nearest import ACTIVE_ATOMS, nearest_atoms
from sparsight.models.detection.scorers.patch.whitening import whitenings


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(2, 70), st.sampled_from([0, 1, 3, None]), st.integers(0, 99))
def test_the_search_finds_the_nearest_atoms_within_reach(count, reach, seed):
    rng = np.random.default_rng(seed)
    grid = (1, 1) if reach is None else (4, 5)
    keys = rng.integers(-3000, 3000, (*grid, 8, count)).astype(np.int16)
    keys.setflags(write=False)
    queries = rng.normal(0, 2000, (4, 5, 8)).astype(np.float32)
    barred = np.arange(count) == seed % count
    found = nearest_atoms(queries, keys, barred, reach or 0, 1.0)
    rows, columns = np.indices(grid)
    for y, x in np.ndindex(4, 5):
        gaps = np.square(keys - queries[y, x, :, None].astype(float)).sum(axis=2)
        gaps[..., barred] = np.inf
        if reach is not None:
            gaps[np.maximum(abs(rows - y), abs(columns - x)) > reach] = np.inf
        wanted = np.sort(gaps[np.isfinite(gaps)])[:ACTIVE_ATOMS]
        chosen = found[y, x][found[y, x] >= 0]
        assert gaps.ravel()[chosen] == pytest.approx(wanted, rel=1e-4)


def test_a_cell_that_its_own_place_cannot_explain_looks_next_door():
    rng = np.random.default_rng(0)
    part = rng.normal(size=(8, 8, 12))
    good = [part + rng.normal(0, 0.01, part.shape) for _ in range(10)]
    moved = part.copy()
    moved[3, 3], moved[6, 6] = part[3, 4], part[0, 0]
    error = np.linalg.norm(Codebook.fit(good, range(10), reach=1).residual(moved), axis=2)
    assert error[3, 3] < 0.05 < 1 < error[6, 6]


@pytest.mark.parametrize("count", [5, 9])
def test_the_residual_is_that_of_ridge_weights_that_sum_to_one(count):
    rng = np.random.default_rng(0)
    good, new = rng.normal(size=(count, 2, 3, 20)), rng.normal(size=(2, 3, 20))
    left = Codebook.fit(good, range(count), reach=0).residual(new, without=0)
    for y, x in np.ndindex(2, 3):
        offsets = new[y, x] - good[1:, y, x]
        gram = offsets @ offsets.T
        gram += 0.1 * np.diag(gram).mean() * np.eye(count - 1)
        weights = np.linalg.solve(gram, np.ones(count - 1))
        assert left[y, x] == pytest.approx(weights @ offsets / weights.sum(), abs=1e-3)


def test_an_image_that_fitted_the_whitening_scores_like_a_new_one():
    residuals = np.random.default_rng(0).normal(size=(60, 4, 4, 40)).astype(np.float32)
    whitening, others = whitenings(list(residuals[:6]))
    own = np.mean([np.square(each @ w) for each, w in zip(residuals, others, strict=False)])
    new = np.square(residuals[6:] @ whitening).mean()
    assert np.square(residuals[:6] @ whitening).mean() < 0.7 * new
    assert new < own < 1.3 * new


def test_the_classifiers_map_is_its_weights_on_the_rows_that_it_learns_from():
    rng = np.random.default_rng(0)
    arrays = [rng.normal(size=(2, *shape)).astype(np.float32) for shape in ((8, 6, 5), (4, 3, 7))]
    levels = [Coded.of(features, left, None) for features, left in arrays]
    rows = rows_at(levels, np.arange(48))
    classifier = CellClassifier.fit(rows, np.arange(48) % 3 == 0)
    wanted = rows @ classifier.weights + classifier.bias
    assert classifier.odds(levels).ravel() == pytest.approx(wanted, abs=1e-4)
