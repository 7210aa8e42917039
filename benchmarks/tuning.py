"""Tune a recipe as a user would, and report its held-back accuracy and the time that it took.

python benchmarks/tuning.py DATASET --method paper
python benchmarks/tuning.py FOLDER --simulate        # the paper's size, written to FOLDER once
python benchmarks/tuning.py DATASET --literal        # against the literal transcription
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from sparsight.models import Detector, read_image
from sparsight.models.detection.options import Options
from sparsight.models.imaging.datasets.folders import read_dataset, truth_mask
from sparsight.models.imaging.simulator import write_dataset
from sparsight.models.tuning.learning import learn
from sparsight.models.tuning.options import TuningOptions
from sparsight.workers.ingest.datasets import store_dataset
from sparsight.workers.ingest.files import images_under, store_files
from sparsight.workers.jobs.training import submit_training
from sparsight.workers.jobs.tuning.run import submit_tuning
from sparsight.workers.queue.waiting import result_of, wait_for_job
from sparsight.workers.service import Service
from threadpoolctl import threadpool_limits

from harness.site import Site
from tuning_literal import Inputs, learn_literally, paper_residual

RECIPE = "part"


def simulate(folder: Path, shape: tuple[int, int], atoms: int) -> None:
    """58 labelled images, as in the paper's largest set."""
    if not folder.exists():
        write_dataset(folder, shape=shape, train=atoms, good=10, per_type=16)


def train(service: Service, dataset: Path, method: str, images: int | None = None) -> None:
    good = store_files(service, images_under([dataset / "train/good"])[:images])
    result_of(wait_for_job(service, submit_training(service, RECIPE, good, Options.of(method))))


def tune(dataset: Path, method: str, images: int | None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as home, Site(Path(home)) as site:
        service = site.service()
        train(service, dataset, method, images)
        stored = store_dataset(service, dataset)
        began_s, began_cpu_s = time.monotonic(), time.process_time()
        result = result_of(wait_for_job(service, submit_tuning(service, RECIPE, stored)))
        spent = {"wall_s": time.monotonic() - began_s, "cpu_s": time.process_time() - began_cpu_s}
    return {k: v for k, v in result.items() if k not in ("trade_off", "held_back")} | spent


def against_literal(dataset: Path, count: int, side_px: int) -> dict[str, Any]:
    """The default search of `paper` on decoded grey images, shrunk so that the literal one ends."""

    def shrunk(image: np.ndarray) -> np.ndarray:
        return cv2.resize(image, (side_px, side_px), interpolation=cv2.INTER_AREA)

    def grey(path: Path) -> np.ndarray:
        image = read_image(path)
        return shrunk(image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))

    atoms = [grey(path) for path in images_under([dataset / "train/good"])[:69]]
    masked = [sample for sample in read_dataset(dataset).samples if sample.label]
    samples = masked[:: max(len(masked) // count, 1)][:count]
    images = [grey(sample.image) for sample in samples]
    masks = [truth_mask(sample.label, read_image(sample.image).shape) for sample in samples]
    truths = [shrunk(mask.astype(np.float32)) >= 0.5 for mask in masks]
    detector = Detector.train(atoms, method="paper", keep=True)
    residual = paper_residual(atoms, detector.options.grid)
    learn(detector, images[:1], truths[:1], TuningOptions(steps=2, max_rounds=1))  # load kernels

    began_s = time.process_time()
    best, _ = learn(detector, images, truths)
    own_s = time.process_time() - began_s
    report: dict[str, Any] = {"found": [str(best.candidate), best.accuracy], "cpu_s": own_s}
    for rule in ("rising", "falling"):
        began_s = time.process_time()
        found = learn_literally(residual, images, truths, Inputs(rule))
        report[f"literal_{rule}"] = {"found": found, "cpu_s": time.process_time() - began_s}
    literal_s = report["literal_rising"]["cpu_s"] + report["literal_falling"]["cpu_s"]
    began_s = time.process_time()
    learn(detector, images, truths, TuningOptions.of(threshold_side="rising"))
    rising_ratio = report["literal_rising"]["cpu_s"] / (time.process_time() - began_s)
    return report | {"ratio": literal_s / own_s, "ratio_rising_alone": rising_ratio}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="a folder in the MVTec layout")
    parser.add_argument("--method", default="paper")
    parser.add_argument("--train", type=int, help="train on only this many good images")
    parser.add_argument("--simulate", action="store_true")
    parser.add_argument("--literal", type=int, nargs="?", const=2, metavar="IMAGES")
    parser.add_argument("--side", type=int, default=360, help="of the images, for --literal")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    threadpool_limits(1)
    if arguments.simulate:
        simulate(arguments.dataset, (2050, 2448), 69)
    if arguments.literal:
        report = against_literal(arguments.dataset, arguments.literal, arguments.side)
    else:
        report = tune(arguments.dataset, arguments.method, arguments.train)
    print(json.dumps(report, indent=1, ensure_ascii=False))


if __name__ == "__main__":
    main()
