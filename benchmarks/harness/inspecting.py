"""Inspect files through a service, as any way in would."""

from collections.abc import Iterable
from pathlib import Path

from sparsight.models.store.inspections.recording import Origin
from sparsight.models.store.inspections.results import Filter, Result, stream_results
from sparsight.workers.examination import inspecting_version
from sparsight.workers.ingest.file_stream import inspect_files
from sparsight.workers.service import Service


def inspect(
    service: Service, paths: Iterable[Path], *, recipe: str = "part", overlays: bool = False
) -> list[Result]:
    version = inspecting_version(service, recipe)
    origin = Origin(part_id="P-1")
    return list(inspect_files(service, version, list(paths), origin=origin, overlays=overlays))


def all_results(service: Service) -> list[Result]:
    """Oldest first."""
    return sorted(stream_results(service.database, Filter()), key=lambda result: result.id)
