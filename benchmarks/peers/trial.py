"""One step for one contender on one set, in a process of its own. It leaves a JSON file."""

import json
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from sparsight.models import Inspection, Verdict, read_image
from sparsight.models.evaluation.measures import measure, summarise
from sparsight.models.imaging.datasets.folders import Sample, read_dataset, truth_mask

from .contenders import CONTENDERS, PRECISIONS, Contender, Learner, judge_of, learner_of

_CALIBRATION_IMAGES = 40


@dataclass(frozen=True)
class _Explained:
    inspection: Inspection
    heat: np.ndarray
    mask: np.ndarray


def model_folder(cache: Path, name: str, dataset: Path) -> Path:
    """Sets whose `train` is one folder, through a link, share their models."""
    return cache / name / (dataset / "train").resolve().parent.name


def result_file(cache: Path, name: str, dataset: Path, step: str) -> Path:
    suffix = f"-{dataset.name}" if step == "test" else ""
    return model_folder(cache, name, dataset) / f"{step}{suffix}.json"


def peak_memory_mb() -> float:
    """Linux's own figure: `ru_maxrss` would count the peak of the process that started this one."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def train(contender: Contender, dataset: Path, folder: Path) -> dict[str, Any]:
    learner, figures = _trained(contender, dataset)
    learner.save(folder)
    model_mb = sum(file.stat().st_size for file in folder.iterdir() if file.is_file()) / 1e6
    return figures | {"model_mb": model_mb}


def weigh(contender: Contender, dataset: Path, folder: Path) -> dict[str, Any]:
    """anomalib's memory in training. The peak does not depend on the coreset's size."""
    return {"memory_mb": _trained(replace(contender, coreset=1e-4), dataset)[1]["memory_mb"]}


def score(contender: Contender, dataset: Path, folder: Path, precision: str = "") -> dict[str, Any]:
    judge = judge_of(contender, folder, precision=precision)
    measurements, cpu_s = [], []
    for sample in _limited(read_dataset(dataset).samples, contender.max_test):
        image = read_image(sample.image)
        start = time.process_time()
        score, heat = judge.explain(image)
        cpu_s.append(time.process_time() - start)
        heat = cv2.resize(heat, image.shape[1::-1])
        # Only the areas under the curves are used, and they need neither a verdict nor a mask.
        explained = _Explained(Inspection(Verdict.PASS, score), heat, np.zeros(heat.shape, bool))
        truth = truth_mask(sample.label, heat.shape)
        measurements.append(measure(explained, sample.defect_type, truth))
    summary = summarise(measurements)
    return {
        "image_auroc": summary.image_auroc,
        "pixel_auroc": summary.pixel_auroc,
        "cpu_ms": 1000 * float(np.median(cpu_s)),
        "scores": [(each.defect_type, each.score) for each in measurements],
    }


def export(contender: Contender, dataset: Path, folder: Path) -> dict[str, Any]:
    from .anomalib_openvino import quantise
    from .anomalib_torch import TorchPeer

    TorchPeer(contender, folder).export(folder)
    good = sorted((dataset / "train" / "good").iterdir())[:_CALIBRATION_IMAGES]
    quantise(contender, folder, [read_image(file) for file in good])
    return {}


def precisions(contender: Contender, dataset: Path, folder: Path) -> dict[str, Any]:
    """The exported model's image AUROC in each."""
    return {each: score(contender, dataset, folder, each)["image_auroc"] for each in PRECISIONS}


def _trained(contender: Contender, dataset: Path) -> tuple[Learner, dict[str, Any]]:
    files = sorted((dataset / "train" / "good").iterdir())[: contender.max_train]
    images = [read_image(file) for file in files]
    learner = learner_of(contender)
    start = time.process_time()
    learner.train(images)
    cpu_s = time.process_time() - start
    memory_mb = peak_memory_mb() - sum(image.nbytes for image in images) / 1e6
    return learner, {"images": len(images), "cpu_s": cpu_s, "memory_mb": memory_mb}


def _limited(samples: Sequence[Sample], count: int | None) -> list[Sample]:
    good = [each for each in samples if each.defect_type is None]
    defective = [each for each in samples if each.defect_type is not None]
    return good[:count] + defective[:count]


def main() -> None:
    cv2.setNumThreads(1)
    cache, name, dataset = Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])
    folder = model_folder(cache, name, dataset)
    folder.mkdir(parents=True, exist_ok=True)
    steps = {"test": score} | {each.__name__: each for each in (train, weigh, export, precisions)}
    for step in sys.argv[4:]:
        result = steps[step](CONTENDERS[name], dataset, folder)
        result_file(cache, name, dataset, step).write_text(json.dumps(result))


if __name__ == "__main__":
    main()
