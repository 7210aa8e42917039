"""One stream of images through one contender. It answers `speed`, a line of JSON at a time."""

import json
import sys
import time
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from sparsight.models import read_image

from .contenders import CONTENDERS, Contender, judge_of
from .trial import model_folder, peak_memory_mb

_GOOD, _DEFECTIVE, _FEWEST = 7, 1, 3


class Stream:
    """Each public method is a command."""

    def __init__(self, contender: Contender, cache: Path, precision: str) -> None:
        self._contender, self._cache, self._precision = contender, cache, precision
        self._jobs: dict[str, tuple[Callable[[Any], object], list[Any]]] = {}

    def load(self, dataset: str, threads: int) -> dict[str, float]:
        self._jobs = {}
        contender, tests = self._contender, sorted(Path(dataset).glob("test/*/*"))
        files = [file for file in tests if file.parent.name != "good"][:_DEFECTIVE]
        files += [file for file in tests if file.parent.name == "good"][:_GOOD]
        images = [read_image(file) for file in files]
        folder = model_folder(self._cache, contender.name, Path(dataset))
        judge = judge_of(contender, folder, precision=self._precision, threads=threads)
        self._jobs = {
            "decoded": (judge.score, images),
            "file": (lambda file: judge.score(read_image(file)), files),
            "shrunk": (judge.score, [cv2.resize(each, contender.shape[::-1]) for each in images]),
        }
        # Sparsight reads each atom from the disk on first use.
        for image in images[:1] if contender.is_anomalib else images:
            judge.score(image)
        if contender.name != "sparse":
            return {}
        from .ours import OurJudge

        assert isinstance(judge, OurJudge)
        reads = [[image, *judge.active_atoms(image)] for image in images]
        self._jobs["reading"] = (lambda arrays: [array.max() for array in arrays], reads)
        return {
            "atoms": float(np.mean([len(arrays) - 1 for arrays in reads])),
            "read_mb": float(np.mean([sum(a.nbytes for a in arrays) for arrays in reads])) / 1e6,
        }

    def run(self, job: str, seconds: float) -> dict[str, float]:
        work, items = self._jobs[job]
        times, cpu_start, start = [], time.process_time(), time.perf_counter()
        for item in cycle(items):
            before = time.perf_counter()
            if before - start > seconds and len(times) >= _FEWEST:
                break
            work(item)
            times.append(time.perf_counter() - before)
        return {
            "per_s": len(times) / sum(times),
            "median_ms": 1000 * float(np.median(times)),
            "cpu_ms": 1000 * (time.process_time() - cpu_start) / len(times),
            "memory_mb": peak_memory_mb(),
        }


def main() -> None:
    stream = Stream(CONTENDERS[sys.argv[2]], Path(sys.argv[1]), sys.argv[3])
    for line in sys.stdin:
        command, *arguments = json.loads(line)
        print(json.dumps(getattr(stream, command)(*arguments)), flush=True)


if __name__ == "__main__":
    main()
