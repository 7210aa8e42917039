"""Give a recipe a specification, as a new version. Nothing is trained."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...models.defects.records import FALSE_ALARM, UNKNOWN, find_type
from ...models.errors import UsageError
from ...models.specification.records import Rule, Specification, SpecificationError, Zone
from ...models.specification.toml_file import mask_address
from ...models.store.learning.defect_types import find_type_set
from ...models.store.recipes import Contents, Version
from ..activation import add_changed
from ..service import Service

OUTSIDE_REGION = "outside the region of interest"


def set_specification(
    service: Service,
    parent: Version,
    specification: Specification,
    *,
    activate: bool = True,
    allow_escapes: bool = False,
    expected: int | None = None,
) -> Version:
    """It replaces the parent's as a whole. If they are alike, that version serves."""
    contents = specified(service, parent, specification)
    return add_changed(
        service,
        parent,
        contents,
        subject="this specification",
        note="specification set" if contents.specification else "specification removed",
        use=activate,
        allow_escapes=allow_escapes,
        expected=expected,
    )


def specified(service: Service, version: Version, specification: Specification) -> Contents:
    """The version's contents with this specification. SpecificationError if it does not fit."""
    service.loader.detector(version).require_zones(specification)
    pixel_mm = specification.with_shorthands(version.contents.options or {}).pixel_size_mm
    type_set = service.database.query(find_type_set, version)
    rules = []
    for index, rule in enumerate(specification.allow):
        for key in ("max_length_mm", "max_area_mm2"):
            if getattr(rule, key) and not pixel_mm:
                problem = "millimetres need the size of a pixel: give pixel_size_mm"
                raise SpecificationError(("allow", index, key), problem)
        try:
            name = rule.type and _learned(rule.type, type_set.types if type_set else ())
        except UsageError as error:
            raise SpecificationError(("allow", index, "type"), str(error)) from None
        rules.append(rule.model_copy(update={"type": name}))
    spelled = specification.model_copy(update={"allow": tuple(rules)})
    return replace(version.contents, specification=spelled.to_json())


def in_force(service: Service, version: Version) -> Specification:
    """The version's specification, with all that its other settings say in short."""
    contents = version.contents
    whole = Specification.from_json(contents.specification).with_shorthands(contents.options or {})
    if contents.pass_false_alarms:
        whole = whole.allowing(Rule(type=FALSE_ALARM))
    if contents.roi_key is None or version.removed_at is not None:
        return whole
    mask = mask_address(service.storage.get(contents.roi_key), "the region", inverted=True)
    outside = Zone(name=OUTSIDE_REGION, mask=mask, ignore=True)
    return whole.model_copy(update={"zone": (*whole.zone, outside)})


def drawing_of(zone: Zone, lines: Sequence[Any]) -> dict[str, Any]:
    """A zone as the pages draw it. Each line is an array of (x, y)."""
    return {"name": zone.name, "ignore": zone.ignore, "lines": [e.round(1).tolist() for e in lines]}


def _learned(name: str, types: Sequence[str]) -> str:
    if name.casefold() == UNKNOWN:
        raise UsageError(f"a defect of the type {UNKNOWN!r} cannot be allowed by its type")
    if not types:
        raise UsageError(
            "this version has no defect types: teach them with `sparsight learn-types`"
        )
    return find_type(name, types)
