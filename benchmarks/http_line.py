"""From HTTP to the stored verdict, against bare decoding and inspecting on the same cores.

    python benchmarks/http_line.py            SQLite and the embedded worker
    python benchmarks/http_line.py --fleet    PostgreSQL, Redis and `sparsight worker`

The images are simulated 5-megapixel PNGs, each with bytes of its own, so that every one is
written to disk. Bare and served runs alternate. The client shares the cores with the server.
"""

import argparse
import json
import os
import statistics
import struct
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from typing import Any

import psutil
from sparsight.models.detection.detector import Detector
from sparsight.models.imaging.decoding import decode_image
from sparsight.models.imaging.simulator import write_dataset
from sparsight.models.store.recipes import get_version

from harness.processes import free_port, listens
from harness.servers import Postgres, Redis
from harness.site import Site

_CLIENTS = 4
_END_CHUNK_BYTES = 12


class Line:
    """Sends frames as a camera's program would, with the standard library alone."""

    def __init__(self, port: int, token: str, frames: list[bytes]) -> None:
        self._port, self._token, self._frames = port, token, frames
        self._serials = count()

    def connect(self) -> closing[HTTPConnection]:
        return closing(HTTPConnection("127.0.0.1", self._port))

    def send(self, connection: HTTPConnection, query: str = "") -> Any:
        serial = next(self._serials)
        frame = memoryview(self._frames[serial % len(self._frames)])
        text = b"tEXtserial\0%d" % serial
        chunk = struct.pack(">I", len(text) - 4) + text + struct.pack(">I", zlib.crc32(text))
        pieces = [frame[:-_END_CHUNK_BYTES], chunk + frame[-_END_CHUNK_BYTES:]]
        path = f"/recipes/part/inspections?line=1&lot=A&part_id={serial}&{query}"
        return self._ask(connection, "POST", path, pieces)

    def stream(self, images: int) -> None:
        """Submit them all without waiting, and return once each has its verdict."""

        def feed(_: int) -> None:
            with self.connect() as connection:
                for id in [self.send(connection)["id"] for _ in range(images // _CLIENTS)][::-1]:
                    judged(self._ask(connection, "GET", f"/inspections/{id}?wait=300", []))

        with ThreadPoolExecutor(_CLIENTS) as pool:
            list(pool.map(feed, range(_CLIENTS)))

    def _ask(self, connection: HTTPConnection, method: str, path: str, pieces: list[Any]) -> Any:
        size = str(sum(map(len, pieces)))
        headers = {"Authorization": f"Bearer {self._token}", "Content-Length": size}
        connection.request(method, f"/api/v1{path}", pieces, headers)
        return json.load(connection.getresponse())


def judged(answer: dict[str, Any]) -> None:
    if answer.get("verdict") not in ("pass", "reject"):
        raise RuntimeError(f"no verdict: {answer}")


def cpu_s() -> float:
    """Of this process and all that it has started, servers included."""
    own = psutil.Process()
    return sum(sum(each.cpu_times()[:4]) for each in (own, *own.children(recursive=True)))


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


def measure(line: Line, detector: Detector, frames: list[bytes], images: int, cores: int) -> None:
    def bare(index: int) -> None:
        detector.inspect(decode_image(frames[index % len(frames)], name="frame"))

    def all_bare() -> None:
        with ThreadPoolExecutor(cores) as pool:
            list(pool.map(bare, range(images)))

    bare(0)
    line.stream(2 * _CLIENTS)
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
            images = max(1, arguments.images // _CLIENTS) * _CLIENTS
            measure(Line(port, token, frames), detector, frames, images, cores)


if __name__ == "__main__":
    main()
