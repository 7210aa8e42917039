"""What one image costs each part of a fleet, and what that makes of 100 and 1,000 a second.

It starts PostgreSQL (with fsync), Redis, `serve`, one worker and a webhook receiver on loopback.
Full-size images give the costs that grow with the picture. Many small ones give those of the
database and the broker, which do not, and are too slight to measure on a few.
"""

import argparse
import json
import math
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import psutil
import psycopg
from sparsight.models.imaging.files import find_images
from sparsight.models.imaging.simulator import write_dataset

from harness.neighbours import Receiver
from harness.processes import Process, free_port, listens, wait_until
from harness.servers import Postgres, Redis
from harness.site import Site, pool_children

BUSY = 0.7
"""The share of each core that a plan uses, so that a backlog can be caught up."""


def cpu_s(process: Process) -> float:
    """With its children, living or ended."""
    family = [psutil.Process(process.pid), *process.children()]
    return sum(sum(each.cpu_times()[:4]) for each in family)


class Fleet:
    def __init__(self, running: ExitStack, folder: Path) -> None:
        postgres = running.enter_context(Postgres(durable=True))
        redis = running.enter_context(Redis())
        self.receiver = running.enter_context(Receiver())
        url, port = postgres.new_database(), free_port()
        outputs = {"webhook_url": self.receiver.url, "webhook_secret": "0" * 32}
        self.site = running.enter_context(Site(folder, database_url=url, broker_url=redis.url))
        self.worker = self.site.worker(1)
        self.site.values |= outputs
        api = self.site.start("serve", "--port", port)
        api.until(lambda: listens(port), "the API")
        token = self.site.run("token", "create", "camera", "--role", "line").stdout.strip()
        self.client = running.enter_context(
            httpx.Client(
                base_url=f"http://127.0.0.1:{port}/api/v1",
                headers={"Authorization": f"Bearer {token}"},
                timeout=120,
            )
        )
        self.sql = running.enter_context(psycopg.connect(url, autocommit=True))
        self.parts = {
            "api": api,
            "worker": self.worker,
            "postgresql": postgres.process,
            "redis": redis.process,
        }
        self.sent = 0

    def ask(self, query: str) -> float:
        (value,) = self.sql.execute(query.encode()).fetchall()[0]
        return float(value)

    def readings(self) -> dict[str, float]:
        kept = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
        return {f"{name}_cpu_ms": 1000 * cpu_s(part) for name, part in self.parts.items()} | {
            "wal_bytes": self.ask("SELECT pg_current_wal_lsn() - '0/0'"),
            "table_bytes": self.ask(f"{kept} WHERE relname NOT IN ('outbox', 'tallies')"),
            "write_commits": self.ask("SELECT pg_snapshot_xmax(pg_current_snapshot())::text"),
        }

    def send(self, recipe: str, images: list[bytes], count: int) -> None:
        def post(number: int) -> None:
            # Bytes after the picture's end make each file a new one to store.
            body = images[number % len(images)] + str(number).encode()
            fields = {"part_id": f"P{number:011}", "lot": "L2701", "line": "A"}
            url = f"/recipes/{recipe}/inspections"
            self.client.post(url, content=body, params=fields).raise_for_status()

        first, self.sent = self.sent, self.sent + count
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(post, range(first, self.sent)))
        wait_until(lambda: len(self.receiver.posts) >= self.sent, "results", timeout_s=900)

    def costs(self, recipe: str, dataset: Path, count: int) -> dict[str, float]:
        """Per image, for a line on which about one part in twenty is defective."""
        trained = self.site.run("train", recipe, dataset / "train/good", "--json")
        if trained.returncode:
            raise SystemExit(trained.stderr)
        tests = find_images([dataset / "test"])
        good = [path for path in tests if path.parent.name == "good"]
        paths = [good[n % len(good)] for n in range(19)] + [p for p in tests if p not in good][:1]
        images = [path.read_bytes() for path in paths]
        # A fresh worker, so that its memory is that of inspecting and not of training.
        self.worker.stop()
        with_outputs, self.site.values = self.site.values, self.site.values | {"webhook_url": None}
        self.worker = self.parts["worker"] = self.site.worker(1)
        self.site.values = with_outputs
        self.send(recipe, images, 3)
        before, began_s = self.readings(), time.monotonic()
        self.send(recipe, images, count)
        spent_s, after = time.monotonic() - began_s, self.readings()
        if any(post.json["verdict"] == "error" for post in self.receiver.posts):
            raise SystemExit("an image could not be inspected")
        return {name: (after[name] - before[name]) / count for name in before} | {
            "image_mb": sum(map(len, images)) / len(images) / 1e6,
            "per_s": count / spent_s,
            "method": json.loads(trained.stdout)["method"],
        }

    def webhook_cpu_ms(self, count: int = 1000) -> float:
        """What the one process that delivers spends on a message, when it has a backlog."""
        before_s, self.sent = cpu_s(self.parts["api"]), self.sent + count
        self.sql.execute(
            "INSERT INTO outbox (output, event, recipe, verdict, body, failures, queued_s, due_s) "
            "SELECT 'webhook', n, 'small', 'pass', %s, 0, 0, 0 FROM generate_series(1, %s) n",
            (self.receiver.posts[0].body.decode(), count),
        )
        wait_until(lambda: len(self.receiver.posts) >= self.sent, "messages")
        return 1000 * (cpu_s(self.parts["api"]) - before_s) / count

    def footprint(self) -> dict[str, float]:
        child = min(pool_children(self.worker), key=lambda each: each.create_time())  # it inspects
        models = (self.site.settings.home / "files/models").glob("*/*")
        status = Path(f"/proc/{child.pid}/status").read_text()
        peak_kb = int(status.partition("VmHWM:")[2].split()[0])
        return {
            "pool_process_peak_mb": peak_kb / 1e3,
            "worker_parent_mb": psutil.Process(self.worker.pid).memory_info().rss / 1e6,
            "api_mb": psutil.Process(self.parts["api"].pid).memory_info().rss / 1e6,
            "recipe_mb": max(path.stat().st_size for path in models) / 1e6,
            "connections": self.ask(
                "SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database()"
            ),
        }


