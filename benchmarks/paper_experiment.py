"""The paper's Figure 3: balanced accuracy against output resolution, proposed against original.

    python benchmarks/paper_experiment.py DATASET... --plot FILE.png

The simulator and each dataset (MVTec layout) give two sets of good and defective images, which
take turns. One set gives the atoms and tunes; the other's defective images are scored, at the
camera's resolution. The proposed approach has a 5×5 grid. Neither has morphology.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np
from matplotlib.figure import Figure
from sparsight.models import Detector, read_image
from sparsight.models.imaging.datasets.folders import read_dataset, truth_mask
from sparsight.models.imaging.files import find_images
from sparsight.models.imaging.simulator import DEFECT_TYPES, SimulatedPart
from sparsight.models.tuning.learning import learn
from sparsight.models.tuning.options import TuningOptions
from sparsight.models.tuning.scoring import score_image

_APPROACHES = {
    "proposed, lowest T (as printed)": ("paper", "rising", "#d55e00"),
    "proposed, highest T": ("paper", "falling", "#0072b2"),
    "original": ("original", None, "#000000"),
}
Curves = dict[str, dict[int, list[float]]]
"""By approach and resolution, the accuracy of each turn."""


@dataclass(frozen=True)
class Instance:
    good: list[np.ndarray]
    defective: list[np.ndarray]
    truths: list[np.ndarray]


def simulated_instances(atoms: int, defective: int) -> list[Instance]:
    part, instances = SimulatedPart((410, 490)), []
    for first in (0, 1000):
        good = [part.render(first + index).image for index in range(atoms)]
        shots = [
            part.render(first + atoms + index, DEFECT_TYPES[index % len(DEFECT_TYPES)])
            for index in range(defective)
        ]
        instances.append(Instance(good, [s.image for s in shots], [s.mask for s in shots]))
    return instances


def folder_instances(folder: Path, atoms: int, defective: int) -> list[Instance]:
    def grey(path: Path) -> np.ndarray:
        image = read_image(path)
        return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)

    good = find_images([folder / "train/good"])
    masked = [sample for sample in read_dataset(folder).samples if sample.label]
    instances = []
    for half in (0, 1):
        own = masked[half::2]
        samples = [
            own[index] for index in np.unique(np.linspace(0, len(own) - 1, defective, dtype=int))
        ]
        images = [grey(sample.image) for sample in samples]
        truths = [truth_mask(sample.label, images[0].shape) for sample in samples]
        instances.append(Instance([grey(path) for path in good[half::2][:atoms]], images, truths))
    return instances


def take_lease(detector: Detector, side: str | None, training: Instance, test: Instance) -> float:
    options = TuningOptions.of(threshold_side=side)
    learned = learn(detector, training.defective, training.truths, options)[0].candidate
    return fmean(
        table.accuracy(learned, options.beta)
        for image, truth in zip(test.defective, test.truths, strict=True)
        for _, table in score_image(
            detector, image, truth, [learned.sparsity], options, reach=learned.cut
        )
    )


def measure(instances: list[Instance], resolutions: list[int], original_up_to: int) -> Curves:
    curves: Curves = {name: {} for name in _APPROACHES}
    for resolution in resolutions:
        for training, test in (instances, instances[::-1]):
            detectors = {
                method: Detector.train(training.good, method, resolution=resolution, keep=True)
                for method in ("paper", "original")
                if method == "paper" or resolution <= original_up_to
            }
            for name, (method, side, _) in _APPROACHES.items():
                if method in detectors:
                    accuracy = take_lease(detectors[method], side, training, test)
                    curves[name].setdefault(resolution, []).append(accuracy)
    return curves


def draw(results: dict[str, Curves], resolutions: list[int], path: Path) -> None:
    figure = Figure(figsize=(5 * len(results), 4.4), dpi=100, layout="constrained")
    panels = figure.subplots(1, len(results), sharey=True, squeeze=False)[0]
    for axes, (title, curves) in zip(panels, results.items(), strict=True):
        for name, curve in curves.items():
            colour = _APPROACHES[name][2]
            axes.plot(list(curve), list(map(fmean, curve.values())), color=colour, label=name)
            axes.plot(list(curve), list(curve.values()), ".", color=colour)
        axes.axhline(0.5, color="#888888", linestyle=":", label="empty mask")
        axes.set_xscale("log")
        axes.minorticks_off()
        axes.set_xticks(resolutions, list(map(str, resolutions)))
        axes.set(title=title, xlabel="output width and height, pixels")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    panels[0].set_ylabel("balanced accuracy on the other set")
    legend = panels[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, nargs="*")
    parser.add_argument("--plot", type=Path, required=True)
    parser.add_argument("--atoms", type=int, default=23)
    parser.add_argument("--defective", type=int, default=15, help="images in each set")
    parser.add_argument("--resolutions", type=int, nargs="+", default=[5, 10, 20, 40, 80, 160])
    parser.add_argument("--original-up-to", type=int, default=80, help="it is slow beyond")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    sizes, results = (arguments.atoms, arguments.defective), {}
    for folder in (None, *arguments.datasets):
        instances = folder_instances(folder, *sizes) if folder else simulated_instances(*sizes)
        title = folder.name if folder else "simulated part"
        results[title] = measure(instances, arguments.resolutions, arguments.original_up_to)
        print(json.dumps({title: results[title]}), flush=True)
    draw(results, arguments.resolutions, arguments.plot)


if __name__ == "__main__":
    main()
