"""`sparsight serve` and its workers under a supervisor, and the faults that befall them."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import psutil
import tifffile
from sparsight.models.store.access.tokens import Role, create_token
from sparsight.models.store.jobs.records import State, list_jobs

from .processes import Process, free_port, listens, private_mb, wait_until
from .servers import Postgres, Redis
from .site import Site, pool_children

MEMORY_LIMIT_MB = 400
_POISON_TILE_PX = 4096


class Plant:
    """Like systemd, it starts again whatever dies, and does nothing else to help.

    Each fault waits for a moment at which it destroys work, for as long as `flowing()`.
    """

    def __init__(
        self,
        site: Site,
        *,
        redis: Redis | None = None,
        postgres: Postgres | None = None,
        workers: int = 0,
        concurrency: int = 1,
        outage_s: float = 0.0,
    ) -> None:
        self.service = site.service()
        self.port = free_port()
        self.flowing: Callable[[], bool] = lambda: False
        self._site, self._redis, self._postgres, self.outage_s = site, redis, postgres, outage_s
        self._concurrency = concurrency
        self.server = self._serve()
        self._workers = [self._work() for _ in range(workers)]
        self.server.until(lambda: listens(self.port), "the server")
        self.problems: list[str] = []
        """What the faults that check their own outcome have found."""
        token = self.service.database.commit(create_token, "engineer", Role.ADMIN)
        self.client = site.closing(
            httpx.Client(
                base_url=f"http://127.0.0.1:{self.port}",
                headers={"Authorization": f"Bearer {token}"},
                timeout=150,
                trust_env=False,
            )
        )

    def inspect(self, recipe: str, image: bytes, **query: Any) -> dict[str, Any]:
        """Post an image, and by default wait for its verdict."""
        return self._post(f"{recipe}/inspections", content=image, params={"wait": 120, **query})

    def train(self, recipe: str, images: Sequence[bytes]) -> int:
        """Post a training, and return its job's id."""
        files = [("files", (f"{number}.png", image)) for number, image in enumerate(images)]
        return self._post(f"{recipe}/trainings", files=files, params={"method": "sparse"})["id"]

    def processes(self) -> list[psutil.Process]:
        """The server, the workers, and all their children."""
        started = (self.server, *self._workers)
        return [p for each in started for p in (psutil.Process(each.pid), *each.children())]

    def giving_way(self) -> list[psutil.Process]:
        """Those that run other jobs than inspections, at a lower priority."""
        found = []
        for each in self.processes():
            with suppress(psutil.NoSuchProcess):
                if each.nice() > psutil.Process().nice() and each.status() != psutil.STATUS_ZOMBIE:
                    found.append(each)
        return found

    def kill_pool_child(self) -> None:
        worker = self._workers[0]
        with self._caught_working(worker):
            for child in pool_children(worker):
                child.kill()

    def kill_worker(self) -> None:
        with self._caught_working(self._workers[0]):
            self._workers[0].kill()
        self._workers[0] = self._work()

    def kill_server(self) -> None:
        if self._workers:
            self.server.kill()
        else:
            with self._caught_working(self.server):
                self.server.kill()
        self.server = self._serve()

    def restart_redis(self) -> None:
        assert self._redis is not None
        with self._messages_waiting():
            self._redis.kill()
        time.sleep(self.outage_s)
        self._redis.start()

    def empty_redis(self) -> None:
        assert self._redis is not None
        with self._messages_waiting():
            self._redis.client.flushall()

    def freeze_redis(self) -> None:
        assert self._redis is not None
        self._redis.freeze()
        time.sleep(self.outage_s)
        self._redis.thaw()

    def restart_postgres(self) -> None:
        assert self._postgres is not None
        with self._caught_working(self._workers[0]):
            self._postgres.kill()
        time.sleep(self.outage_s)
        self._postgres.start()

    def kill_everything(self) -> None:
        """A power cut, but for the disk's cache."""
        assert self._redis is not None
        assert self._postgres is not None
        with self._caught_working(self._workers[0]):
            for each in (self._redis, self._postgres, self.server, *self._workers):
                each.kill()
        self._postgres.start()
        self._redis.start()
        self.server = self._serve()
        self._workers = [self._work() for _ in self._workers]

    @contextmanager
    def memory_limit(self) -> Iterator[None]:
        """Kill any process that runs jobs and outgrows the limit, as a container's would be."""
        over = threading.Event()

        def police() -> None:
            while not over.wait(0.01):
                for child in [c for p in self._workers or [self.server] for c in pool_children(p)]:
                    with suppress(psutil.NoSuchProcess):
                        if private_mb(child.pid) > MEMORY_LIMIT_MB:
                            child.kill()
                if not self._workers and private_mb(self.server.pid) > MEMORY_LIMIT_MB:
                    self.server.kill()
                    self.server = self._serve()

        thread = threading.Thread(target=police)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()

    def _post(self, path: str, **request: Any) -> dict[str, Any]:
        def answer() -> dict[str, Any] | None:
            with suppress(httpx.ConnectError):  # an earlier fault's server is still starting
                response = self.client.post(f"/api/v1/recipes/{path}", **request)
                return response.raise_for_status().json()

        return wait_until(answer, "the server")

    def _serve(self) -> Process:
        return self._site.start("serve", "--port", self.port)

    def _work(self) -> Process:
        return self._site.start("worker", "--concurrency", self._concurrency)

    @contextmanager
    def _caught_working(self, process: Process) -> Iterator[None]:
        """Hold it still at a moment when it has a job in hand."""

        def caught() -> bool:
            process.signal(signal.SIGSTOP)
            with self.service.database.read() as connection:
                running = list_jobs(connection, states=[State.RUNNING])
            if any(f"-{process.pid}-" in str(job.worker) for job in running) or not self.flowing():
                return True
            process.signal(signal.SIGCONT)
            return False

        wait_until(caught, "a job to be running")
        yield
        if process.alive:
            process.signal(signal.SIGCONT)

    @contextmanager
    def _messages_waiting(self) -> Iterator[None]:
        """Hold the workers still until Redis has a few messages to lose."""
        assert self._redis is not None
        client = self._redis.client
        for worker in self._workers:
            worker.signal(signal.SIGSTOP)
        wait_until(lambda: client.lindex("1-inspect", 4) or not self.flowing(), "a backlog")
        yield
        for worker in self._workers:
            worker.signal(signal.SIGCONT)


def start_plant(stack: ExitStack, folder: Path, mode: str, outage_s: float = 0.0) -> Plant:
    """A lone server if `mode` is "embedded"; otherwise Redis, PostgreSQL and two workers too."""
    if mode == "embedded":
        return Plant(stack.enter_context(Site(folder)), outage_s=outage_s)
    redis, postgres = stack.enter_context(Redis()), stack.enter_context(Postgres(durable=True))
    site = Site(folder, database_url=postgres.new_database(), broker_url=redis.url)
    stack.enter_context(site)
    return Plant(site, redis=redis, postgres=postgres, workers=2, outage_s=outage_s)


def write_poison(path: Path, shape: tuple[int, ...]) -> Path:
    """A valid black TIFF of `shape` and under 2 MB, whose one vast tile inflates to 400 MB."""
    tile = (_POISON_TILE_PX, _POISON_TILE_PX)
    image = np.zeros((*shape, 3), np.float64)
    tifffile.imwrite(
        path, image, photometric="rgb", tile=tile, compression="zlib", compressionargs={"level": 1}
    )
    return path
