"""Escapes before and after teaching with ten real defects, judged on the other defects.

    python benchmarks/teaching.py DATA... [--draws 5] [--images 100]

Each set is trained once, with `deep` and no stronger network. Each draw then teaches that recipe:
with masks if the set has them, and without.
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
from sparsight.models import LabelledDefect, Options, Verdict, read_image
from sparsight.models.detection.judgement import Judgement
from sparsight.models.detection.scorers.patch.scorer import PatchScorer
from sparsight.models.detection.training.choice import choose
from sparsight.models.detection.training.screening import screen
from sparsight.models.detection.training.teaching import teach
from sparsight.models.detection.training.training_set import TrainingSet
from sparsight.models.imaging.datasets.folders import read_dataset
from sparsight.models.imaging.datasets.labels import truth_mask
from sparsight.models.imaging.files import find_images
from sparsight.models.specification.records import Specification
from threadpoolctl import threadpool_limits

from verdicts import print_row, sets_in

TAUGHT = 10


def measure(folder: Path, arguments: argparse.Namespace) -> np.ndarray:
    files = find_images([folder / "train"])
    files = [files[n] for n in np.random.default_rng(0).permutation(len(files))[: arguments.images]]
    started, options = time.process_time(), Options.of("deep", time_budget_ms=0)
    every = TrainingSet(
        list(map(read_image, files)), list(map(str, files)), options, None, None, quiet
    )
    screening = screen(every)
    best = choose(every.using(screening.usable), screening.frame_limits, quiet)[0]
    training_s, model, untaught = time.process_time() - started, best.model, best.model.scorers[-1]
    assert isinstance(untaught, PatchScorer)

    samples, cells, rejected = list(read_dataset(folder).samples), [], []
    for sample in samples:
        pixels = model.preprocessor.format.conform(read_image(sample.image))
        seen = Judgement(model, pixels, Specification())
        cells.append((untaught.code(seen.image), seen.image.trust_on(untaught.attention.shape)))
        rejected.append(seen.inspection.verdict is Verdict.REJECT)
    before, bad = np.array(rejected), np.array([each.defect_type is not None for each in samples])
    times = []

    def taught_with(chosen: np.ndarray, *, masks: bool) -> tuple[float, float, float]:
        """The other defects' escapes before and after, and the false rejects."""
        defects = []
        for sample in (samples[n] for n in chosen):
            image = read_image(sample.image)
            mask = truth_mask(sample.label, image.shape) if masks else None
            defects.append(LabelledDefect(image, mask))
        started = time.process_time()
        scorer = teach(best.calibration, model, defects, quiet)[0].scorers[-1]
        times.append(time.process_time() - started)
        assert isinstance(scorer, PatchScorer)
        after = before | [scorer.maps_of(*each)[-1].peak >= 1 for each in cells]
        others = bad & ~np.isin(np.arange(len(bad)), chosen)
        return float(np.mean(~before[others])), float(np.mean(~after[others])), after[~bad].mean()

    draws = [
        np.random.default_rng(seed).choice(np.flatnonzero(bad), TAUGHT, replace=False)
        for seed in range(arguments.draws)
    ]
    plain = masked = np.mean([taught_with(chosen, masks=False) for chosen in draws], axis=0)
    if has_masks := any(sample.label for sample in samples):
        masked = np.mean([taught_with(chosen, masks=True) for chosen in draws], axis=0)
    row = np.array([plain[0], before[~bad].mean(), *masked[1:], *plain[1:]])
    name = folder.name + ("" if has_masks else " (no masks)")
    print_row(name, *(f"{each:.1%}" for each in row), f"{np.mean(times) / training_s:.2f}")
    return row


def quiet(share: float, stage: str) -> None:
    pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--images", type=int)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    threadpool_limits(1)
    kinds = ("untaught", "with masks", "without masks")
    headings = [f"{figure}, {kind}" for kind in kinds for figure in ("Escapes", "False rejects")]
    print_row("Set", *headings, "Teaching's time over training's")
    print("|---" * 8 + "|")
    rows = [measure(folder, arguments) for folder in sets_in(arguments.data)]
    print_row("**Mean**", *(f"{each:.1%}" for each in np.mean(rows, axis=0)), "")


if __name__ == "__main__":
    main()
