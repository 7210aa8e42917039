"""Which crops lie on the boundary between two types: steps 1 to 5 of the paper's section 3.2."""

import numpy as np

GAP_SHARE = 0.05
"""Step 3: the top two probabilities may differ by this share of the higher one."""
MIN_SAMPLES = 25
MAX_SAMPLES = 60
_MIN_SAMPLES_PER_TYPE = 5


def relative_gap(probabilities: np.ndarray, first: int, second: int) -> np.ndarray:
    """Step 2 over the last axis, as a share of the higher of the two; 1 where both are zero."""
    one, other = probabilities[..., first], probabilities[..., second]
    return 1 - np.minimum(one, other) / np.maximum(np.maximum(one, other), 1e-12)


def pair_lead(probabilities: np.ndarray, first: int, second: int) -> np.ndarray:
    """Step 1: above zero where both types are more probable than every other."""
    others = np.delete(probabilities, [first, second], axis=-1).max(axis=-1, initial=0)
    return np.minimum(probabilities[..., first], probabilities[..., second]) - others


def on_boundary(probabilities: np.ndarray, first: int, second: int) -> np.ndarray:
    """The 5% rule."""
    close = relative_gap(probabilities, first, second) <= GAP_SHARE
    return close & (pair_lead(probabilities, first, second) > 0)


def select_samples(
    probabilities: np.ndarray, classes: np.ndarray, first: int, second: int
) -> np.ndarray:
    """Steps 4 and 5: the rows that make a pair's training set, by rising gap.

    Few real crops meet the rule, so the set is topped up to `MIN_SAMPLES` with the next smallest
    gaps: first where the pair leads, then among the two types' other crops. Both types take part.
    """
    gaps = relative_gap(probabilities, first, second)
    leading = pair_lead(probabilities, first, second) > 0
    order = np.lexsort((gaps, ~leading))
    order = order[(leading | (classes == first) | (classes == second))[order]]
    count = np.clip(on_boundary(probabilities, first, second).sum(), MIN_SAMPLES, MAX_SAMPLES)
    each = [order[classes[order] == index][:_MIN_SAMPLES_PER_TYPE] for index in (first, second)]
    needed = np.concatenate(each)
    chosen = np.concatenate([needed, order[~np.isin(order, needed)]])[:count]
    return chosen[np.argsort(gaps[chosen], kind="stable")]
