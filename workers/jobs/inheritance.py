"""What a training takes over from the version that it starts from, and what it changed.

Whatever else that version's `Contents` hold is carried over as it is.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from ...models.detection.methods import DEFAULT_METHOD, METHODS
from ...models.detection.options import Options
from ...models.specification.records import Specification
from ...models.store.errors import DamagedFileError, NotFoundError
from ...models.store.recipes import Contents, Version, current_version, find_recipe, list_versions
from ..service import Service

if TYPE_CHECKING:
    from ...models.detection.network import Network

_SMALLEST_DEFECT = ("min_defect_px", "min_defect_mm")
_FOR_ANY_METHOD = (
    *_SMALLEST_DEFECT,
    *("false_reject_rate", "pixel_size_mm", "keep", "max_atoms", "time_budget_ms"),
)
_WORDS = {
    "false_reject_rate": "false-reject rate",
    "min_defect_px": "smallest defect in pixels",
    "min_defect_mm": "smallest defect in mm",
    "pixel_size_mm": "pixel size in mm",
    "keep": "keeping of photos that stand out",
    "time_budget_ms": "time budget in ms",
}


def source_version(connection: Connection, name: str, number: int | None = None) -> Version | None:
    """The `current_version`, or None for a new recipe."""
    if number is None and find_recipe(connection, name) is None:
        return None
    return current_version(connection, name, number)


def asked_method(contents: Contents) -> str:
    """`auto` if that chose the method: it is to choose again, since other photos may need another.

    Its reason, in every release, names the first method that it tried.
    """
    reason = (contents.report or {}).get("choice") or ""
    if contents.options is None or METHODS[DEFAULT_METHOD].tries[0] in reason.split():
        return DEFAULT_METHOD
    return contents.options["method"]


def inherited_options(before: Contents, given: Mapping[str, Any]) -> Options:
    """The options of `before`, overridden by each value given that is not None."""
    given = {name: value for name, value in given.items() if value is not None}
    method, own = given.pop("method", asked_method(before)), dict(before.options or {})
    if not _is_alike(before, Options.of(method)):
        own = {name: own[name] for name in _FOR_ANY_METHOD if name in own}
    replaced = ("method", *(_SMALLEST_DEFECT if given.keys() & _SMALLEST_DEFECT else ()))
    return Options.of(method, **{k: v for k, v in own.items() if k not in replaced} | given)


def inherited_limit(before: Contents, options: Options) -> float:
    """The factor on the calibrated limit, unless it corrected another kind of calibration."""
    return before.limit_scale if before.fitness and _is_alike(before, options) else 1.0


def inherited_network(service: Service, source: Version | None) -> "Network | None":
    """The source's weights, else the recipe's latest. None if it has none that can be read."""
    if source is None:
        return None
    for version in (source, *reversed(service.database.query(list_versions, source.recipe))):
        options = version.contents.options
        if options and METHODS[options["method"]].needs_network and not version.removed_at:
            with suppress(DamagedFileError, NotFoundError):
                return service.loader.detector(version).network
    return None


def changes(source: Version, after: Contents) -> list[str]:
    """Sentences on what was kept of the source's settings, and on each that differs."""
    before = source.contents
    if before.options is None:
        return []
    old, new = _settings(before), _settings(after)
    usual = _settings(Contents(options=asdict(Options.of(new["method"]))))
    kept = [f"{name} ({value})" for name, value in new.items() if old[name] == value != usual[name]]
    changed = [f"{name} ({old[name]} → {v})" for name, v in new.items() if old[name] != v]
    if before.roi_key and after.roi_key and before.roi_key != after.roi_key:
        kept = [each for each in kept if not each.startswith("region")]
        changed.append("region of interest (a new one)")
    said = [f"Kept from version {source.number}: {', '.join(kept)}."] if kept else []
    since = f"Changed from version {source.number}: {', '.join(changed)}."
    said.append(since if changed else f"No setting differs from version {source.number}.")
    return [*said, *_on_the_limit(before, after)]


def _on_the_limit(before: Contents, after: Contents) -> Iterator[str]:
    if after.limit_scale > 1:
        yield (
            "The limit was calibrated afresh and then raised as before. If the new photos show "
            "the good parts that it was raised for, move it back to 1."
        )
    elif before.limit_scale != after.limit_scale:
        yield "The moved limit belonged to the earlier calibration, so it is not carried over."


def _settings(contents: Contents) -> dict[str, str]:
    options = asdict(Options.of(**contents.options or {}))
    return {
        **{_WORDS.get(name, name): _text(name, value) for name, value in options.items()},
        "region of interest": "drawn" if contents.roi_key else "none",
        "specification": _summary(Specification.from_json(contents.specification)),
        "limit": f"{contents.limit_scale:.4g} times the calibrated one",
    }


def _summary(specification: Specification) -> str:
    counts = f"zones: {len(specification.zone)}, rules: {len(specification.allow)}"
    return counts if specification.to_json() else "none"


def _text(name: str, value: object) -> str:
    if value is None or isinstance(value, bool):
        return {None: "none", True: "on", False: "off"}[value]
    if isinstance(value, float | int):
        return f"{100 * value:g}%" if name == "false_reject_rate" else f"{value:g}"
    return str(value)


def _is_alike(before: Contents, options: Options) -> bool:
    """Whether λ, the grid and the like mean the same to both methods."""
    return before.options is not None and (
        METHODS[before.options["method"]].defaults == options.steps.defaults
    )
