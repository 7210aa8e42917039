"""False rejects and escapes at the default limit, from whole, small and tainted training sets.

    python benchmarks/verdicts.py DATASET... [--method sparse] [--images 20] [--tainted]

A dataset has the MVTec layout. `--tainted` moves defective test images, 3% of the training set,
into it, and scores the recipes trained with and without them on the remaining test images.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from sklearn.metrics import roc_auc_score
from sparsight.models import Detector, read_image
from sparsight.models.imaging.datasets.folders import Sample, read_dataset
from sparsight.models.imaging.decoding import LazyImages
from sparsight.models.imaging.files import find_images
from threadpoolctl import threadpool_limits


def score(title: str, files: list[Path], samples: list[Sample], method: str) -> None:
    images = LazyImages(lambda index: read_image(files[index]), len(files))
    detector = Detector.train(images, method)
    scores = np.array([detector.inspect(read_image(sample.image)).score for sample in samples])
    bad = np.array([sample.defect_type is not None for sample in samples])
    cells = (
        title,
        detector.options.method,
        f"{len(files)}, less {len(detector.report.outliers)}",
        f"{roc_auc_score(bad, scores):.3f}",
        f"{np.sum(scores[~bad] >= 1)} of {np.sum(~bad)}",
        f"{np.sum(scores[bad] < 1)} of {np.sum(bad)}",
    )
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, nargs="+")
    parser.add_argument("--method", default="sparse")
    parser.add_argument("--images", type=int, help="train on this many, drawn at random")
    parser.add_argument("--tainted", action="store_true")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    threadpool_limits(1)
    print("| Set | Method | Images, less outliers | Image AUROC | False rejects | Escapes |")
    print("|---|---|---|---|---|---|")
    for folder in arguments.datasets:
        rng = np.random.default_rng(0)
        files, samples = find_images([folder / "train"]), list(read_dataset(folder).samples)
        if arguments.images:
            files = [files[n] for n in rng.permutation(len(files))[: arguments.images]]
        if arguments.tainted:
            bad = [sample for sample in samples if sample.defect_type is not None]
            moved = [bad[n] for n in rng.permutation(len(bad))[: round(0.03 * len(files))]]
            samples = [sample for sample in samples if sample not in moved]
            mixed = sorted([*files, *(each.image for each in moved)], key=lambda file: file.name)
            score(
                f"{folder.name}, {len(moved)} bad parts mixed in", mixed, samples, arguments.method
            )
        score(folder.name, files, samples, arguments.method)


if __name__ == "__main__":
    main()
