"""A random forest: grown by scikit-learn, kept as plain arrays and walked by a kernel."""

from dataclasses import dataclass

import numba
import numpy as np


@dataclass(frozen=True, eq=False)
class Forest:
    """All the trees' nodes, end to end."""

    roots: np.ndarray
    """int32 (trees,)."""
    links: np.ndarray
    """int32 (nodes, 3): feature, left and right; for a leaf, -1 and its row of `leaves`."""
    thresholds: np.ndarray
    """float64 (nodes,)."""
    leaves: np.ndarray
    """float64 (distinct leaves, classes)."""

    def __post_init__(self) -> None:
        # Read-only like a loaded forest's, so that the kernel is compiled once for both.
        for array in vars(self).values():
            array.flags.writeable = False

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        """Equal to scikit-learn's `predict_proba` for one float32 vector."""
        return _vote(features, self.roots, self.links, self.thresholds, self.leaves)


def grow_forest(
    features: np.ndarray, classes: np.ndarray, *, trees: int, seed: int
) -> tuple[Forest, np.ndarray]:
    """Fit to (N, F) features and classes 0…K-1; also return (N, K) out-of-bag probabilities."""
    from sklearn.ensemble import RandomForestClassifier

    fitted = RandomForestClassifier(trees, oob_score=True, random_state=seed).fit(features, classes)
    grown = [estimator.tree_ for estimator in fitted.estimators_]
    roots = np.cumsum([0] + [tree.node_count for tree in grown[:-1]])
    links = np.concatenate(
        [
            np.column_stack([tree.feature, tree.children_left + root, tree.children_right + root])
            for tree, root in zip(grown, roots, strict=True)
        ]
    )
    is_leaf = links[:, 0] < 0
    values = np.concatenate([tree.value[tree.feature < 0, 0] for tree in grown])
    leaves, rows = np.unique(values, axis=0, return_inverse=True)
    links[is_leaf] = -1
    links[is_leaf, 1] = rows
    thresholds = np.concatenate([tree.threshold for tree in grown])
    forest = Forest(roots.astype(np.int32), links.astype(np.int32), thresholds, leaves)
    return forest, np.asarray(fitted.oob_decision_function_)


@numba.njit(nogil=True, cache=True, boundscheck=True)
def _vote(
    features: np.ndarray,
    roots: np.ndarray,
    links: np.ndarray,
    thresholds: np.ndarray,
    leaves: np.ndarray,
) -> np.ndarray:
    total = np.zeros(leaves.shape[1])
    for node in roots:
        while links[node, 0] >= 0:
            left = features[links[node, 0]] <= thresholds[node]
            node = links[node, 1] if left else links[node, 2]
        for column in range(len(total)):
            total[column] += leaves[links[node, 1], column]
    return total / len(roots)
