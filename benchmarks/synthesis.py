"""Boundary synthesis: the paper's evaluation, the closed loop, kernel PCA and speed.

python benchmarks/synthesis.py CROPS [--out PICTURES] [--only PART ...]   # CROPS/train/TYPE/*
"""

import argparse
import itertools
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from sklearn.decomposition import KernelPCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import ElasticNet, ElasticNetCV
from sklearn.model_selection import LeaveOneOut
from sparsight.models.defects import sheets
from sparsight.models.defects.boundary import on_boundary
from sparsight.models.defects.classifier import TREES, TypeClassifier
from sparsight.models.defects.evaluation import evaluate_pair, redraw_held_out, summarise_pairs
from sparsight.models.defects.features import FEATURE_NAMES
from sparsight.models.defects.options import METHODS, REGRESSIONS, SynthesisOptions
from sparsight.models.defects.pair import PairModel, training_set
from sparsight.models.defects.records import UNKNOWN
from sparsight.models.defects.regression import elastic_net, penalty_grid, standardise
from sparsight.models.defects.synthesis import strip_frames, synthesize
from sparsight.models.imaging.decoding import decode_image, encode_image
from threadpoolctl import threadpool_limits

from defect_types import cpu_ms, read_crops

_PARTS = ("evaluation", "loop", "kernel", "fitting")
_SAMPLES_PER_PAIR = 12
_KERNEL_PAIRS = 6
_TEXTURE = np.arange(len(FEATURE_NAMES)) >= FEATURE_NAMES.index("streak_along_x")


def fit_all(classifier: TypeClassifier, **options: Any) -> list[PairModel]:
    return [
        PairModel.fit(classifier, *pair, SynthesisOptions(**options)) for pair in classifier.pairs
    ]


def save(folder: Path | None, name: str, picture: np.ndarray) -> None:
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.png").write_bytes(encode_image(picture))


def thumbnail(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image.astype(np.float32), (32, 32), interpolation=cv2.INTER_AREA).ravel()


def report_redrawn(
    title: str, classifier: TypeClassifier, models: list[PairModel], redrawn: list[list[np.ndarray]]
) -> np.ndarray:
    """Print the paper's evaluation and return its plot."""
    both = list(zip(models, redrawn, strict=True))
    evaluations = [evaluate_pair(classifier, model, images) for model, images in both]
    scores = summarise_pairs(evaluations)
    # An infinite unit takes a feature out of every distance.
    blind = [replace(model, scale=np.where(_TEXTURE, np.inf, model.scale)) for model in models]
    plain = [evaluate_pair(classifier, *each) for each in zip(blind, redrawn, strict=True)]
    distance = np.mean([value for each in evaluations for value in each.distances])
    errors = [
        np.std(thumbnail(image) - thumbnail(model.samples.image(row)))
        for model, images in both
        for row, image in enumerate(images)
    ]
    print(
        f"{title:26} within own E_dom {scores.within_own_e_dom:.1%}, within the mean "
        f"{scores.within_mean_e_dom:.1%} of {scores.samples}; mean distance {distance:.2f}; "
        f"pixel error {np.mean(errors):.1f}; "
        f"within own E_dom without texture {summarise_pairs(plain).within_own_e_dom:.1%}"
    )
    return sheets.draw_distances(evaluations)


def nearest_others(model: PairModel) -> list[np.ndarray]:
    """A baseline that draws nothing: for each sample, a copy of the most similar other one."""
    samples = model.samples
    ranked = (np.argsort(samples.distances(each, model.scale)) for each in samples.features)
    return [samples.image(rows[1]) for rows in ranked]


def report_evaluation(classifier: TypeClassifier, out: Path | None) -> None:
    models = fit_all(classifier, regression="least-squares")
    report_redrawn("nearest real crop", classifier, models, list(map(nearest_others, models)))
    for method, regression in itertools.product(METHODS, REGRESSIONS):
        models = fit_all(classifier, method=method, regression=regression)
        redrawn = [redraw_held_out(model) for model in models]
        plot = report_redrawn(f"{method}, {regression}", classifier, models, redrawn)
        save(out, f"distances-{method}-{regression}", plot)
        save(out, f"held-out-{method}-{regression}", sheets.draw_held_out(models[0], redrawn[0]))


