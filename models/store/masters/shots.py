"""Tell a check's images from production as they are accepted, and note their verdicts."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import sqlalchemy as sa

from ...detection.records import Verdict
from ..audit.actors import Actor, acting_as
from ..audit.trail import Action, record
from ..inspections.recording import NewInspection
from ..inspections.trials import MASTER_LINE, UNCOUNTED_LINES
from ..recipes import Version
from ..tables.base import utc_now
from ..tables.masters import master_rules
from ..tables.parts import parts
from .checks import PATIENCE, Check, Outcome, Shot, Step, get_check, recent_check, save_check
from .standing import get_standing

_RULE = sa.select(master_rules.c.every_hours).where(
    master_rules.c.recipe_id == sa.bindparam("recipe_id")
)
_log = logging.getLogger(__name__)


@dataclass
class Sorted:
    """Images as they are to be accepted."""

    images: list[NewInspection]
    shots: dict[int, tuple[Check, Shot]] = field(default_factory=dict)
    """By position, for those that show a master."""

    def save(self, connection: sa.Connection, ids: Sequence[int]) -> None:
        """Call it once the images have their ids."""
        for position, (_, shot) in self.shots.items():
            shot.inspection = ids[position]
        if of_cell := [e.part for e in self.images if e.part and e.origin.line == MASTER_LINE]:
            connection.execute(parts.update().where(parts.c.id.in_(of_cell)), {"is_master": True})
        for check in {check.id: check for check, _ in self.shots.values()}.values():
            save_check(connection, check)


def sort_out_masters(
    connection: sa.Connection, version: Version, images: Sequence[NewInspection]
) -> Sorted:
    """Move the images that a check waits for to `MASTER_LINE`, where they count in no yield.

    If the recipe requires a check that is due or has failed, the line's other images are errors.
    """
    found = Sorted(list(images))
    rule = connection.execute(_RULE, {"recipe_id": version.recipe_id}).first()
    if rule is None and not any(image.part for image in images):
        return found
    lines: dict[str, dict[int, NewInspection]] = {}
    for position, image in enumerate(images):
        if image.origin.line not in UNCOUNTED_LINES:
            lines.setdefault(image.origin.line or "", {})[position] = image
    for line in sorted(lines):  # one order of locks, so no two batches deadlock
        production = lines[line]
        if check := recent_check(connection, line, lock=True):
            production = _take_masters(found, check, version, production)
        if production and rule and rule.every_hours is not None:
            problem = get_standing(connection, version.recipe_id, line).problem(version.recipe)
            for position, image in production.items() if problem else ():
                error = f"{image.name}: not inspected, since {problem}. Run the master check"
                found.images[position] = replace(image, error=image.error or error)
    return found


def _take_masters(
    found: Sorted, check: Check, version: Version, images: Mapping[int, NewInspection]
) -> dict[int, NewInspection]:
    """Returns the images that are left."""
    left = {}
    for position, image in images.items():
        step = _step_of_part(check, image.part) or check.next_step
        own = check.recipe_id == version.recipe_id
        # A cell's other cameras see the master too, with recipes that this check is not about.
        if step is None or not (own or image.part):
            left[position] = image
            continue
        origin = replace(image.origin, line=MASTER_LINE)
        found.images[position] = replace(image, origin=origin, views=())
        if own:
            step.shots.append(shot := Shot(0, image.part))
            check.until = utc_now() + PATIENCE
            found.shots[position] = (check, shot)
    return left


def _step_of_part(check: Check, part: int | None) -> Step | None:
    seen = (step for step in check.steps if any(shot.part == part for shot in step.shots))
    return None if part is None else next(seen, None)


def judge_shot(
    connection: sa.Connection, check_id: int, inspection: int, verdict: Verdict, cause: str | None
) -> None:
    """Call it in the transaction that records the verdict. A retry changes nothing."""
    check = get_check(connection, check_id, lock=True)
    for step in check.steps:
        for shot in step.shots:
            if shot.inspection == inspection and shot.verdict is None:
                shot.verdict, shot.fault = verdict, step.master.fault(verdict, cause)
    complete = all(step.judged for step in check.steps)
    outcome = Outcome.FAILED if check.faults else Outcome.PASSED if complete else check.outcome
    if outcome is not check.outcome:
        check.outcome, check.decided_at = outcome, utc_now()
        faults = "; ".join(check.faults) or None
        if faults:
            _log.warning("master check %d failed: %s", check.id, faults)
        with acting_as(Actor(check.started_by, "master check")):
            record(
                connection,
                Action.CHECK_FAILED if faults else Action.CHECK_PASSED,
                f"check {check.id}",
                recipe_id=check.recipe_id,
                after={"line": check.line or None},
                note=faults,
            )
    save_check(connection, check)