def plan(large: dict[str, float], small: dict[str, float], per_s: int) -> dict[str, float]:
    def cores(cpu_ms: float) -> float:
        return per_s * cpu_ms / 1000 / BUSY

    day = per_s * 86_400
    return {
        "worker_cores": math.ceil(cores(large["worker_cpu_ms"])),
        "api_processes": math.ceil(cores(large["api_cpu_ms"])),
        "postgresql_cores": cores(small["postgresql_cpu_ms"]),
        "redis_cores": cores(small["redis_cpu_ms"]),
        "webhook_cores": cores(small["webhook_cpu_ms"]),
        "commits_per_s": per_s * small["write_commits"],
        "wal_mb_per_s": per_s * small["wal_bytes"] / 1e6,
        "database_gb_per_day": day * small["table_bytes"] / 1e9,
        "storage_gbit_per_s": per_s * large["image_mb"] * 8 / 1000,
        "images_tb_per_day": day * large["image_mb"] / 1e6,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="?", type=Path, help="MVTec layout; default: simulated")
    parser.add_argument("--images", type=int, default=40, help="full-size images to send")
    parser.add_argument("--rows", type=int, default=600, help="small images to send")
    arguments = parser.parse_args()
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        if arguments.dataset is None:
            write_dataset(folder / "large", train=20, good=4, per_type=1, strength=1.0)
        write_dataset(folder / "small", shape=(96, 128), train=20, per_type=1, strength=1.0)
        fleet = Fleet(running, folder / "site")
        small = fleet.costs("small", folder / "small", arguments.rows)
        small["webhook_cpu_ms"] = fleet.webhook_cpu_ms()
        large = fleet.costs("large", arguments.dataset or folder / "large", arguments.images)
        report = {"full_size": large, "small": small, "footprint": fleet.footprint()}
    report |= {f"{per_s}_per_s": plan(large, small, per_s) for per_s in (100, 1000)}
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
