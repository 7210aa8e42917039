"""Image AUROC, escapes and false rejects at the limit that training sets by itself.

    python benchmarks/verdicts.py DATA [--apart SET...] [--without HEURISTIC...] [--images 10]

DATA is a dataset in the MVTec layout, or a folder of them. The sets named after `--apart` get a
mean of their own, as for those that were kept out of sight while the detector was designed.
`--exposure` also inspects the good test images dimmer and brighter by that share. `--spoil` trains
on a folder with a quarter of bad parts, with two products, or with a region that misses the part.
"""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from sklearn.metrics import roc_auc_score
from sparsight.models import Detector, Verdict, read_image
from sparsight.models.detection.heuristics import HEURISTICS, switched_off
from sparsight.models.evaluation.location import locate
from sparsight.models.imaging.datasets.folders import read_dataset
from sparsight.models.imaging.datasets.labels import truth_mask
from sparsight.models.imaging.datasets.samples import Sample
from sparsight.models.imaging.decoding import LazyImages
from sparsight.models.imaging.files import find_images
from threadpoolctl import threadpool_limits

HEADINGS = (
    *("Set", "Method", "Fitness", "Test defects found", "Image AUROC", "Escapes", "False rejects"),
    *("Rejects on the defect", "False rejects in other light", "Training, s", "Inspection, ms"),
)


def train(
    folder: Path, other: Path, arguments: argparse.Namespace
) -> tuple[Detector, list[Sample]]:
    """The recipe, and the test images that it has not seen."""
    rng, samples = np.random.default_rng(arguments.seed), list(read_dataset(folder).samples)
    files = find_images([folder / "train"])
    files = [files[n] for n in rng.permutation(len(files))[: arguments.images]]
    size = read_image(files[0]).shape[1::-1]
    options: dict[str, Any] = {"time_budget_ms": arguments.time_budget_ms}
    if arguments.spoil == "bad-parts":
        bad = [sample for sample in samples if sample.defect_type is not None]
        moved = [bad[n] for n in rng.permutation(len(bad))[: min(len(files) // 3, len(bad) // 2)]]
        samples = [sample for sample in samples if sample not in moved]
        files += [sample.image for sample in moved]
    elif arguments.spoil == "products":
        files += find_images([other / "train"])[: len(files) // 2]
    elif arguments.spoil == "region":
        options["roi"] = np.zeros(size[::-1], np.bool_)
        options["roi"][: size[1] // 10, : size[0] // 10] = True
    colour = read_image(files[0]).ndim == 3

    def load(index: int) -> np.ndarray:
        image = read_image(files[index])
        if arguments.spoil != "products":
            return image
        if colour != (image.ndim == 3):
            image = cv2.cvtColor(image, cv2.COLOR_GRAY2RGB if colour else cv2.COLOR_RGB2GRAY)
        return cv2.resize(image, size, interpolation=cv2.INTER_AREA)

    with switched_off(arguments.without):
        images = LazyImages(load, len(files))
        return Detector.train(images, arguments.method, **options), samples


def measure(folder: Path, other: Path, arguments: argparse.Namespace) -> list[float]:
    """Print the set's row, and return its figures."""
    started = time.process_time()
    detector, samples = train(folder, other, arguments)
    training_s, inspecting_s = time.process_time() - started, 0.0
    scores, rejected, located, relit = [], [], [], []
    for sample in samples:
        image, started = read_image(sample.image), time.process_time()
        inspection = detector.inspect(image)
        inspecting_s += time.process_time() - started
        scores.append(inspection.score)
        rejected.append(inspection.verdict is Verdict.REJECT)
        if rejected[-1] and sample.label is not None:
            located.append(locate(inspection, truth_mask(sample.label, image.shape)).found)
        if arguments.exposure and sample.defect_type is None:
            for factor in (1 - arguments.exposure, 1 + arguments.exposure):
                shot = cv2.addWeighted(image, factor, image, 0, 0)
                relit.append(detector.inspect(shot).verdict is Verdict.REJECT)
    bad, report = np.array([each.defect_type is not None for each in samples]), detector.report
    counts = (~np.array(rejected)[bad], np.array(rejected)[~bad], located, relit)
    auroc, stronger = (
        float(roc_auc_score(bad, scores)),
        detector.network and detector.network.stronger,
    )
    print_row(
        folder.name,
        detector.options.method + (", two networks" if stronger else ""),
        str(report.fitness),
        f"{sum(t.found for t in report.self_test)} of {sum(t.total for t in report.self_test)}",
        f"{auroc:.3f}",
        *(f"{np.sum(each)} of {len(each)}" if len(each) else "" for each in counts),
        f"{training_s:.0f}",
        f"{1000 * inspecting_s / len(samples):.0f}",
    )
    return [auroc, *(float(np.mean(each)) if len(each) else np.nan for each in counts)]


def sets_in(paths: Sequence[Path]) -> list[Path]:
    folders = (folder for path in paths for folder in (path, *sorted(path.iterdir())))
    return [folder for folder in folders if (folder / "train" / "good").is_dir()]


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_mean(title: str, rows: Sequence[list[float]]) -> None:
    columns = [column[~np.isnan(column)] for column in np.transpose(rows)]
    shares = (f"{column.mean():.1%}" if len(column) else "" for column in columns[1:])
    print_row(f"**{title}**", "", "", "", f"{columns[0].mean():.3f}", *shares, "", "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--apart", nargs="+", default=[])
    parser.add_argument("--without", nargs="+", default=[], choices=HEURISTICS)
    parser.add_argument("--images", type=int, help="train on this many, drawn at random")
    parser.add_argument("--time-budget-ms", type=float)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--exposure", type=float)
    parser.add_argument("--spoil", choices=("bad-parts", "products", "region"))
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    threadpool_limits(1)
    folders = sets_in(arguments.data)
    folders.sort(key=lambda folder: folder.name in arguments.apart)
    print_row(*HEADINGS)
    print("|---" * len(HEADINGS) + "|")
    rows = {each.name: measure(each, folders[n - 1], arguments) for n, each in enumerate(folders)}
    if apart := [row for name, row in rows.items() if name in arguments.apart]:
        print_mean("Mean of the sets apart", apart)
    print_mean("Mean of all", list(rows.values()))


if __name__ == "__main__":
    main()
