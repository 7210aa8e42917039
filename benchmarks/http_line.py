"""From HTTP to the stored verdict, against bare decoding and inspecting on the same cores.

    python benchmarks/http_line.py            SQLite and the embedded worker
    python benchmarks/http_line.py --fleet    PostgreSQL, Redis and `sparsight worker`

The images are simulated 5-megapixel PNGs, each with bytes of its own, so that every one is
written to disk. Bare and served runs alternate. The client shares the cores with the server.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from sparsight.models.detection.detector import Detector
from sparsight.models.imaging.decoding import decode_image
from sparsight.models.imaging.simulator import write_dataset
from sparsight.models.store.recipes import get_version

from harness.feeding import CLIENTS, Feeder, judged
from harness.processes import cpu_s, free_port, listens
from harness.servers import Postgres, Redis
from harness.site import Site


def timed(work: Callable[[], object]) -> tuple[float, float]:
    began_cpu_s, began_s = cpu_s(), time.perf_counter()
    work()
    return time.perf_counter() - began_s, cpu_s() - began_cpu_s


@contextmanager
def installation(folder: Path, *, fleet: bool) -> Iterator[Site]:
    with ExitStack() as stack:
        urls = {}
        if fleet:
            urls["database_url"] = stack.enter_context(Postgres(durable=True)).new_database()
            urls["broker_url"] = stack.enter_context(Redis()).url
        site = stack.enter_context(Site(folder, **urls))
        if fleet:
            site.worker(site.settings.concurrency)
        yield site


def measure(line: Feeder, detector: Detector, frames: list[bytes], images: int, cores: int) -> None:
    def bare(index: int) -> None:
        detector.inspect(decode_image(frames[index % len(frames)], name="frame"))

    def all_bare() -> None:
        with ThreadPoolExecutor(cores) as pool:
            list(pool.map(bare, range(images)))

    bare(0)
    line.stream(2 * CLIENTS)
    rounds = [(timed(all_bare), timed(lambda: line.stream(images))) for _ in range(3)]
    (bare_s, bare_cpu_s), (served_s, served_cpu_s) = (
        map(statistics.median, zip(*side, strict=True)) for side in zip(*rounds, strict=True)
    )
    print(
        f"throughput: bare {images / bare_s:.1f}/s, served {images / served_s:.1f}/s "
        f"({bare_s / served_s:.0%})\nCPU an image: bare {1000 * bare_cpu_s / images:.0f} ms, "
        f"served {1000 * served_cpu_s / images:.0f} ms ({bare_cpu_s / served_cpu_s:.0%})"
    )
    with line.connect() as connection:
        pairs = [
            (
                timed(lambda i=i: bare(i))[0],
                timed(lambda: judged(line.send(connection, "wait=60")))[0],
            )
            for i in range(21)
        ]
    bare_s, served_s = map(statistics.median, zip(*pairs, strict=True))
    print(
        f"a lone ?wait: bare {1000 * bare_s:.0f} ms, served {1000 * served_s:.0f} ms "
        f"(×{served_s / bare_s:.2f})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="?", type=Path, help="PNGs in train/good and test/*")
    parser.add_argument("--fleet", action="store_true")
    parser.add_argument("--images", type=int, default=60, help="in each of three rounds")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if (dataset := arguments.dataset) is None:
            write_dataset(dataset := Path(scratch) / "images", train=20, good=12, per_type=1)
        frames = [path.read_bytes() for path in sorted(dataset.glob("test/*/*.png"))]
        with installation(Path(scratch) / "site", fleet=arguments.fleet) as site:
            site.run(
                "train", "part", dataset / "train/good", "--method", "sparse"
            ).check_returncode()
            token = site.run("token", "create", "camera", "--role", "line").stdout.strip()
            server = site.start("serve", "--port", port := free_port())
            server.until(lambda: listens(port), "the server")
            service = site.service()
            with service.database.read() as connection:
                detector = service.loader.detector(get_version(connection, "part"))
            cores, size_mb = site.settings.concurrency, statistics.mean(map(len, frames)) / 1e6
            print(f"{size_mb:.1f} MB an image, {cores} cores, load {os.getloadavg()[0]:.1f}")
            measure(Feeder(port, token, frames), detector, frames, arguments.images, cores)


if __name__ == "__main__":
    main()
