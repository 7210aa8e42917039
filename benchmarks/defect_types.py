"""How well defects are typed, and what typing costs.

    python benchmarks/defect_types.py CROPS              # CROPS/{train,test}/TYPE/*
    python benchmarks/defect_types.py CROPS --simulate   # first fill CROPS from the simulator

With `--simulate` the crops are the regions that a detector finds on simulated 5-megapixel parts,
and typing five of them is timed against that detector's inspection.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from sparsight.models.defects.classifier import TypeClassifier
from sparsight.models.defects.crops import label_regions
from sparsight.models.defects.records import UNKNOWN, Example, Scores
from sparsight.models.detection.detector import Detector
from sparsight.models.imaging.decoding import decode_image, encode_image, read_image
from sparsight.models.imaging.files import find_images
from sparsight.models.imaging.simulator import DEFECT_TYPES, SimulatedPart
from threadpoolctl import threadpool_limits

_GOOD_PARTS = 30
_PARTS_PER_TYPE = {"train": 150, "test": 100}


def read_crops(folder: Path) -> list[Example]:
    return [
        Example(read_image(path), path.parent.name, path.name) for path in find_images([folder])
    ]


def cpu_ms(work: Callable[[], object], repeats: int) -> float:
    """The median CPU time of `work`, after one call to warm up."""
    work()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1000 * float(np.median(times))


def simulate(folder: Path) -> tuple[Detector, SimulatedPart]:
    part = SimulatedPart()
    detector = Detector.train([part.render(index).image for index in range(_GOOD_PARTS)], "sparse")
    index = _GOOD_PARTS
    for split, count in _PARTS_PER_TYPE.items():
        for defect in DEFECT_TYPES * count:
            shot = part.render(index := index + 1, defect)
            regions = detector.inspect(shot.image).regions
            for number, each in enumerate(label_regions(shot.image, regions, {defect: shot.mask})):
                # The few false alarms are left out: the figures are for the three types.
                if each.type == defect:
                    path = folder / split / defect / f"{index}_{number}.png"
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(encode_image(each.image))
    return detector, part


def report_overhead(classifier: TypeClassifier, detector: Detector, part: SimulatedPart) -> None:
    shots = [part.render(9000 + index, DEFECT_TYPES[index % 3], strength=0.7) for index in range(5)]
    found = [detector.inspect(shot.image) for shot in shots]
    five = replace(found[0], regions=tuple(each.regions[0] for each in found))
    image = shots[0].image
    inspect_ms = cpu_ms(lambda: detector.inspect(image), 20)
    both_ms = []
    for _ in range(20):
        # As in service, typing follows an inspection that has emptied the caches.
        detector.inspect(image)
        start = time.process_time()
        classifier.type_regions(image, five)
        both_ms.append(1000 * (time.process_time() - start))
    typing_ms = float(np.median(both_ms))
    file = encode_image(image)
    whole_ms = inspect_ms + cpu_ms(lambda: decode_image(file, name="frame"), 10)
    print(
        f"typing five regions: {typing_ms:.1f} ms, {typing_ms / inspect_ms:.1%} of the detector's "
        f"{inspect_ms:.0f} ms, {typing_ms / whole_ms:.1%} of the {whole_ms:.0f} ms from a PNG file"
    )


def report_scores(title: str, scores: Scores) -> None:
    print(f"{title}: {scores.accuracy:.2%} of {scores.crops}; columns as rows, then {UNKNOWN}")
    for name, row in zip(scores.types, scores.confusion, strict=True):
        print(f"  {name:20}" + "".join(f"{count:6}" for count in row))


def report_unknown(train: list[Example], types: tuple[str, ...]) -> None:
    for name in types if len(types) > 2 else ():
        without = TypeClassifier.learn([each for each in train if each.type != name])
        answers = [without.classify(each.image).type for each in train if each.type == name]
        print(f"{name} never learned: {answers.count(UNKNOWN) / len(answers):.0%} {UNKNOWN}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("crops", type=Path)
    parser.add_argument("--simulate", action="store_true")
    parser.add_argument("--unknown", action="store_true", help="also leave each type out in turn")
    arguments = parser.parse_args()
    if arguments.simulate and arguments.crops.exists():
        parser.error(f"--simulate fills a new folder, but {arguments.crops} exists")
    cv2.setNumThreads(1)
    threadpool_limits(1)
    simulated = simulate(arguments.crops) if arguments.simulate else None
    train, test = read_crops(arguments.crops / "train"), read_crops(arguments.crops / "test")
    start = time.process_time()
    classifier = TypeClassifier.learn(train)
    print(f"learning: {time.process_time() - start:.1f} s")
    report_scores("out of bag", classifier.scores)
    report_scores("test", classifier.evaluate(test))
    each_ms = cpu_ms(lambda: [classifier.classify(each.image) for each in test], 3) / len(test)
    frame = np.random.default_rng(0).integers(65536, size=(2050, 2448, 3), dtype=np.uint16)
    frame_ms = cpu_ms(lambda: classifier.classify(frame), 20)
    print(f"a test crop: {each_ms:.2f} ms; a whole 5-megapixel colour frame: {frame_ms:.2f} ms")
    if simulated:
        report_overhead(classifier, *simulated)
    if arguments.unknown:
        report_unknown(train, classifier.types)


if __name__ == "__main__":
    main()
