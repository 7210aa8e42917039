"""Can the detector find a tiny spot anywhere in a large frame, under hard light and pose?

    python benchmarks/small_spots.py [--method sparse] [--trials 100] [--size 6] [--contrast 30]

It trains on the simulated part under its ordinary conditions. Each test frame has an exposure of
up to ±30%, a tilt of light of up to ±15%, a shift of up to 2% of the width and a turn of up to 3°.
It is inspected once as it is and once with a spot; every third spot touches the frame's border.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sparsight.models import Detector, Inspection, Verdict
from sparsight.models.imaging.simulator import Conditions, SimulatedPart

TIGHT_PX = 3
"""How far each side of a reported box may lie from the spot's."""


@dataclass(frozen=True)
class Trial:
    good: np.ndarray
    spotted: np.ndarray
    box: tuple[int, int, int, int]
    """Left, top, right and bottom."""


def add_spot(window: np.ndarray, contrast: float, rng: np.random.Generator) -> None:
    """A square, a diamond or a wedge, dark or bright. Training paints none of these shapes."""
    y, x = np.indices(window.shape) + 0.5 - len(window) / 2
    shapes = (np.ones_like(x), abs(x) + abs(y) <= len(window) / 2, x + y <= 0)
    level = window.mean()
    darker = level + contrast > 255 or (level > contrast and rng.random() < 0.5)
    change = shapes[rng.integers(3)] * (-contrast if darker else contrast)
    window[:] = (window + change).clip(0, 255)


def trials(part: SimulatedPart, count: int, size_px: int, contrast: float) -> Iterator[Trial]:
    height, width = part.shape
    rng = np.random.default_rng(1)
    for number in range(count):
        # Half of the frames have every condition at one of its extremes.
        draw = rng.uniform(-1, 1, 6) if number % 2 else rng.choice((-1.0, 1.0), 6)
        ranges = (0.3, 0.15, 0.15, 0.02 * width, 0.02 * width, 3.0)
        exposure, *others = (draw * ranges).tolist()
        good = part.render(10_000 + number, conditions=Conditions(1 + exposure, *others)).image
        corner = [int(rng.integers(side - size_px + 1)) for side in (width, height)]
        if number % 3 == 0:
            axis = int(rng.integers(2))
            corner[axis] = int(rng.choice((0, (width, height)[axis] - size_px)))
        left, top = corner
        spotted = good.copy()
        add_spot(spotted[top : top + size_px, left : left + size_px], contrast, rng)
        yield Trial(good, spotted, (left, top, left + size_px, top + size_px))


def boxed_tightly(inspection: Inspection, box: tuple[int, int, int, int]) -> bool:
    boxes = [(r.x, r.y, r.x + r.width, r.y + r.height) for r in inspection.regions]
    return any(np.abs(np.subtract(each, box)).max() <= TIGHT_PX for each in boxes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--train", type=int, default=40)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--size", type=int, default=6)
    parser.add_argument("--contrast", type=float, default=30)
    arguments = parser.parse_args()
    part = SimulatedPart()
    images = [part.render(index).image for index in range(arguments.train)]
    detector = Detector.train(images, arguments.method)
    false_rejects = rejected = tight = 0
    for trial in trials(part, arguments.trials, arguments.size, arguments.contrast):
        false_rejects += detector.inspect(trial.good).verdict is Verdict.REJECT
        inspection = detector.inspect(trial.spotted)
        rejected += inspection.verdict is Verdict.REJECT
        tight += boxed_tightly(inspection, trial.box)
    print(
        f"{detector.options.method}, {arguments.trials} frames: {false_rejects} false rejects; "
        f"{rejected} spots rejected, {tight} of them boxed to within {TIGHT_PX} pixels"
    )


if __name__ == "__main__":
    main()
