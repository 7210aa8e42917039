"""A tuning run's last step: add the version, and activate it if it is shown to be no worse."""

from dataclasses import asdict, replace
from typing import Any

from sqlalchemy import Connection

from ....models.detection.detector import Detector
from ....models.evaluation.measures import rate_of
from ....models.store import recipes
from ....models.store.examples import Role, examples_of
from ....models.store.learning.tuning_tables import drop_older_tables
from ....models.tuning.holdout import NEGLIGIBLE_GAIN
from ....models.tuning.limit import allowed_escapes
from ....models.tuning.options import tuned_parameters, what_applies
from ...activation import objection, waiting_for_second_admin
from ...queue.attempt import Attempt
from ...queue.kinds import Done
from ...service import Service
from ..teaching import as_examples, joined
from ..types.refit import keep_types
from .plan import Plan, has_pixel_truth, recipe_options
from .weighing import Side, corrected_report, reasons_against

_NAMED = 3


def conclude(attempt: Attempt[Service], plan: Plan, memo: dict[str, Any]) -> Done:
    service, job = attempt.service, attempt.job
    parent = service.loader.version(job.version_id)
    contents = replace(parent.contents, limit_scale=memo["limit_scale"], **memo["learned"])
    judged = [child.result for child in attempt.children()]
    old, new = Side.of(plan, parent.contents, memo["before"]), Side.of(plan, contents, judged)
    before, after, doubts = old.held_back, new.held_back, reasons_against(plan, old, new)
    if memo["learned"]:
        contents = replace(contents, report=corrected_report(new))
    notes, kept = [*plan.notes, *_limit_notes(plan), *_area_notes(plan, contents)], None
    if memo.get("search") and memo["search"]["sparsity"] != (contents.options or {})["sparsity"]:
        notes.append(
            f"the search found λ {memo['search']['sparsity']:g}, which is slower and gains under "
            f"{NEGLIGIBLE_GAIN} in accuracy, so the recipe keeps its own"
        )
    # A limit alone moves the outlines too, and decides which false alarms there are to learn.
    if contents != parent.contents:
        detector = service.loader.model(str(contents.detector_key), Detector.load)
        kept = keep_types(
            service,
            parent,
            detector.with_limit(contents.limit_scale),
            progress=lambda _, stage: attempt.progress(job.progress, stage),
        )
        contents = replace(contents, **kept.fields)
        notes += filter(None, [kept.note])
    against = objection(service, parent.recipe, contents) if plan.options.activate else None

    tuned_on = len(plan.samples) - len(plan.held_back) - len(plan.outside)

    guards = as_examples(plan.samples, Role.GUARD)
    examples = joined(guards, service.database.query(examples_of, parent.id))

    def write(connection: Connection) -> dict[str, Any]:
        what = "tuned" if plan.options.search else "limit set"
        note = f"{what} on {tuned_on} labelled images"
        # This locks the recipe, so the active version cannot change before the decision below.
        version = recipes.add_version(
            connection, parent.recipe, contents, note=note, examples=examples, parent=parent
        )
        if kept is not None:
            kept.record(connection, version)
        if after.verdicts.defective:
            recipes.mark_evaluated(connection, version)
        active = recipes.active_version(connection, parent.recipe)
        activated = False
        if doubts:
            reason = "; ".join(doubts)
        elif active is None or active.id != parent.id:
            reason = f"it was compared with version {parent.number}, which is not the active one"
        elif against:
            reason = against
        elif not plan.options.activate:
            reason = "it is no worse on the held-back images, but activation was turned off"
        else:
            version = recipes.activate_version(connection, parent.recipe, version.number, note=note)
            activated = version.active
            reason = waiting_for_second_admin(version) or "it is no worse on the held-back images"
        drop_older_tables(connection, job.id, parent.recipe)
        method = recipe_options(version).method
        return {
            "job": job.id,
            "recipe": parent.recipe,
            "version": version.number,
            **recipes.version_by_id(connection, version.id).fitness_json(),
            "parent": parent.number,
            "method": method,
            "activated": activated,
            "reason": reason,
            "applies": what_applies(method),
            "parameters": _parameters(version),
            "parameters_before": _parameters(parent),
            "accuracy_before": before.accuracy,
            "accuracy_after": after.accuracy,
            "empty_mask_accuracy": None if after.accuracy is None else after.empty_mask_accuracy,
            "verdicts_before": asdict(before.verdicts),
            "verdicts_after": asdict(after.verdicts),
            **_rates(old, "before"),
            **_rates(new, "after"),
            "outside": [plan.samples[image].file.name for image in plan.outside],
            "atoms_before": before.atoms,
            "atoms_after": after.atoms,
            "search": memo.get("search"),
            "trade_off": memo["trade_off"],
            "images": {
                "tuning": tuned_on,
                "held_back": len(plan.held_back),
            },
            "held_back": [plan.samples[image].file.name for image in plan.held_back],
            "notes": notes,
        }

    return Done(write=write)


def _parameters(version: recipes.Version) -> dict[str, Any]:
    limit = {"limit_scale": version.contents.limit_scale}
    return tuned_parameters(recipe_options(version)) | limit


def _rates(side: Side, when: str) -> dict[str, Any]:
    verdicts = side.held_back.verdicts
    rates = {
        "escapes": rate_of(verdicts.escapes, verdicts.defective),
        "false_rejects": side.good.every,
        "labelled_false_rejects": side.good.labelled,
    }
    return {f"rates_{when}": {name: asdict(rate) for name, rate in rates.items()}}


def _area_notes(plan: Plan, contents: recipes.Contents) -> list[str]:
    notes = []
    if names := [plan.samples[image].file.name for image in plan.outside]:
        notes.append(
            f"the defect of {len(names)} of the images lies outside the area that the recipe "
            "inspects, so they do not set the limit or count as escapes; such parts pass on the "
            f"line ({', '.join(names[:_NAMED])}{', …' if names[_NAMED:] else ''})"
        )
    unplaced = sum(not has_pixel_truth(sample) for sample in plan.samples)
    if contents.roi_key and unplaced:
        notes.append(
            f"{unplaced} of the defective images have no outline, so their defects are taken to "
            "lie in the region of interest; remove those that do not"
        )
    return notes


def _limit_notes(plan: Plan) -> list[str]:
    rate, defective = plan.options.escape_rate, plan.limiting_defects
    if rate is None or allowed_escapes(rate, defective) >= 0:
        return []
    return [
        f"{defective} defective images vouch for an escape rate of {1 / (defective + 1):.1%} at "
        f"best, not {rate:.2%}; the limit lets none of them through"
    ]
