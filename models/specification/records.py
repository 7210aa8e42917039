"""Zones, rules and the specification that holds them. It imports no numerical library."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from ..errors import UsageError

REST = "rest"
"""Whatever lies in no zone."""
MAX_ZONES = 31
MAX_RULES = 100
MASK_PREFIX = "data:image/png;base64,"

Place = tuple[str | int, ...]
"""Where a value stands, such as `("allow", 0, "max_count")`."""

_Name = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]*$"
    ),
]
_Size = Annotated[float, Field(strict=True, gt=0, le=1e12)]
_Coordinate = Annotated[float, Field(strict=True, ge=-1e5, le=1e5)]
_Polygon = Annotated[tuple[tuple[_Coordinate, _Coordinate], ...], Field(max_length=2000)]


class SpecificationError(UsageError):
    """A mistake at one place of a specification."""

    def __init__(self, place: Place, problem: str) -> None:
        steps = [f"{s + 1}" if isinstance(s, int) else s for s in place[:3]]
        where = f"{steps[0]} {steps[1]}, {steps[2]}" if len(steps) == 3 else " ".join(steps)
        super().__init__(f"{where}: {problem}" if where else problem)
        self.place = place


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Zone(_Record):
    """An area of the part, in the pixels of a frame that has the part in its usual pose."""

    name: _Name
    polygon: _Polygon | None = None
    mask: str | None = Field(
        default=None, description="A PNG file as a `data:` address.", repr=False
    )
    limit: float = Field(
        default=1.0, strict=True, ge=0.1, le=100, description="A factor on the recipe's limit."
    )
    ignore: bool = Field(default=False, strict=True)


class Rule(_Record):
    """Allows the defects of which all that it gives is true."""

    zone: _Name | None = None
    type: _Name | None = None
    max_length_mm: _Size | None = None
    max_length_px: _Size | None = None
    max_area_mm2: _Size | None = None
    max_area_px: _Size | None = None
    max_count: int | None = Field(default=None, strict=True, ge=1, le=10**6)
    grade: _Name | None = None


class Specification(_Record):
    """Whatever no rule allows rejects. The fields' names are those of the file."""

    pixel_size_mm: _Size | None = None
    zone: tuple[Zone, ...] = Field(default=(), max_length=MAX_ZONES)
    allow: tuple[Rule, ...] = Field(default=(), max_length=MAX_RULES + 2)

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> "Specification":
        """Raises SpecificationError for the first mistake."""
        try:
            specification = cls.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            raise SpecificationError(first["loc"], _problem(first)) from None
        specification._require_sense()
        return specification

    @classmethod
    def from_json(cls, stored: Mapping[str, Any] | None) -> "Specification":
        """What `to_json` gave. Quick enough to call for each image."""
        return _parsed(json.dumps(stored or {}))

    def to_json(self) -> dict[str, Any] | None:
        """None if it says nothing."""
        return self.model_dump(mode="json", exclude_defaults=True) or None

    @property
    def drawn_zones(self) -> tuple[Zone, ...]:
        return tuple(zone for zone in self.zone if zone.name != REST)

    def allowing(self, rule: Rule) -> "Specification":
        return self.model_copy(update={"allow": (*self.allow, rule)})

    def with_shorthands(self, options: Mapping[str, Any]) -> "Specification":
        """With the pixel size and the smallest defect that a recipe was trained with."""
        pixel_mm = self.pixel_size_mm or options.get("pixel_size_mm")
        least_px, rules = options.get("min_defect_px"), self.allow
        if options.get("min_defect_mm") and pixel_mm:
            least_px = options["min_defect_mm"] / pixel_mm
        if least_px:  # a defect of exactly that length rejects
            rules = (*rules, Rule(max_length_px=least_px * (1 - 1e-7)))
        return self.model_copy(update={"pixel_size_mm": pixel_mm, "allow": rules})

    def _require_sense(self) -> None:
        names = [zone.name for zone in self.zone]
        for index, zone in enumerate(self.zone):
            if zone.name in names[:index]:
                raise SpecificationError(("zone", index, "name"), "another zone has this name")
            if mistake := _zone_mistake(zone):
                raise SpecificationError(("zone", index, mistake[0]), mistake[1])
        if len(self.allow) > MAX_RULES:
            raise SpecificationError(("allow", MAX_RULES), f"write at most {MAX_RULES} rules")
        for index, rule in enumerate(self.allow):
            if rule.zone not in (None, REST, *names):
                known = ", ".join(map(repr, dict.fromkeys((*names, REST))))
                problem = f"there is no zone {rule.zone!r}; the zones are {known}"
                raise SpecificationError(("allow", index, "zone"), problem)


@lru_cache(maxsize=128)
def _parsed(text: str) -> Specification:
    return Specification.of(json.loads(text))


def _zone_mistake(zone: Zone) -> tuple[str, str] | None:
    shapes = [key for key in ("polygon", "mask") if getattr(zone, key) is not None]
    if zone.name == REST and shapes:
        return shapes[0], f"{REST!r} is whatever lies in no zone: give this zone another name"
    if zone.name != REST and len(shapes) != 1:
        return "mask" if shapes else "polygon", "give either a polygon or a mask"
    if zone.polygon is not None and len(zone.polygon) < 3:
        return "polygon", "a polygon needs at least three corners"
    if zone.mask is not None and not zone.mask.startswith(MASK_PREFIX):
        return "mask", f"send the mask itself, as a PNG file in base64 after {MASK_PREFIX!r}"
    if zone.ignore and zone.limit != 1:
        return "limit", "an ignored zone has no limit"
    return None


def _problem(error: Mapping[str, Any]) -> str:
    place, kind = error["loc"], error["type"]
    if kind == "extra_forbidden":
        record = {"zone": Zone, "allow": Rule}[place[0]] if place[1:] else Specification
        return f"there is no such key; the keys here are {', '.join(record.model_fields)}"
    if "polygon" in place and kind != "too_long":
        return "write the corners in pixels, as [[x, y], [x, y], [x, y]]"
    if kind in ("tuple_type", "model_type") and place:
        return f"start each one with the line [[{place[0]}]]"
    if kind == "string_pattern_mismatch":
        return "a name cannot hold a line break or another control character"
    if kind == "missing":
        return "this key is missing"
    return error["msg"].replace("Input", "the value").replace("Tuple", "the list")
