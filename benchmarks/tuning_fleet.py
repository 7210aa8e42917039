"""Tuning on Redis, PostgreSQL and worker processes, with simulated images. Use a quiet machine.

    python benchmarks/tuning_fleet.py scaling FOLDER   # two worker processes against one
    python benchmarks/tuning_fleet.py busy FOLDER      # 32 workers whose evaluations only wait
    python benchmarks/tuning_fleet.py wait FOLDER      # 5-megapixel inspections during a search

The images are written under FOLDER once.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from sparsight.models.imaging.simulator import write_dataset
from sparsight.models.store.inspections.recording import NewInspection
from sparsight.models.store.jobs import presence
from sparsight.models.store.jobs.records import Job, get_job, list_children
from sparsight.models.tuning.options import TuningOptions
from sparsight.workers.examination import inspecting_version
from sparsight.workers.ingest.accepting import submit_inspections, wait_for_results
from sparsight.workers.ingest.datasets import StoredDataset, store_dataset
from sparsight.workers.jobs.tuning.run import submit_tuning
from sparsight.workers.queue.control import cancel_job
from sparsight.workers.queue.waiting import result_of, wait_for_job
from sparsight.workers.service import Service

from harness.processes import Process
from harness.servers import Postgres, Redis
from harness.site import Site
from tuning import RECIPE, simulate, train

# It loads every kernel and the recipe. With another split it leaves the timed run no tables.
_WARM_UP = TuningOptions(steps=2, max_rounds=1, held_back=0.8, activate=False)


@contextmanager
def _fleet() -> Iterator[Site]:
    with tempfile.TemporaryDirectory() as home, Redis() as redis, Postgres() as postgres:
        urls = {"database_url": postgres.new_database(), "broker_url": redis.url}
        with Site(Path(home), **urls) as site:
            yield site


def _run(service: Service, dataset: StoredDataset, options: TuningOptions) -> Job:
    job = wait_for_job(service, submit_tuning(service, RECIPE, dataset, options))
    result_of(job)
    return job


def _span_s(jobs: list[Job]) -> float:
    ended = max(job.finished_at for job in jobs if job.finished_at)
    return (ended - min(job.created_at for job in jobs)).total_seconds()


def scaling(folder: Path) -> dict[str, float]:
    simulate(folder / "scaling", (768, 1024), 12)
    figures = {}
    for processes in (1, 2):
        with _fleet() as site:
            site.worker(processes)
            service = site.service()
            train(service, folder / "scaling", "paper")
            dataset = store_dataset(service, folder / "scaling")
            _run(service, dataset, _WARM_UP)
            job = _run(service, dataset, TuningOptions())
            with service.database.read() as connection:
                scores = [
                    each for each in list_children(connection, job.id) if each.kind == "score"
                ]
        figures |= {f"search_s_{processes}": _span_s(scores), f"run_s_{processes}": _span_s([job])}
    ratios = {name: figures[f"{name}_s_1"] / figures[f"{name}_s_2"] for name in ("search", "run")}
    return figures | {f"{name}_ratio": ratio for name, ratio in ratios.items()}


def busy(folder: Path, workers: int = 32, evaluation_s: float = 0.5) -> dict[str, float]:
    """The share of the search's span, gaps between rounds included, that workers spend waiting."""
    simulate(folder / "busy", (48, 64), 12)
    with _fleet() as site:
        service, log = site.service(), site.folder / "waits"
        command = [sys.executable, Path(__file__).with_name("tuning_waiter.py")]
        arguments = [workers, evaluation_s, log]
        worker = Process([*command, *arguments], site.folder / "log", env=site.environment)
        try:

            def listed() -> bool:
                with service.database.read() as connection:
                    return bool(presence.live_workers(connection))

            worker.until(listed, "the workers")
            train(service, folder / "busy", "paper")
            dataset = store_dataset(service, folder / "busy")
            _run(service, dataset, _WARM_UP)
            log.unlink()
            _run(service, dataset, TuningOptions(most_regions=100))
        finally:
            worker.kill()
        began_s = np.loadtxt(log)
    span_s = float(np.ptp(began_s)) + evaluation_s
    share = len(began_s) * evaluation_s / (workers * span_s)
    return {"evaluations": len(began_s), "search_s": span_s, "busy_share": share}


def wait(folder: Path, inspections: int = 40, every_s: float = 0.6) -> dict[str, float]:
    """From an inspection's acceptance to its start, while a search fills both worker processes."""
    if not (folder / "wait").exists():
        write_dataset(folder / "wait", train=6, good=2, per_type=2)
    with _fleet() as site:
        site.worker(2)
        service = site.service()
        train(service, folder / "wait", "paper")
        once = store_dataset(service, folder / "wait")
        version = inspecting_version(service, RECIPE)
        frame = NewInspection(name="frame", key=once.samples[0].file.key)
        # Repeating the images keeps the search going for as long as the stream lasts.
        run_id = submit_tuning(service, RECIPE, StoredDataset(once.samples * 10))
        wait_for_results(service, submit_inspections(service, version, [frame] * 4))
        gaps, ids = random.Random(0), []
        for _ in range(inspections):
            time.sleep(gaps.uniform(0, 2 * every_s))
            ids += submit_inspections(service, version, [frame])
        wait_for_results(service, ids)
        with service.database.read() as connection:
            jobs = [get_job(connection, job_id) for job_id in ids]
            if get_job(connection, run_id).memo["step"] != "search":
                raise RuntimeError("the search ended before the inspections did")
        cancel_job(service, run_id)
    waits = [(job.started_at - job.created_at).total_seconds() for job in jobs if job.started_at]
    return {f"wait_s_p{rank}": float(np.percentile(waits, rank)) for rank in (50, 95, 100)}


def main() -> None:
    measures = {each.__name__: each for each in (scaling, busy, wait)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    print(json.dumps(measures[arguments.measure](arguments.folder), indent=1))


if __name__ == "__main__":
    main()
