"""A specification in plain sentences, for people."""

from .records import REST, Rule, Specification, Zone


def sentences(specification: Specification) -> list[str]:
    pixel_mm = specification.pixel_size_mm
    return [
        *([f"One pixel is {pixel_mm:g} mm."] if pixel_mm else []),
        *map(_zone, specification.zone),
        *map(_rule, specification.allow),
        "Every other defect rejects." if specification.allow else "Every defect rejects.",
    ]


def _zone(zone: Zone) -> str:
    subject = "What lies in no zone" if zone.name == REST else f"The zone “{zone.name}”"
    if zone.ignore:
        return f"{subject} is ignored."
    return f"{subject} has {'' if zone.limit == 1 else f'{zone.limit:g} times '}the recipe's limit."


def _rule(rule: Rule) -> str:
    count = "any number of" if rule.max_count is None else f"at most {rule.max_count}"
    words = f"Allow {count} defect{'' if rule.max_count == 1 else 's'}"
    if rule.type is not None:
        words += f" of the type “{rule.type}”"
    if rule.zone is not None:
        words += " outside all zones" if rule.zone == REST else f" in the zone “{rule.zone}”"
    sizes = (
        (rule.max_length_mm, "mm long"),
        (rule.max_length_px, "pixels long"),
        (rule.max_area_mm2, "mm² in area"),
        (rule.max_area_px, "pixels in area"),
    )
    if given := [f"{size:g} {unit}" for size, unit in sizes if size is not None]:
        words += f", up to {' and '.join(given)}"
    return f"{words}, as grade {rule.grade}." if rule.grade else f"{words}."