def report_loop(classifier: TypeClassifier, out: Path | None) -> None:
    gallery = classifier.gallery
    forest = RandomForestClassifier(TREES, random_state=0).fit(gallery.features, gallery.classes)
    call_ms = cpu_ms(lambda: forest.predict_proba(gallery.features[:1]), 50)
    for method in METHODS:
        met, unknown, strips, spent_ms, to_real, to_sibling = [], [], [], 0.0, [], []
        for number, model in enumerate(fit_all(classifier, method=method)):
            start = time.process_time()
            samples = list(synthesize(classifier, model, count=_SAMPLES_PER_PAIR))
            spent_ms += 1000 * (time.process_time() - start)
            indices = [classifier.index(name) for name in model.pair]
            vectors = np.array([sample.typing.features for sample in samples])
            for row, sample in enumerate(samples):
                typing = classifier.classify(decode_image(encode_image(sample.image), name="saved"))
                met.append(on_boundary(np.array(list(typing.probabilities.values())), *indices))
                unknown.append(typing.type == UNKNOWN)
                to_real.append(gallery.distances(vectors[row], classifier.scale).min())
                offsets = (np.delete(vectors, row, axis=0) - vectors[row]) / classifier.scale
                to_sibling.append(np.linalg.norm(offsets, axis=1).min())
            if method == "paper":  # a strip is the same for both methods
                continue
            frames = strip_frames(classifier, model)
            strips.append(frames[len(frames) // 2].on_boundary)
            save(out, f"samples-{method}-{number}", sheets.draw_samples(classifier, samples))
            save(out, f"strip-{method}-{number}", sheets.draw_strip(frames))
        each_ms = spent_ms / max(int(np.sum(met)), 1)
        print(
            f"{method}: {np.mean(met):.1%} of {len(met)} saved samples meet the 5% rule, "
            f"{np.mean(unknown):.0%} are {UNKNOWN}\n"
            f"  {each_ms:.0f} ms each, or {each_ms / call_ms:.1f} predict_proba calls\n"
            f"  distance to the nearest real crop: least {min(to_real):.1f}, median "
            f"{np.median(to_real):.1f}; to another sample: least {min(to_sibling):.1f}"
        )
        if strips:
            print(f"  {sum(strips)} of {len(strips)} strips have their middle on the boundary")
    apart = [np.sort(gallery.distances(each, classifier.scale))[1] for each in gallery.features]
    print(f"real crop to its nearest: least {min(apart):.1f}, median {np.median(apart):.1f}")


class KernelEigenimages:
    """In place of `Eigenimages`: PCA with a Gaussian kernel, and a learned pre-image."""

    def __init__(self, squares: np.ndarray, variance_share: float, width: float) -> None:
        self.mean = squares.mean(axis=0)
        flat = (squares - self.mean).reshape(len(squares), -1).astype(np.float64)
        self.unit = np.sqrt(2 * width * flat.var(axis=0).sum())
        self.pca = KernelPCA(kernel="rbf", gamma=1, fit_inverse_transform=True, alpha=1e-3)
        values = self.pca.fit(flat / self.unit).eigenvalues_
        count = np.searchsorted(values.cumsum(), variance_share * values.sum()) + 1
        self.pca.set_params(n_components=int(count))
        # At the scale of linear coefficients, which the elastic net's mixing is not blind to.
        self.coefficients = self.unit * self.pca.fit_transform(flat / self.unit)

    def combine(self, coefficients: np.ndarray) -> np.ndarray:
        flat = self.unit * self.pca.inverse_transform(np.atleast_2d(coefficients) / self.unit)
        return flat.reshape(*coefficients.shape[:-1], *self.mean.shape).astype(np.float32)


def redraw_with_kernel(model: PairModel, row: int, width: float) -> np.ndarray:
    rest = model.samples.take(np.delete(np.arange(len(model.samples)), row))
    squares, factored = training_set(rest, model.options)
    kernel = KernelEigenimages(squares, model.options.variance_share, width)
    regression = elastic_net(rest.features, np.column_stack([kernel.coefficients, factored]))
    refitted = replace(model, samples=rest, eigenimages=kernel, regression=regression)
    return refitted.draw(model.samples.features[row])


def report_kernel(classifier: TypeClassifier) -> None:
    """The default method, with linear and with kernel PCA."""
    models = [PairModel.fit(classifier, *pair) for pair in classifier.pairs[:_KERNEL_PAIRS]]
    report_redrawn("linear PCA", classifier, models, [redraw_held_out(model) for model in models])
    for width in (1, 4):
        redrawn = [
            [redraw_with_kernel(model, row, width) for row in range(len(model.samples))]
            for model in models
        ]
        report_redrawn(f"kernel PCA, width {width}", classifier, models, redrawn)


def report_fitting(classifier: TypeClassifier) -> None:
    """The whole of `PairModel.fit` against scikit-learn's regression alone, on the same grid."""
    pair = classifier.pairs[0]
    ours_ms = cpu_ms(lambda: PairModel.fit(classifier, *pair), 5)
    model = PairModel.fit(classifier, *pair)
    squares, poses = training_set(model.samples, model.options)
    y = np.column_stack([model.eigenimages.project(squares), poses])
    x = standardise(model.samples.features)[0]
    grids: Any = penalty_grid(x, y, mixing=0.5)
    start = time.process_time()
    for column, grid in zip(y.T, grids, strict=True):
        ElasticNetCV(l1_ratio=0.5, alphas=grid, cv=LeaveOneOut()).fit(x, column)
    theirs_ms = 1000 * (time.process_time() - start)
    exact = [
        ElasticNet(penalty, l1_ratio=0.5, tol=1e-12, max_iter=10**6).fit(x, column).coef_
        for column, penalty in zip(y.T, model.regression.penalties, strict=True)
    ]
    difference = np.abs(np.transpose(exact) - model.regression.weights) / y.std(axis=0)
    print(
        f"fitting a pair: {ours_ms:.0f} ms against {theirs_ms:.0f} ms, {theirs_ms / ours_ms:.0f}x; "
        f"coefficients differ by at most {difference.max():.0e} of an output's deviation"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("crops", type=Path)
    parser.add_argument("--out", type=Path, help="a folder for plots and sheets")
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    threadpool_limits(1)
    classifier = TypeClassifier.learn(read_crops(arguments.crops / "train"))
    if "evaluation" in arguments.only:
        report_evaluation(classifier, arguments.out)
    if "loop" in arguments.only:
        report_loop(classifier, arguments.out)
    if "kernel" in arguments.only:
        report_kernel(classifier)
    if "fitting" in arguments.only:
        report_fitting(classifier)


if __name__ == "__main__":
    main()
