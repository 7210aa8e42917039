"""The paper's linear algebra, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import ElasticNet, LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sparsight.models.defects import regression
from sparsight.models.defects.boundary import MIN_SAMPLES, on_boundary, select_samples
from sparsight.models.defects.eigenimages import Eigenimages


@pytest.fixture
def problem():
    """Fewer samples than features, as in every real pair."""
    random = np.random.default_rng(0)
    features = random.normal(3, 2, size=(12, 20))
    return features, features[:, :3] @ random.normal(size=(3, 2)) + random.normal(size=(12, 2))


@pytest.mark.parametrize("mixing", [0.1, 0.5, 1.0])
def test_elastic_net_has_the_coefficients_of_scikit_learn(problem, mixing):
    features, outputs = problem
    fitted, x = regression.elastic_net(*problem, mixing=mixing), regression.standardise(features)[0]
    for column, penalty in enumerate(fitted.penalties):
        theirs = ElasticNet(penalty, l1_ratio=mixing, tol=1e-12, max_iter=10**6)
        theirs.fit(x, outputs[:, column])
        assert np.allclose(fitted.weights[:, column], theirs.coef_, atol=1e-5)
        assert np.allclose(fitted.predict(features)[:, column], theirs.predict(x), atol=1e-5)


def test_the_penalty_has_the_least_leave_one_out_error(problem):
    features, outputs = problem
    x, y = regression.standardise(features)[0], outputs[:, :1]
    grid = regression.penalty_grid(x, y, mixing=0.5)
    errors = regression.leave_one_out_errors(x, y, grid, mixing=0.5)[0]
    assert regression.elastic_net(features, y).penalties[0] == grid[0, errors.argmin()]
    for step in (0, 6, 12):
        theirs = cross_val_predict(ElasticNet(grid[0, step]), x, y[:, 0], cv=LeaveOneOut())
        assert errors[step] == pytest.approx(np.abs(theirs - y[:, 0]).mean(), rel=0.03)


def test_least_squares_is_the_solution_of_least_norm(problem):
    features, outputs = problem
    theirs = LinearRegression().fit(regression.standardise(features)[0], outputs)
    assert np.allclose(regression.least_squares(*problem).weights, theirs.coef_.T)


@pytest.mark.parametrize("share", [0.5, 0.95])
def test_eigenimages_are_the_fewest_principal_components(share):
    images = np.random.default_rng(0).normal(100, 20, size=(15, 8, 8, 1))
    ours, flat = Eigenimages.fit(images, variance_share=share), images.reshape(15, -1)
    theirs = PCA(share, svd_solver="full").fit(flat)
    assert len(ours.basis) == theirs.n_components_
    rebuilt = (ours.mean + ours.combine(ours.project(images))).reshape(15, -1)
    assert np.allclose(rebuilt, theirs.inverse_transform(theirs.transform(flat)), atol=1e-3)


@pytest.mark.parametrize(
    ("probabilities", "meets"),
    [
        ([0.40, 0.385, 0.215], True),
        ([0.40, 0.375, 0.225], False),  # within 0.05, but not within 5% of the top
        ([0.30, 0.30, 0.40], False),
        ([0.0, 0.0, 1.0], False),
    ],
)
def test_the_five_percent_rule(probabilities, meets):
    assert on_boundary(np.array(probabilities), 0, 1) == meets


def test_boundary_samples_are_topped_up_by_rising_gap():
    first = np.random.default_rng(0).permutation(np.linspace(0.0, 0.99, 100))
    probabilities = np.column_stack([first, 1 - first, 0 * first])
    rows = select_samples(probabilities, (first < 0.5).astype(int), 0, 1)
    assert np.allclose(np.abs(first[rows] - 0.5), np.sort(np.abs(first - 0.5))[:MIN_SAMPLES])
