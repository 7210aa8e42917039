"""Drift of each camera on each line: mixed with the others, one that drifts would go unseen."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection

from ...models.monitoring.drift import WINDOW, Trend, find_drift
from ...models.store.inspections.results import Filter
from ...models.store.recipes import Version, version_by_id
from ...models.store.statistics.sources import Source, find_sources, source_readings


@dataclass(frozen=True)
class Drift:
    source: Source
    version: Version
    trends: list[Trend]

    @property
    def drifting(self) -> list[Trend]:
        return [trend for trend in self.trends if trend.drifting]


def source_drifts(connection: Connection, wanted: Filter, *, parts: int = WINDOW) -> list[Drift]:
    """Of each source that ran in the filter's time, from its latest `parts` under one version."""
    found = []
    for source in find_sources(connection, wanted, each_recipe=True):
        version = version_by_id(connection, source.version_id)
        contents = version.contents
        if contents.report is None:
            continue
        # A slow line needs parts from before the period, too.
        own = replace(wanted, recipe=version.recipe, version=version.number, since=None, until=None)
        readings = source_readings(connection, source, own, limit=parts)
        side_px = min(contents.width or 0, contents.height or 0)
        scale = contents.limit_scale
        if readings:
            trends = find_drift(contents.report, readings, limit_scale=scale, side_px=side_px)
            found.append(Drift(source, version, trends))
    return found
