"""Time and memory as images and training sets grow. Each case runs in a process of its own.

    python benchmarks/sizes.py [HEIGHTxWIDTH,IMAGES[,colour|16-bit|specks] ...]

The images are simulated, and made when they are read, like files; that time is not counted.
"""

import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import cv2
import numpy as np
from sparsight.models import Detector
from sparsight.models.imaging.decoding import LazyImages
from sparsight.models.imaging.simulator import SimulatedPart
from threadpoolctl import threadpool_limits

CASES = (
    *("256x256,10", "256x256,1000", "1024x1280,40", "1024x1280,40,colour", "1024x1280,40,16-bit"),
    *("2050x2448,20", "2050x2448,20,specks", "2050x2448,20,colour", "2050x2448,500"),
    *("2003x8001,10", "6144x8192,10"),
)
_RENDERED_SIDE_PX = 1100


def measure(case: str) -> str:
    size, count, *kind = case.split(",")
    height, width = map(int, size.split("x"))
    factor = -(-max(height, width) // _RENDERED_SIDE_PX)
    part = SimulatedPart((height // factor, width // factor))
    making_s = 0.0

    def make(index: int) -> np.ndarray:
        nonlocal making_s
        start = time.process_time()
        image = cv2.resize(part.render(index).image, (width, height))
        if "colour" in kind:
            image = cv2.merge([image, cv2.convertScaleAbs(image, alpha=0.8), image // 2])
        if "16-bit" in kind:
            image = image.astype(np.uint16) * np.uint16(16)
        making_s += time.process_time() - start
        return image

    cv2.setNumThreads(1)
    threadpool_limits(1)
    small = SimulatedPart((64, 64))
    warm_up = [small.render(n).image.astype(make(0).dtype) for n in range(6)]
    Detector.train(warm_up, "sparse").inspect(warm_up[0][::-1])
    making_s, start = 0.0, time.process_time()
    detector = Detector.train(LazyImages(make, int(count)), "sparse")
    training_s = time.process_time() - start - making_s
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    times, regions = [], 0
    for index in range(7):
        image = make(5000 + index)
        if "specks" in kind:
            places = np.random.default_rng(index).integers(8, min(height, width) - 8, (3000, 2))
            for y, x in places:
                image[y : y + 4, x : x + 4] = 255
        start = time.process_time()
        regions = len(detector.inspect(image).regions)
        times.append(1000 * (time.process_time() - start))
    cells = (f"{width}×{height} {' '.join(kind) or 'grey'}", count, f"{training_s:.1f}")
    return f"| {' | '.join(cells)} | {peak_mb:,.0f} | {statistics.median(times):.0f} | {regions} |"


def main() -> None:
    print("| Images | Count | Training, CPU s | Peak MB | Inspection, CPU ms | Regions |")
    print("|---|---|---|---|---|---|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for row in pool.map(measure, sys.argv[1:] or CASES):
            print(row, flush=True)


if __name__ == "__main__":
    main()
