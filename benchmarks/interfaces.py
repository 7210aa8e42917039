"""What each way in adds to the Python API, on simulated PNG files and the default settings.

    python benchmarks/interfaces.py inspect [50MP:colour:specks ...]    images of each kind
    python benchmarks/interfaces.py files [10 10000 ...]                more and more files
    python benchmarks/interfaces.py start                               one command, one image
    python benchmarks/interfaces.py dashboard [5MP:grey:specks ...]     a result's page
    python benchmarks/interfaces.py features [train tune ...] --size 5MP

An image is SIZE:PIXELS:PART, of 256|5MP|50MP, grey|colour|16-bit and clean|specks. Commands are
timed from start to exit; the server, and the Python API on as many threads as cores, are warm.
"""

import argparse
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

from sparsight.models import Detector, read_image

from harness.features import Features
from harness.feeding import BATCH, judged
from harness.processes import cpu_s
from harness.stations import SIZES, Station, station

LIBRARIES = "celery.worker, cv2, highspy, numba, pydantic_settings, sqlalchemy, typer"
FILES = {"256": 1000, "5MP": 100, "50MP": 8}
WAYS = ("Python API", "`inspect`", "`watch --once`", "HTTP")
ROWS = {
    "inspect": "256:grey:clean 256:grey:specks 5MP:grey:clean 5MP:grey:specks 5MP:colour:clean "
    "5MP:16-bit:clean 50MP:grey:clean 50MP:grey:specks",
    "files": "1 100 1000 10000",
    "start": "256:grey:clean 5MP:grey:clean",
    "dashboard": "256:grey:clean 5MP:grey:specks 5MP:16-bit:specks 50MP:grey:specks",
    "features": "train evaluate tune learn-types classify synthesize",
}


@dataclass(frozen=True)
class Case:
    name: str
    station: Station
    detector: Detector
    frames: list[bytes]


def cases(names: Sequence[str]) -> Iterator[Case]:
    """Neighbours that differ only in the part share a recipe."""
    for (size, pixels), same in groupby(names, lambda name: name.split(":")[:2]):
        with station() as here:
            detector, frames = here.teach(size, pixels)
            for name in same:
                yield Case(name, here, detector, frames[name.split(":")[2]])


def head(*cells: str) -> None:
    row(*cells)
    print("|---" * len(cells) + "|")


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def compared(reference_s: float, *others_s: float) -> list[str]:
    others = (f"{each:.2f} s, {each / reference_s:.1f}×" for each in others_s)
    return [f"{reference_s:.2f} s", *others]


@dataclass(frozen=True)
class Tables:
    clock: Callable[[], float]

    def seconds(self, work: Callable[[], object], *, best_of: int = 1) -> float:
        def once() -> float:
            began_s = self.clock()
            work()
            return self.clock() - began_s

        return min(once() for _ in range(best_of))

    def each_way(self, case: Case, count: int, *, batches: bool = False) -> list[str]:
        here, feeder = case.station, case.station.feeder(case.frames)

        def in_python(folder: Path) -> None:
            with ThreadPoolExecutor(here.site.settings.concurrency) as pool:
                list(pool.map(lambda f: case.detector.inspect(read_image(f)), folder.iterdir()))

        def on_files(work: Callable[[Path], object]) -> float:
            return self.seconds(partial(work, here.new_files(case.frames, count)))

        in_python(here.new_files(case.frames, 1))
        feeder.stream(1)
        return compared(
            on_files(in_python),
            on_files(partial(here.command, "inspect", "part")),
            on_files(partial(here.command, "watch", "--once", "part")),
            self.seconds(partial(feeder.stream, count)),
            *([self.seconds(partial(feeder.stream_batches, count))] if batches else []),
        )

    def inspect(self, names: Sequence[str]) -> None:
        head("Images", "Files", *WAYS)
        for case in cases(names):
            count = FILES[case.name.split(":")[0]]
            row(case.name.replace(":", ", "), f"{count:,}", *self.each_way(case, count))

    def files(self, counts: Sequence[str]) -> None:
        head("Files of 256×256", *WAYS, f"HTTP, {BATCH} a request")
        for case in cases(["256:grey:clean"]):
            for count in map(int, counts):
                row(f"{count:,}", *self.each_way(case, count, batches=True))

    def start(self, names: Sequence[str]) -> None:
        def against(what: str, libraries: str, ours: Callable[[], object]) -> None:
            imports = partial(subprocess.check_call, [sys.executable, "-c", f"import {libraries}"])
            times_s = (self.seconds(work, best_of=7) for work in (imports, ours))
            row(what, *compared(*times_s))

        head("Command", "Importing its libraries", "The command")
        for case in cases(names):
            command, file = case.station.command, case.station.new_files(case.frames, 1)
            if case.name == names[0]:
                against("`--help`", "typer", partial(command, "--help"))
            what = f"`inspect`, one of {case.name.replace(':', ', ')}"
            against(what, LIBRARIES, partial(command, "inspect", "part", file))

    def dashboard(self, names: Sequence[str]) -> None:
        views = ("thumbnail", "preview", "image", "heat", "reconstruction")
        head("Image", "Regions", "Upload to verdict", "Page", "Its crops", *map(str.title, views))
        for case in cases(names):
            self.look(case, views)  # the first of a server also loads its libraries
            regions, times_s = self.look(case, views)
            row(case.name.replace(":", ", "), str(regions), *(f"{t:.2f} s" for t in times_s))

    def look(self, case: Case, views: Sequence[str]) -> tuple[int, list[float]]:
        """The requests of a browser that uploads an image and opens its result."""
        client, answers = case.station.client, []

        def ask(method: str, path: str, **options: object) -> float:
            send = partial(client.request, method, path, **options)  # pyright: ignore[reportArgumentType]
            return self.seconds(lambda: answers.append(send().raise_for_status()))

        (file,) = case.station.new_files(case.frames, 1).iterdir()
        form = {"image": (file.name, file.read_bytes())}
        times_s = [ask("POST", "/api/v1/recipes/part/inspections?wait=300", files=form)]
        result = judged(answers[-1].json())
        times_s.append(ask("GET", f"/inspections/{result['id']}"))
        crops = re.findall(r'src="([^"]+/crop)"', answers[-1].text)
        times_s.append(sum(ask("GET", crop) for crop in crops))
        times_s += [ask("GET", f"/api/dashboard/inspections/{result['id']}/{v}") for v in views]
        return len(result["regions"]), times_s

    def features(self, names: Sequence[str], size: str, images: int) -> None:
        head("Feature", "Python API", "Command", "HTTP")
        with station() as here:
            features = Features(here, SIZES[size], images)
            for name in names:
                ways = features.ways(name)
                row(f"`{name}`", *compared(*(self.seconds(way()) for way in ways)))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", choices=ROWS)
    parser.add_argument("rows", nargs="*")
    parser.add_argument("--cpu", action="store_true", help="CPU time of all the processes")
    parser.add_argument("--size", choices=SIZES, default="256", help="for `features`")
    parser.add_argument("--images", type=int, default=20, help="to train on, for `features`")
    given = parser.parse_args()
    tables = Tables(cpu_s if given.cpu else time.perf_counter)
    options = (given.size, given.images) if given.table == "features" else ()
    getattr(tables, given.table)(given.rows or ROWS[given.table].split(), *options)


if __name__ == "__main__":
    main()
