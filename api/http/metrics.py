"""Prometheus metrics. All but the HTTP timings come from SQL, so they cover the whole fleet."""

from collections.abc import Iterator, Mapping
from datetime import timedelta

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import Connection

from ...models.store import outbox
from ...models.store.inspections.frozen_cameras import frozen_cameras
from ...models.store.inspections.results import Filter
from ...models.store.jobs import presence
from ...models.store.masters.overview import overviews
from ...models.store.statistics import quality, recent
from ...models.store.tables.base import utc_now
from ...workers.ingest.disk import disk_state
from ...workers.queue.kinds import Queue
from ...workers.service import Service

_BUCKETS_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self._requests = Histogram(
            "sparsight_http_request_duration_seconds",
            "This server's requests.",
            ("method", "route", "status"),
            buckets=_BUCKETS_S,
            registry=self.registry,
        )

    def observe(self, method: str, route: str, status: int, duration_s: float) -> None:
        self._requests.labels(method, route, status).observe(duration_s)

    def collect(self) -> Iterator[Metric]:
        disk = disk_state(self._service.settings)
        yield _gauge("disk_free_bytes", "Room on this server's fullest disk.", disk.free_bytes)
        yield _gauge("disk_warning", "1 if that disk is full or soon will be.", bool(disk.warning))
        with self._service.database.read() as connection:
            found = [*_results(connection), *_work(connection)]
        yield from found


def _results(connection: Connection) -> Iterator[Metric]:
    recipes = quality.by_recipe(connection, Filter())
    judged = CounterMetricFamily(
        "sparsight_inspections", "Passes and rejects.", labels=("recipe", "verdict")
    )
    for name, counts in recipes.items():
        judged.add_metric((name, "pass"), counts.passed)
        judged.add_metric((name, "reject"), counts.rejected)
    yield judged
    # A retry takes an error back, and a counter may never fall.
    errors = {name: counts.errors for name, counts in recipes.items()}
    yield _gauges("inspection_errors", "Images that could not be inspected.", "recipe", errors)
    frozen = frozen_cameras(connection, since=utc_now() - timedelta(days=1))
    yield _gauge("frozen_cameras", "Cameras whose last frame repeated another part's.", len(frozen))
    states = [each.state for overview in overviews(connection) for each in overview.standings]
    checks = {state: states.count(state) for state in ("due", "failed")}
    yield _gauges("master_checks", "Lines whose master check is due or failed.", "state", checks)
    pace = recent.pace(connection, Filter())
    yield _gauge("inspections_per_second", "Verdicts in the last minute.", pace.per_second)
    latencies_s = {"0.5": pace.median_latency_s, "0.95": pace.p95_latency_s}
    text = "From acceptance to the verdict, in the last minute."
    yield _gauges("inspection_latency_seconds", text, "quantile", latencies_s)


def _work(connection: Connection) -> Iterator[Metric]:
    found = recent.backlogs(connection)
    queues = {queue.name.lower(): found.get(queue, recent.Backlog()) for queue in Queue}
    jobs = {name: backlog.jobs for name, backlog in queues.items()}
    yield _gauges("backlog_jobs", "Jobs that are queued or running.", "queue", jobs)
    ages_s = {name: backlog.oldest_s for name, backlog in queues.items()}
    yield _gauges("oldest_job_age_seconds", "The oldest of those jobs.", "queue", ages_s)
    workers = presence.live_workers(connection)
    yield _gauge("live_workers", "Workers whose lease holds.", len(workers))
    yield _gauge("worker_slots", "Jobs that they can run at once.", sum(w.slots for w in workers))
    waiting = {state.name: state.waiting for state in outbox.output_states(connection)}
    yield _gauges("outbox_messages", "Results that wait to be delivered.", "output", waiting)


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"sparsight_{name}", text, float(value))


def _gauges(name: str, text: str, label: str, values: Mapping[str, float | None]) -> Metric:
    family = GaugeMetricFamily(f"sparsight_{name}", text, labels=(label,))
    for each, value in values.items():
        if value is not None:
            family.add_metric((each,), value)
    return family
