"""Put a version to use, unless it passes a known defect or learned from a review that changed."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from ..models.detection.records import Fitness, Verdict
from ..models.errors import ImageError
from ..models.store import recipes
from ..models.store.audit.actors import acting_as, current_actor
from ..models.store.errors import ConflictError, DamagedFileError, NotFoundError
from ..models.store.examples import labelled_defects
from ..models.store.files.storage import StoredFile
from ..models.store.inspections.results import Result
from ..models.store.inspections.reviews import confirmed_defects
from ..models.store.learning.retractions import retractions
from ..models.store.recipes import Contents, Version
from .examination import examine
from .masters import master_faults
from .service import Service

CHECKED_DEFECTS = 300
"""The latest confirmed ones and as many labelled ones, since someone waits for the answer."""
UNFIT = "it is unfit for use"
_NAMED = 10


class EscapesError(ConflictError):
    """An activation that needs `allow_escapes`."""

    code = "escapes"


class MastersError(ConflictError):
    """An activation of a version that misjudges a master. Nothing overrides it."""

    code = "masters"


class SecondAdminError(ConflictError):
    """An activation that was noted, and now waits for another admin."""

    code = "second_admin"


@dataclass(frozen=True)
class _Objection:
    words: str
    active_number: int
    inspections: list[int]


def activate(
    service: Service,
    recipe: str,
    number: int,
    *,
    note: str,
    allow_escapes: bool = False,
    expected: int | None = None,
) -> Version:
    """`expected` is the number of the version that it is meant to replace, or 0 for none."""
    version = service.database.query(recipes.get_version, recipe, number)
    _require_usable(service, version, allow_escapes, expected)
    how = {"note": note, "expected": expected}
    with _noting(allow_escapes):
        return _live(service.database.commit(recipes.activate_version, recipe, number, **how))


def roll_back(
    service: Service,
    recipe: str,
    *,
    note: str,
    allow_escapes: bool = False,
    expected: int | None = None,
) -> Version:
    if earlier := service.database.query(recipes.earlier_version, recipe):
        _require_usable(service, earlier, allow_escapes, expected)
    with _noting(allow_escapes):
        version = service.database.commit(recipes.roll_back, recipe, note=note, expected=expected)
    return _live(version)


def waiting_for_second_admin(version: Version) -> str | None:
    return version.requested_by and (
        f"{version.requested_by} has asked to activate version {version.number}, and it goes live "
        "when another admin activates it too"
    )


def refuse_misjudged_masters(
    service: Service, recipe: str, contents: Contents, subject: str
) -> None:
    if faults := master_faults(service, recipe, contents):
        raise MastersError(
            f"{subject} was not activated: {'; '.join(faults)}. Use a version that judges every "
            "master rightly, or remove a master that no longer holds (`sparsight masters remove`)",
            faults=faults,
        )


def add_changed(
    service: Service,
    parent: Version,
    contents: Contents,
    *,
    subject: str,
    note: str,
    use: bool,
    allow_escapes: bool,
    expected: int | None,
) -> Version:
    """A new version with a changed setting, or `parent` itself if nothing changed.

    With `use` it is activated, unless it is unfit. A refusal calls the setting `subject`.
    """
    recipe = parent.recipe
    use = use and not is_newly_unfit(service, recipe, contents)
    if contents == parent.contents:
        how = {"note": "activated", "allow_escapes": allow_escapes, "expected": expected}
        return activate(service, recipe, parent.number, **how) if use else parent
    if use:
        refuse_misjudged_masters(service, recipe, contents, subject)
    if use and not allow_escapes:
        service.database.query(recipes.require_active, recipe, expected)
        refuse_escapes(service, recipe, contents, subject)
    how = {"note": note, "parent": parent, "activate": use, "expected": expected}
    with _noting(allow_escapes):
        return service.database.commit(recipes.add_version, recipe, contents, **how)


def refuse_escapes(service: Service, recipe: str, contents: Contents, subject: str) -> None:
    if found := _objection(service, recipe, contents):
        objection = f"{subject} was not activated: {found.words}"
        raise EscapesError(
            f"{objection}. To accept that, give allow_escapes=true "
            "(`--allow-escapes` for `sparsight recipes activate`, `limit`, `rollback` or "
            "`sparsight spec`)",
            objection=objection,
            active_version=found.active_number,
            inspections=found.inspections,
        )


def is_newly_unfit(service: Service, recipe: str, contents: Contents) -> bool:
    """Whether they are unfit, and nobody has chosen to use an unfit version of this recipe."""
    active = service.database.query(recipes.active_version, recipe)
    return contents.fitness == Fitness.UNFIT != (active and active.contents.fitness)


def objection(service: Service, recipe: str, contents: Contents) -> str | None:
    """Why these contents must not replace the active version unasked. It inspects images."""
    if is_newly_unfit(service, recipe, contents):
        return UNFIT
    if faults := master_faults(service, recipe, contents):
        return "; ".join(faults)
    found = _objection(service, recipe, contents)
    return found and found.words


def _noting(allow_escapes: bool) -> AbstractContextManager[None]:
    """So that the audit trail shows that the guard was set aside."""
    return acting_as(replace(current_actor(), allows_escapes=allow_escapes))


def _live(version: Version) -> Version:
    if waiting := waiting_for_second_admin(version):
        raise SecondAdminError(waiting, version=version.number, requested_by=version.requested_by)
    return version


def _require_usable(
    service: Service, version: Version, allow_escapes: bool, expected: int | None
) -> None:
    """So that a line never switches to a version that cannot inspect, or that lets more pass."""
    service.database.query(recipes.require_active, version.recipe, expected)
    version.require_model()
    for key in filter(None, (version.contents.detector_key, version.contents.types_key)):
        service.storage.local_file(key)
    if not version.active:
        subject = f"version {version.number}"
        refuse_misjudged_masters(service, version.recipe, version.contents, subject)
    if not allow_escapes:
        refuse_escapes(service, version.recipe, version.contents, f"version {version.number}")


def _objection(service: Service, recipe: str, contents: Contents) -> _Objection | None:
    with service.database.read() as connection:
        active = recipes.active_version(connection, recipe)
        if active is None or contents.detector_key is None or _no_laxer(contents, active.contents):
            return None
        defects = confirmed_defects(connection, active.recipe_id, limit=CHECKED_DEFECTS)
        labelled = labelled_defects(connection, active.recipe_id, limit=CHECKED_DEFECTS)
        changed = changed_reviews(connection, active, contents)
    # No stored result has this id, so each verdict of the other version is worked out.
    other = replace(active, id=0, contents=contents)
    escapes = [
        result.id
        for result in defects
        if _passes(service, other, result) and not _passes(service, active, result)
    ]
    names = [
        file.name
        for file in labelled
        if _passes_image(service, other, file) and not _passes_image(service, active, file)
    ]
    unlike = f"defects that version {active.number} does not"
    reasons = [
        escapes and f"it passes confirmed {unlike} (inspection {listed(escapes)})",
        names and f"it passes labelled {unlike} ({listed(names)})",
        changed and f"it learned from reviews that have changed (inspection {listed(changed)})",
    ]
    words = ", and ".join(reason for reason in reasons if reason)
    return _Objection(words, active.number, sorted({*escapes, *changed})) if words else None


def changed_reviews(connection: Connection, active: Version, contents: Contents) -> list[int]:
    """Inspections that only `contents` learned from, and whose review no longer bears it out."""
    versions = recipes.list_versions(connection, active.recipe)
    holder = next((v for v in versions if v.contents.detector_key == contents.detector_key), None)
    own = set(retractions(connection, holder).values()) if holder else set[int]()
    return sorted(own - set(retractions(connection, active).values())) if own else []


def listed(ids: Sequence[int | str]) -> str:
    return ", ".join(map(str, ids[:_NAMED])) + (" and more" if ids[_NAMED:] else "")


def _no_laxer(new: Contents, old: Contents) -> bool:
    return (
        new.detector_key == old.detector_key
        and new.limit_scale <= old.limit_scale
        and not new.pass_false_alarms
        and new.specification == old.specification
        and not new.has_rules
    )


def _passes(service: Service, version: Version, result: Result) -> bool:
    if result.version_id == version.id:
        return result.verdict is Verdict.PASS
    return result.image_key is not None and _passes_image(
        service, version, StoredFile(result.image, result.image_key)
    )


def _passes_image(service: Service, version: Version, file: StoredFile) -> bool:
    # An image that a version cannot inspect is not passed by it.
    with suppress(ImageError, NotFoundError, DamagedFileError):
        if version.contents.detector_key is not None:
            return examine(service, version, file).inspection.verdict is Verdict.PASS
    return False
