"""The search for atoms and their weights, against a plain search and a plain solve."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sparsight.models.detection.local_code import Codebook
from sparsight.models.detection.nearest import ACTIVE_ATOMS, nearest_atoms


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(2, 70), st.sampled_from([0, 1, None]), st.integers(0, 99))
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
    error = Codebook.fit(good, range(10), reach=1, whiten=False).error(moved)
    assert error[3, 3] < 0.05 < 1 < error[6, 6]


@pytest.mark.parametrize("count", [5, 9])
def test_the_residual_is_that_of_ridge_weights_that_sum_to_one(count):
    rng = np.random.default_rng(0)
    good, new = rng.normal(size=(count, 2, 3, 20)), rng.normal(size=(2, 3, 20))
    left = Codebook.fit(good, range(count), reach=0, whiten=False).residual(new, without=0)
    for y, x in np.ndindex(2, 3):
        offsets = new[y, x] - good[1:, y, x]
        gram = offsets @ offsets.T
        gram += 0.1 * np.diag(gram).mean() * np.eye(count - 1)
        weights = np.linalg.solve(gram, np.ones(count - 1))
        assert left[y, x] == pytest.approx(weights @ offsets / weights.sum(), abs=1e-3)
