"""What each way in adds to the detector: whole commands, timed from start to exit.

    python benchmarks/commands.py

The images are simulated PNG files. The settings are the defaults: SQLite and the embedded worker.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sparsight.models import Detector, read_image
from sparsight.models.imaging.files import find_images
from sparsight.models.imaging.simulator import write_dataset

from harness.site import Site

LIBRARIES = "celery.apps.worker, cv2, fsspec, highspy, numba, pydantic_settings, sqlalchemy, typer"
CASES = (((256, 256), 2000), ((2050, 2448), 200))
_DISTINCT = 20


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure(folder: Path, shape: tuple[int, int], count: int) -> None:
    write_dataset(folder, shape=shape, train=_DISTINCT, good=_DISTINCT, per_type=0)
    good, tests = find_images([folder / "train"]), find_images([folder / "test"])
    (many := folder / "many").mkdir()
    for number in range(count):
        # Bytes after the picture's end make each file new to the storage.
        data = tests[number % _DISTINCT].read_bytes() + str(number).encode()
        (many / f"{number}.png").write_bytes(data)
    files, size = find_images([many]), f"{shape[1]}×{shape[0]}"

    def row(what: str, ours_s: float, against: str, theirs_s: float) -> None:
        cells = (what, f"{ours_s:.2f} s", against, f"{theirs_s:.2f} s", f"{ours_s / theirs_s:.1f}×")
        print(f"| {' | '.join(cells)} |", flush=True)

    def python(code: str) -> float:
        return seconds(lambda: subprocess.run([sys.executable, "-c", code], check=True), 3)

    def train() -> Detector:
        return Detector.train([read_image(path) for path in good])

    detector = train()
    with Site(folder / "site") as site, ThreadPoolExecutor(site.settings.concurrency) as pool:

        def command(*arguments: object, repeats: int = 1) -> float:
            def run() -> None:
                done = site.run(*arguments)
                if done.returncode > 1:
                    raise RuntimeError(done.stderr)

            return seconds(run, repeats)

        if shape == CASES[0][0]:
            row("`--help`", command("--help", repeats=3), "importing typer", python("import typer"))
        row(f"`train`, 20 of {size}", command("train", "p", *good), "Python API", seconds(train))
        one_s = command("inspect", "p", tests[0], repeats=3)
        row(f"`inspect`, one of {size}", one_s, "its imports", python(f"import {LIBRARIES}"))
        bare_s = seconds(lambda: list(pool.map(lambda f: detector.inspect(read_image(f)), files)))
        row(f"`inspect`, {count:,} of {size}", command("inspect", "p", many), "Python API", bare_s)
        watch_s = command("watch", "p", many, "--once")
        row(f"`watch --once`, {count:,} of {size}", watch_s, "Python API", bare_s)


def main() -> None:
    print("| Command | Time | Against | Time | Ratio |\n|---|---|---|---|---|")
    for shape, count in CASES:
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), shape, count)


if __name__ == "__main__":
    main()
