"""The verdict on one image: its tiles' regions together, named and judged by the rules."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..specification.records import REST, Rule, Specification
from ..specification.ruling import Ruling, apply_rules
from .judgement import Judgement
from .model import Model
from .records import Inspection, Region, Verdict
from .regions.measuring import measured
from .regions.merging import gathered, grown
from .regions.outlining import MAX_MEASURED, MAX_REGIONS
from .scorers.protocol import NO_IMAGE

_FURTHER_LOOKS = 2
_HIGHEST_PASS = 0.99
_BOX = ("x", "y", "width", "height", "area_px", "outline")


@dataclass(frozen=True)
class Criteria:
    """What an image is judged by, beside the model."""

    specification: Specification = Specification()  # noqa: RUF009
    name_type: Callable[[Region], Region] | None = None
    """Gives a region its type and confidence."""
    harmless_type: str | None = None
    """A type that is no defect. It is allowed anywhere, and stays among the `regions`."""


class Decision:
    """
    Args:
        tiles: conformed pixels, each with its start along the strip. Most images are one tile.
        without: a training image to leave out of the model.
    """

    def __init__(
        self,
        model: Model,
        tiles: Sequence[tuple[int, np.ndarray]],
        criteria: Criteria = Criteria(),
        without: int = NO_IMAGE,
    ) -> None:
        self._criteria, self._axis = criteria, model.preprocessor.format.strip_axis
        self._written = self._rules = criteria.specification.with_shorthands(vars(model.options))
        if criteria.harmless_type is not None:
            self._rules = self._written.allowing(Rule(type=criteria.harmless_type))
        self.starts = [start for start, _ in tiles]
        self.tiles = [Judgement(model, pixels, self._written, without) for _, pixels in tiles]
        self.inspection = self._decide()

    def _decide(self) -> Inspection:
        found = [tile.inspection for tile in self.tiles]
        worst = max(found, key=lambda each: (each.reason is not None, each.score))
        if len(found) > 1:
            worst = replace(worst, brightness=float(np.mean([each.brightness for each in found])))
        if worst.reason is not None:
            return self._rejected_whole(worst, max(each.score for each in found))
        regions = self._together([each.regions for each in found])
        if not regions:
            return worst
        # A full list may have lost some, and what was not seen cannot be allowed.
        most = MAX_MEASURED if self._written.allow else MAX_REGIONS
        if sum(len(each.regions) for each in found) >= most or not all(
            tile.is_complete for tile in self.tiles
        ):
            regions = self._named(regions[:MAX_REGIONS])
            refused = {n: (each.zones or (REST,))[0] for n, each in enumerate(regions)}
            return self._ruled(worst, regions, Ruling(refused))
        regions, tiles = self._named(regions), self.tiles
        ruling = apply_rules(self._rules, regions)
        for look in range(_FURTHER_LOOKS if self._written.allow else 0):
            if ruling.refused:
                break
            # An outline follows a defect's strongest part, so a deep pit would otherwise shrink
            # the long scratch or wide stain that it lies in to a size that passes.
            tiles = [tile and tile.behind(last=look == _FURTHER_LOOKS - 1) for tile in tiles]
            more = [tile.inspection if tile else None for tile in tiles]
            for each in more:
                if each is not None and each.reason is not None:
                    return self._rejected_whole(each, each.score)
            if not (new := self._together([each.regions if each else () for each in more])):
                break
            regions = self._named(_worst_first(grown(regions, new)))
            ruling = apply_rules(self._rules, regions)
        return self._ruled(worst, regions, ruling)

    def _together(self, by_tile: Sequence[Sequence[Region]]) -> list[Region]:
        """In the whole image's pixels, worst first."""
        if len(by_tile) == 1:
            return list(by_tile[0])
        regions = [
            region.moved(*((start, 0) if self._axis else (0, start)))
            for start, own in zip(self.starts, by_tile, strict=True)
            for region in own
        ]
        most = MAX_MEASURED if self._written.allow else MAX_REGIONS
        return _worst_first(gathered(_worst_first(regions)[:most]))

    def _named(self, regions: Sequence[Region]) -> list[Region]:
        """With the types and sizes that new and joined regions lack."""
        name, sized = self._criteria.name_type, self.tiles[0].measures
        regions = [measured(r) if sized and r.length_px is None else r for r in regions]
        return [name(each) if name and each.type is None else each for each in regions]

    def _ruled(self, worst: Inspection, regions: Sequence[Region], ruling: Ruling) -> Inspection:
        pixel_mm, harmless = self._written.pixel_size_mm, self._criteria.harmless_type
        listed, allowed = [], []
        for index, region in enumerate(regions):
            zone = ruling.refused.get(index) or (region.zones or (REST,))[0]
            region = region.described(zone if self._written.zone else None, pixel_mm)
            if region.found and not (self._written.zone or self._written.allow):
                # A pixel size alone adds the sizes, and moves no box.
                region = replace(region, **{name: getattr(region.found, name) for name in _BOX})
            stays = index in ruling.refused or (harmless and region.type == harmless)
            (listed if stays else allowed).append(region)
        return replace(
            worst,
            verdict=Verdict.REJECT if ruling.refused else Verdict.PASS,
            score=listed[0].score if listed else min(ruling.used, _HIGHEST_PASS),
            regions=tuple(listed[:MAX_REGIONS]),
            allowed=tuple(allowed),
            grade=ruling.grade,
        )

    def _rejected_whole(self, worst: Inspection, score: float) -> Inspection:
        shape = list(self.tiles[0].image.image_shape)
        shape[self._axis or 0] += self.starts[-1]
        whole = Region(0, 0, shape[1], shape[0], shape[0] * shape[1], score)
        return replace(worst, score=score, regions=(whole,))


def _worst_first(regions: Sequence[Region]) -> list[Region]:
    return sorted(regions, key=lambda region: -region.score)
