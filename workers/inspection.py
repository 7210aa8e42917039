"""Inspection: accept frames from any source, and judge each on a worker."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from ..models.errors import ImageError
from ..models.store import inspections, outbox
from ..models.store.errors import ConflictError
from ..models.store.inspections import Evidence, Finding, Frame
from ..models.store.jobs import Job, NewJob
from ..models.store.recipes import Version, get_version
from ..models.store.storage import StoredFile
from .attempt import Attempt
from .intake import load_image
from .kinds import Done, Kind, Queue
from .loading import detector_key
from .rounds import describe_error
from .service import Service, Submission
from .type_loading import name_regions

if TYPE_CHECKING:
    import numpy as np

    from ..models.detection.detector import Explanation
    from ..models.detection.records import Inspection

# A small image costs less to inspect than its message and its commits, so a few share those.
_BUNDLE_PIXELS = 2**20
_LEAST_BUNDLES = 4


@dataclass(frozen=True)
class Examined:
    """An image, what the version makes of it, and the detector's lazily drawn maps."""

    image: "np.ndarray"
    inspection: "Inspection"
    explanation: "Explanation"
    evidence: Sequence[Evidence] = ()

    @property
    def heat(self) -> "np.ndarray":
        return self.explanation.heat

    @property
    def mask(self) -> "np.ndarray":
        return self.explanation.mask

    def overlay(self) -> "np.ndarray":
        from ..models.imaging.overlay import draw_overlay

        return draw_overlay(self.image, self.heat, self.inspection)


def examine(service: Service, version: Version, file: StoredFile) -> Examined:
    """The one way from a stored image to a verdict. An ImageError names the file."""
    detector = service.loader.detector(version)
    image = load_image(service, file)
    try:
        explanation = detector.explain(image)
    except ImageError as error:
        raise ImageError(f"{file.name}: {error}") from error
    inspection, evidence = name_regions(service, version, image, explanation.inspection)
    return Examined(image, inspection, explanation, evidence)


def inspecting_version(service: Service, recipe: str, number: int | None = None) -> Version:
    """The version that would judge images now. Call it before storing any, to refuse early."""
    with service.database.read() as connection:
        version = get_version(connection, recipe, number)
    detector_key(version)
    return version


def submit_inspections(
    service: Service, version: Version, frames: Sequence[Frame], *, overlays: bool = False
) -> list[int]:
    """Accept all the frames in one transaction, or none, and return their ids in order.

    With `overlays`, workers also draw and store each result's picture.
    """
    with service.submitting() as submission:
        return add_frames(submission, version, frames, overlays=overlays)


def add_frames(
    submission: Submission, version: Version, frames: Sequence[Frame], *, overlays: bool = False
) -> list[int]:
    """`submit_inspections` inside a transaction that holds other rows too."""
    jobs = [
        NewJob(
            "inspect",
            {"name": frame.name, "key": frame.key, "error": frame.error, "overlay": overlays},
            recipe=version.recipe,
            version_id=version.id,
        )
        for frame in frames
    ]
    ids = submission.add(jobs)
    submission.files += (frame.key for frame in frames if frame.key)
    pixels = (version.contents.width or 1) * (version.contents.height or 1)
    submission.bundle = max(1, min(_BUNDLE_PIXELS // pixels, len(frames) // _LEAST_BUNDLES))
    inspections.add_inspections(submission.connection, version, dict(zip(ids, frames, strict=True)))
    return ids


def _inspect(attempt: Attempt) -> Done:
    service, job = attempt.service, attempt.job
    if job.payload["key"] is None:
        raise ImageError(job.payload["error"])
    file = StoredFile(job.payload["name"], job.payload["key"])
    examined = examine(service, service.loader.version(job.version_id), file)
    overlay_key = None
    if job.payload["overlay"]:
        from ..models.imaging.decoding import encode_image

        overlay_key = service.storage.put(encode_image(examined.overlay()), "pictures")
    finding = Finding(
        inspection=examined.inspection,
        height=examined.image.shape[0],
        width=examined.image.shape[1],
        evidence=examined.evidence,
        overlay_key=overlay_key,
    )

    def write(connection: Connection) -> None:
        inspections.record_finding(connection, job.id, finding)
        outbox.enqueue(connection, job.id)

    return Done(write=write)


def _ended(connection: Connection, job: Job, error: str) -> None:
    inspections.record_error(connection, job.id, describe_error(job, error))
    outbox.enqueue(connection, job.id)


def _reopened(connection: Connection, job: Job) -> None:
    if not inspections.clear_error(connection, job.id):
        raise ConflictError(f"inspection {job.id} has no stored image, so it cannot be retried")


INSPECT = Kind(
    run=_inspect, queue=Queue.INSPECT, time_limit_s=600, ended=_ended, reopened=_reopened
)
