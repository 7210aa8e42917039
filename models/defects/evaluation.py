"""The paper's evaluation (sections 3.2 and 3.3): redraw each held-out sample from its features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import UsageError
from .classifier import TypeClassifier
from .features import extract_features
from .pair import PairModel


@dataclass(frozen=True)
class PairEvaluation:
    """One pair's result. `dataclasses.asdict` makes it ready for JSON."""

    pair: tuple[str, str]
    distances: tuple[float, ...]
    """ED_r,s: from each real sample to its synthesised form, in standardised features."""
    e_dom: float
    """Between the samples that are most surely of the first type and of the second."""


@dataclass(frozen=True)
class SynthesisScores:
    """The share of all held-out samples within E_dom, in both readings."""

    samples: int
    within_own_e_dom: float
    """Each against its own pair's."""
    within_mean_e_dom: float
    """Each against the mean over pairs: the reading of the paper's 58.5%."""


def redraw_held_out(model: PairModel) -> list[np.ndarray]:
    """Each of `model.samples`, drawn by a model that was fitted without it."""
    return [model.without(row).draw(vector) for row, vector in enumerate(model.samples.features)]


def evaluate_pair(
    classifier: TypeClassifier, model: PairModel, redrawn: Sequence[np.ndarray]
) -> PairEvaluation:
    """Measure the images of `redraw_held_out`."""
    samples = model.samples
    distances = tuple(
        float(np.linalg.norm((extract_features(image) - vector) / model.scale))
        for image, vector in zip(redrawn, samples.features, strict=True)
    )
    first, second = (
        samples.probabilities[:, classifier.index(name)].argmax() for name in model.pair
    )
    e_dom = float(samples.distances(samples.features[first], model.scale)[second])
    return PairEvaluation(model.pair, distances, e_dom)


def summarise_pairs(evaluations: Sequence[PairEvaluation]) -> SynthesisScores:
    if not evaluations:
        raise UsageError("no pair of types has enough samples to evaluate")
    distances = np.concatenate([each.distances for each in evaluations])
    own = np.concatenate([[each.e_dom] * len(each.distances) for each in evaluations])
    mean = np.mean([each.e_dom for each in evaluations])
    return SynthesisScores(
        len(distances), float(np.mean(distances <= own)), float(np.mean(distances <= mean))
    )
