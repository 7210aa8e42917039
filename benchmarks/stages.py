"""The detector's speed against plain ways of doing the same, in CPU time on one core.

    python benchmarks/stages.py

The images are simulated, 2050×2448 grey, and 69 of them are atoms. Each figure is a median.
"""

import runpy
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from sparsight.models import Detector
from sparsight.models.detection.scorers.pixel.sparse_code import SparseCoder, downsample
from sparsight.models.imaging.simulator import DEFECT_TYPES, SimulatedPart
from threadpoolctl import threadpool_limits

ORACLE = runpy.run_path(str(Path(__file__).parents[1] / "tests/models/detection/oracle.py"))


def cpu_ms(work: Callable[[Any], object], inputs: Sequence[Any], *, warm: bool = True) -> float:
    if warm:
        for each in inputs:
            work(each)
    times = []
    for each in inputs:
        start = time.process_time()
        work(each)
        times.append(1000 * (time.process_time() - start))
    return statistics.median(times)


def report(what: str, ours_ms: float, against: str, theirs_ms: float) -> None:
    ratio = theirs_ms / ours_ms
    print(f"| {what} | {ours_ms:,.2f} | {against} | {theirs_ms:,.1f} | {ratio:.1f}× |", flush=True)


def equation_1(atoms: list[np.ndarray], images: list[np.ndarray], grid: int) -> None:
    coder = SparseCoder(np.array([downsample(atom, grid) for atom in atoms]))
    xs = [downsample(image, grid) for image in images]
    report(
        f"Equation (1), {grid}×{grid}, λ = 0.1",
        cpu_ms(lambda x: coder.solve(x, 0.1), xs),
        "`linprog` on the primal",
        cpu_ms(lambda x: ORACLE["equation_1"](coder.dictionary.T, x, 0.1), xs),
    )


def paper(atoms: list[np.ndarray], images: list[np.ndarray]) -> None:
    detector, plain = Detector.train(atoms, "paper", keep=True), ORACLE["Paper"](atoms, 5)

    def transcribed(image: np.ndarray) -> object:
        return ORACLE["equation_4"](plain.equation_2(image, 0.1), 1000, False, 0, 1000, 0)

    report(
        "`paper`: verdict, regions and raw mask",
        cpu_ms(lambda image: detector.explain(image).mask, images[:3]),
        "the plain transcription",
        cpu_ms(transcribed, images[:1], warm=False),
    )


def sparse(atoms: list[np.ndarray], good: list[np.ndarray], bad: list[np.ndarray]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Detector.train(atoms, "sparse").save(Path(folder, "part.tar"))
        detector = Detector.load(Path(folder, "part.tar"))
        for name, images in (("good", good), ("defective", bad)):
            files = [cv2.imencode(".png", image)[1] for image in images]
            report(
                f"`sparse`: a {name} part's verdict",
                cpu_ms(detector.inspect, images),
                "decoding its PNG",
                cpu_ms(lambda file: cv2.imdecode(file, cv2.IMREAD_UNCHANGED), files),
            )


def main() -> None:
    cv2.setNumThreads(1)
    part = SimulatedPart()
    atoms = [part.render(index).image for index in range(69)]
    good = [part.render(100 + index).image for index in range(12)]
    bad = [part.render(200 + n, DEFECT_TYPES[n % 3], strength=0.6).image for n in range(12)]
    print("| Work | CPU ms | Against | CPU ms | Ratio |\n|---|---|---|---|---|")
    with threadpool_limits(1):
        for grid in (5, 25):
            equation_1(atoms, good, grid)
        sparse(atoms, good, bad)
        paper(atoms, bad)


if __name__ == "__main__":
    main()
