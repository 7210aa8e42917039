"""Which labelled images are held back, and whether a new version is no worse on them."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from .limit import Verdicts
from .options import TuningOptions

NEGLIGIBLE_GAIN = 0.01
"""Of accuracy: too little to pay for a slower inspection."""
_FEW_ATOMS = 4
"""So many more are not felt, whatever the ratio."""


@dataclass(frozen=True)
class Labelled:
    """What the split needs to know of an image."""

    content: str
    """The same for two copies of one file, which then stay on the same side."""
    defect_type: str | None
    masked: bool


@dataclass(frozen=True)
class Standing:
    """How one version does on the held-back images. Without masks it has no accuracy."""

    accuracy: float | None
    verdicts: Verdicts
    atoms: float
    """The mean count in α. Each is a pass over the image; unlike a time, no load can move it."""
    empty_mask_accuracy: float = 0.0


def hold_back(
    images: Sequence[Labelled], *, share: float, seed: int, trained_on: Collection[str] = ()
) -> list[bool]:
    """Whether each image is held back. It goes by content, not by name or order.

    Good, masked and unmasked images are split apart, each evenly across the defect types, and
    two or more of a sort leave one on either side. An image that the recipe was `trained_on`
    would flatter it, so it is never held back.
    """
    sorts: dict[tuple[bool, bool], list[tuple[str, bytes, str]]] = {}
    seen = set(trained_on)
    for image in sorted(images, key=lambda each: (not each.masked, each.defect_type or "")):
        if image.content not in seen:
            seen.add(image.content)
            lot = hashlib.sha256(f"{seed} {image.content}".encode()).digest()
            sort = sorts.setdefault((image.defect_type is None, image.masked), [])
            sort.append((image.defect_type or "", lot, image.content))
    held: set[str] = set()
    for sort in sorts.values():
        sort.sort()
        count = min(max(round(share * len(sort)), 1), len(sort) - 1)
        held.update(sort[int((step + 0.5) * len(sort) / count)][2] for step in range(count))
    return [image.content in held for image in images]


def objections(before: Standing, after: Standing, options: TuningOptions) -> list[str]:
    """Each way in which the new version is worse; none means that it may become active.

    A limit that was set for a cost or an escape rate trades one error for the other, so it is
    judged by what it was set for. Otherwise neither error may rise.
    """
    found = []
    if before.accuracy is not None and (after.accuracy or 0.0) < before.accuracy:
        found.append(f"accuracy fell from {before.accuracy:.4f} to {after.accuracy:.4f}")
    elif (before.accuracy or 0.0) < (after.accuracy or 0.0) <= after.empty_mask_accuracy:
        found.append("its mask is no better than an empty one")
    if after.atoms < 1 <= before.atoms:
        found.append("its λ leaves no atom to reconstruct the part with")
    old, new = before.verdicts, after.verdicts
    more_escapes = new.escapes > old.escapes
    more_rejects = new.false_rejects > old.false_rejects
    # Rejecting most good parts meets any escape rate and stops the line: a person must choose it.
    tolerable = new.false_reject_rate <= 0.5
    if options.cost_ratio is not None:
        was, now = (each.cost(options.cost_ratio, options.defect_rate) for each in (old, new))
        if now <= was:
            more_escapes, more_rejects = False, more_rejects and not tolerable
    elif options.escape_rate is not None:
        if new.escape_rate <= options.escape_rate and new.false_rejects < old.false_rejects:
            more_escapes = False
        if old.escape_rate > options.escape_rate and new.escapes < old.escapes and tolerable:
            more_rejects = False
    if more_escapes:
        found.append(f"escapes rose from {old.escapes} to {new.escapes} of {new.defective}")
    if more_rejects:
        found.append(
            f"false rejects rose from {old.false_rejects} to {new.false_rejects} of {new.good}"
        )
    gain = (after.accuracy or 0.0) - (before.accuracy or 0.0)
    fewer_errors = new.escapes < old.escapes or new.false_rejects < old.false_rejects
    if after.atoms > 2 * before.atoms + _FEW_ATOMS and gain < NEGLIGIBLE_GAIN and not fewer_errors:
        found.append(
            f"it is slower, with {after.atoms:.0f} atoms in use against {before.atoms:.0f}, "
            f"for a gain in accuracy under {NEGLIGIBLE_GAIN}"
        )
    return found
