"""What the dashboard costs: its pages as the table grows, and open screens to a busy line.

    python benchmarks/dashboard.py pages                 10,000 against 1,000,000 simulated results
    python benchmarks/dashboard.py pages --postgresql
    python benchmarks/dashboard.py screens               five line pages on 5-megapixel images

`pages` asks the two servers in turn, and the best of 15 counts. `screens` alternates rounds with
and without viewers, who make the requests of a browser but leave its drawing to other machines.
"""

import argparse
import re
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import psutil
import sqlalchemy as sa
from sparsight.api.app import create_app
from sparsight.api.dashboard.line import SharedViews
from sparsight.models.imaging.simulator import SimulatedPart
from sparsight.models.store.access.tokens import Role, create_token
from sparsight.models.store.inspections.reviews import Decision, add_review
from sparsight.models.store.tables.recipes import versions
from sparsight.workers.jobs.training import store_detector
from sparsight.workers.service import Service
from starlette.testclient import TestClient

from harness.feeding import Feeder
from harness.line import add_recipe, train_on, write_frames
from harness.processes import free_port, listens
from harness.servers import Postgres
from harness.site import Site
from harness.stations import sign_in
from queries import fill

_REPEATS = 15
_REVIEWS = 100
_PAGES = [
    "/",
    "/?recipe=bracket&line=line+2",
    "/results",
    "/results?view=table&recipe=bracket&verdict=reject&type=type+3",
    "/results?part_id=P1000",
    "/results?search=p9999",
    "/inspections/{newest}",
    "/quality",
    "/quality?recipe=bracket&span=month",
    "/review",
    "/recipes",
    *(f"/recipes/{tab}?recipe=bracket" for tab in ("overview", "limit", "improve", "versions")),
    "/boundary",
    "/jobs",
    "/jobs?state=done",
]
_JOBS = """
INSERT INTO jobs (id, kind, queue, state, owner, round, progress, progress_after_round, attempt,
    losses, published_s, created_at, finished_at, payload)
SELECT id, CASE WHEN id <= 20 THEN 'train' ELSE 'inspect' END, '1-inspect', 'done', 'fleet', 0, 1,
    1, 1, 0, 0, created_at, finished_at, '{}' FROM inspections
"""


def admin_token(service: Service) -> str:
    with service.database.write() as connection:
        return create_token(connection, "benchmark", Role.ADMIN)


def stock(service: Service, rows: int) -> None:
    """`fill`, with what the pages read besides: jobs, a training report and some reviews."""
    fill(service.database, rows)
    learned = store_detector(service, train_on(SimulatedPart((96, 128)), 12))
    with service.database.write() as connection:
        connection.execute(versions.update(), learned | {"width": 2448, "height": 2050})
        connection.execute(sa.text(_JOBS))
        keep = sa.text("UPDATE inspections SET image_key = 'image ' || id WHERE id > :oldest")
        connection.execute(keep, {"oldest": rows - 10_000})
        rejects = sa.text("SELECT id FROM inspections WHERE verdict = 'reject' AND id > :oldest")
        for id in sorted(connection.scalars(rejects, {"oldest": rows - 10_000}))[-_REVIEWS:]:
            add_review(connection, id, Decision.FALSE_ALARM, reviewer="benchmark")
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("ANALYZE")


def pages(folder: Path, sizes: list[int], *, postgresql: bool) -> None:
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres()) if postgresql else None
        sides = []
        for rows in sizes:
            url = postgres and postgres.new_database()
            service = stack.enter_context(Site(folder / str(rows), database_url=url)).service()
            stock(service, rows)
            client = stack.enter_context(TestClient(app := create_app(service)))
            sign_in(client, admin_token(service))  # pyright: ignore[reportArgumentType]
            sides.append((rows, app, client))
        print(f"{'':<64}{sizes[0]:>11,}{sizes[1]:>11,}")
        for path in _PAGES:
            times_ms: list[list[float]] = [[], []]
            for _ in range(_REPEATS):
                for (rows, app, client), found in zip(sides, times_ms, strict=True):
                    app.state.line_views = SharedViews()  # so that the line's queries are timed
                    began_s = time.perf_counter()
                    client.get(path.format(newest=rows)).raise_for_status()
                    found.append(1000 * (time.perf_counter() - began_s))
            small, large = map(min, times_ms)
            print(f"{path:<64}{small:>8.1f} ms{large:>8.1f} ms  ×{large / small:.2f}")


@contextmanager
def watching(clients: list[httpx.Client]) -> Iterator[None]:
    """Each client follows the line page as its script does."""
    stopping = threading.Event()

    def watch(place: int) -> None:
        client, shown = clients[place], None
        pause_s = 0.2 * place
        while not stopping.wait(pause_s):
            page = client.get("/").text
            [picture] = re.findall(r'src="([^"]+/preview)"', page)
            if picture != shown:
                client.get(shown := picture).raise_for_status()
            pause_s = int(re.findall(r'data-refresh-ms="(\d+)"', page)[0]) / 1000

    with ThreadPoolExecutor(max(len(clients), 1)) as pool:
        watchers = [pool.submit(watch, place) for place in range(len(clients))]
        try:
            yield
        finally:
            stopping.set()
    for watcher in watchers:
        watcher.result()


def screens(folder: Path, *, images: int, rounds: int) -> None:
    part, port = SimulatedPart(), free_port()
    frames = [path.read_bytes() for path in write_frames(part, folder / "frames", 8)]
    with Site(folder) as site, ExitStack() as stack:
        add_recipe(service := site.service(), train_on(part, 12))
        token = admin_token(service)
        server = site.start("serve", "--port", port)
        server.until(lambda: listens(port), "the server to listen")
        line, process = Feeder(port, token, frames), psutil.Process(server.pid)
        url = f"http://127.0.0.1:{port}"
        viewers = [httpx.Client(base_url=url, trust_env=False, timeout=60) for _ in range(5)]
        for viewer in viewers:
            sign_in(stack.enter_context(viewer), token)
        line.stream(8)
        with watching(viewers):
            line.stream(16)

        def timed(clients: list[httpx.Client]) -> tuple[float, float]:
            began_s, began_cpu_s = time.perf_counter(), sum(process.cpu_times()[:2])
            with watching(clients):
                line.stream(images)
                return time.perf_counter() - began_s, sum(process.cpu_times()[:2]) - began_cpu_s

        results = [(timed([]), timed(viewers)) for _ in range(rounds)]
    (alone_s, alone_cpu_s), (watched_s, watched_cpu_s) = (
        map(statistics.median, zip(*side, strict=True)) for side in zip(*results, strict=True)
    )
    print(
        f"images a second: {images / alone_s:.1f} alone, {images / watched_s:.1f} with five "
        f"screens ({alone_s / watched_s - 1:+.1%})\nthe server's CPU an image: "
        f"{1000 * alone_cpu_s / images:.1f} ms, {1000 * watched_cpu_s / images:.1f} ms "
        f"({watched_cpu_s / alone_cpu_s - 1:+.1%})\nthe screens take "
        f"{1000 * (watched_cpu_s - alone_cpu_s) / watched_s:.0f} ms of CPU a second"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["pages", "screens"])
    parser.add_argument("--rows", type=int, nargs=2, default=[10_000, 1_000_000])
    parser.add_argument("--postgresql", action="store_true")
    parser.add_argument("--images", type=int, default=120, help="in each round of `screens`")
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if given.what == "pages":
            pages(Path(folder), given.rows, postgresql=given.postgresql)
        else:
            screens(Path(folder), images=given.images, rounds=given.rounds)


if __name__ == "__main__":
    main()
