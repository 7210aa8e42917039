"""How true the measured lengths are, and what rules cost.

python benchmarks/true_sizes.py simulated [--method sparse]
python benchmarks/true_sizes.py real DATASET...     folders in the MVTec layout, with masks
python benchmarks/true_sizes.py time [--width 2448]
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
from sparsight.models.detection.detector import Criteria, Detector
from sparsight.models.detection.records import Region
from sparsight.models.detection.regions.measuring import measured, painted
from sparsight.models.imaging.datasets.labels import decode_mask
from sparsight.models.imaging.decoding import read_image
from sparsight.models.specification.records import Specification

_MEASURING = Criteria(Specification(pixel_size_mm=1))
_FINER = 4


class Plate:
    """A simulated mottled plate, which shifts a little from shot to shot."""

    def __init__(self, width: int, height: int) -> None:
        self.random = np.random.default_rng(0)
        self.scene = cv2.GaussianBlur(self.random.normal(0, 60, (height, width)), (0, 0), 4) + 130
        cv2.rectangle(self.scene, (30, 30), (width - 30, height - 30), 50, 6)

    def shot(self, *marks: tuple[int, int, np.ndarray]) -> np.ndarray:
        scene = self.scene.copy()
        for x, y, mark in marks:
            scene[y : y + len(mark), x : x + len(mark)] += mark
        shift = np.hstack([np.eye(2), self.random.uniform(-3, 3, (2, 1))])
        scene = cv2.warpAffine(scene, shift, scene.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        return (scene + self.random.normal(0, 2, scene.shape)).clip(0, 255).astype(np.uint8)


def mark(kind: str, length_px: int, angle: float, contrast: float) -> np.ndarray:
    """A scratch 2 pixels wide, or an oval spot."""
    side = length_px + 8
    fine, middle = np.zeros((_FINER * side,) * 2, np.uint8), (_FINER * side / 2,) * 2
    if kind == "scratch":
        corners = cv2.boxPoints((middle, (_FINER * length_px - 1, 2 * _FINER - 1), angle))
        cv2.fillPoly(fine, [corners.round().astype(np.int32)], 255)
    else:
        cv2.ellipse(fine, (middle, (_FINER * length_px - 1, 2.8 * length_px), angle), 255, -1)
    return cv2.resize(fine, (side, side), interpolation=cv2.INTER_AREA) * (contrast / 255)


def simulated(method: str) -> None:
    plate = Plate(640, 480)
    detector = Detector.train([plate.shot() for _ in range(20)], method)
    print(f"{detector.options.method}: kind, length, found, within 2 px or 5%, worst error in px")
    for kind in ("scratch", "spot"):
        for length_px in (5, 8, 12, 20, 32, 50, 100, 200):
            errors = []
            for index, angle in enumerate(range(0, 180, 15)):
                drawn = mark(kind, length_px, angle, (70, -70, 35, -35)[index % 4])
                found = detector.explain(plate.shot((220, 130, drawn)), _MEASURING).inspection
                if found.reason:
                    print(f"{kind} of {length_px} at {angle}°, rejected whole: {found.reason}")
                elif found.regions:
                    errors.append((found.regions[0].length_px or np.inf) - length_px)
            within = sum(abs(error) <= max(2, 0.05 * length_px) for error in errors)
            worst = max(errors, key=abs, default=np.nan)
            print(f"{kind:8}{length_px:4} {len(errors):3}/12 {within:3} {worst:+7.1f}")


def real(method: str, folders: list[Path]) -> None:
    print("set, defects found, median error of the length, of the unmeasured box, within 25%")
    for folder in folders:
        good = sorted((folder / "train/good").iterdir())[:30]
        detector = Detector.train([read_image(each) for each in good], method)
        errors = []
        for path in sorted(folder.glob("ground_truth/*/*"))[:40]:
            name = path.stem.removesuffix("_mask")
            image = read_image(next(folder.glob(f"test/{path.parent.name}/{name}.*")))
            truth = decode_mask(path.read_bytes(), name=path.name)
            frame = (0, 0, truth.shape[1], truth.shape[0])
            labels = cv2.connectedComponents(truth.view(np.uint8))[1]
            inspection = detector.explain(image, _MEASURING).inspection
            for region in () if inspection.reason else inspection.regions:
                touched = np.unique(labels[painted([region], frame).view(np.bool_) & truth])
                if touched.size:
                    own = np.isin(labels, touched)
                    length_px = measured(Region(*frame, 0, 1, outline=own)).length_px or 1
                    box_px = max((region.found or region).box[2:])
                    errors.append(np.divide([region.length_px or 0, box_px], length_px) - 1)
                    break
        if errors:
            ours, box = np.median(np.abs(errors), axis=0)
            within, bias = np.mean(np.abs(errors)[:, 0] <= 0.25), np.median(errors, axis=0)[0]
            print(
                f"{folder.name:14}{len(errors):3} {ours:.0%} ({bias:+.0%}) {box:.0%} {within:.0%}"
            )


def timed(method: str, width: int) -> None:
    height = width * 41 // 49
    plate = Plate(width, height)
    detector = Detector.train([plate.shot() for _ in range(10)], method)
    places = [(width * n // 7, height * n // 7) for n in range(1, 6)]
    image = plate.shot(*((x, y, mark("scratch", 30, x, 70)) for x, y in places))
    seal = {"name": "seal", "polygon": [[0, 0], [width // 9, 0], [0, height]], "limit": 0.8}
    cases = {"no specification": Criteria()}
    for name, count in (("one too many", 4), ("all allowed", 5)):
        rules = [{"zone": "rest", "max_length_mm": 2, "max_count": count}]
        fields = {"pixel_size_mm": 0.05, "zone": [seal], "allow": rules}
        cases[name] = Criteria(Specification.of(fields))
    times: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(25):
        for name, criteria in cases.items():
            start = time.process_time()
            detector.explain(image, criteria)
            times[name].append(time.process_time() - start)
    for name, criteria in cases.items():
        found, own = detector.explain(image, criteria).inspection, np.median(times[name])
        counts = f"{len(found.regions)} reject, {len(found.allowed)} allowed"
        ratio = own / np.median(times["no specification"])
        print(f"{detector.options.method}, {name}: {counts}, {1000 * own:.1f} ms, ×{ratio:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("what", choices=("simulated", "real", "time"))
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--method", default="sparse")
    parser.add_argument("--width", type=int, default=2448)
    given = parser.parse_args()
    cv2.setNumThreads(1)
    if given.what == "simulated":
        simulated(given.method)
    elif given.what == "real":
        real(given.method, given.folders)
    else:
        timed(given.method, given.width)
