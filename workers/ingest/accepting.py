"""Accept stored images: a job and a pending result for each, committed together."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ...models.store.inspections import recording
from ...models.store.inspections.frozen_cameras import find_repeats
from ...models.store.inspections.recording import NewInspection
from ...models.store.inspections.results import Result, get_results
from ...models.store.jobs.records import NewJob, open_among
from ...models.store.masters.shots import sort_out_masters
from ...models.store.parts.grouping import join_parts
from ...models.store.recipes import Version
from ..queue.job_queue import JobTransaction
from ..queue.waiting import wait_until_ended
from ..service import Service

_log = logging.getLogger(__name__)
# A small image costs less to inspect than its message and its commits, so a few share those.
_BUNDLE_PIXELS = 2**20
_LEAST_BUNDLES = 4


def submit_inspections(
    service: Service, version: Version, images: Sequence[NewInspection], *, overlays: bool = False
) -> list[int]:
    """Accept all the images in one transaction, or none, and return their ids in order.

    With `overlays`, workers also draw and store each result's picture.
    """
    with service.submitting() as transaction:
        return queue_inspections(transaction, version, images, overlays=overlays)


def queue_inspections(
    transaction: JobTransaction,
    version: Version,
    images: Sequence[NewInspection],
    *,
    overlays: bool = False,
) -> list[int]:
    """`submit_inspections` inside a transaction that holds other rows too."""
    images = list(images)
    for position, part_id in find_repeats(transaction.connection, images).items():
        error = (
            f"{images[position].name}: the camera is frozen: this is the same picture, byte for "
            f"byte, as that of part {part_id}. Check the camera and its trigger"
        )
        _log.warning("%s", error)
        images[position] = replace(images[position], error=error)
    masters = sort_out_masters(transaction.connection, version, images)
    images = masters.images
    jobs = [
        NewJob(
            "inspect",
            {"name": image.name, "key": image.key, "error": image.error, "overlay": overlays}
            | ({"master_check": masters.shots[at][0].id} if at in masters.shots else {}),
            recipe=version.recipe,
            version_id=version.id,
        )
        for at, image in enumerate(images)
    ]
    ids = transaction.add(jobs)
    masters.save(transaction.connection, ids)
    transaction.files += (image.key for image in images if image.key)
    pixels = (version.contents.width or 1) * (version.contents.height or 1)
    transaction.bundle = max(1, min(_BUNDLE_PIXELS // pixels, len(images) // _LEAST_BUNDLES))
    by_id = dict(zip(ids, images, strict=True))
    recording.add_inspections(transaction.connection, version, by_id)
    join_parts(transaction.connection, version.recipe, by_id)
    return ids


def wait_for_results(
    service: Service, ids: Sequence[int], *, timeout_s: float = math.inf
) -> list[Result]:
    """The inspections once all have a verdict, or as they stand when the time is up."""
    read = partial(get_results, ids=ids)
    return wait_until_ended(service, ids, lambda each: len(open_among(each, ids)), read, timeout_s)
