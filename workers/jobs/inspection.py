"""Inspection: judge one accepted image, and record its result."""

from sqlalchemy import Connection

from ...models.detection.records import Verdict
from ...models.errors import ImageError
from ...models.store import outbox
from ...models.store.errors import ConflictError
from ...models.store.files.storage import StoredFile
from ...models.store.inspections import recording
from ...models.store.jobs.records import Job
from ...models.store.masters.shots import judge_shot
from ...models.store.parts.verdicts import view_changed
from ..examination import examine
from ..queue.attempt import Attempt
from ..queue.fan_in import describe_error
from ..queue.kinds import Done, Kind, Queue
from ..service import Service


def _inspect(attempt: Attempt[Service]) -> Done:
    service, job = attempt.service, attempt.job
    if job.payload["error"] is not None:  # also on a retry, which must not pass a frozen frame
        raise ImageError(job.payload["error"])
    file = StoredFile.from_json(job.payload)
    head_start = service.head_starts.get((job.version_id, file.key))
    if head_start is None or head_start.cancel():
        examined = examine(service, service.loader.cached_version(job.version_id), file)
    else:
        examined = head_start.result()
    overlay_key = None
    if job.payload["overlay"]:
        from ...models.imaging.decoding import encode_image

        overlay_key = service.storage.put(encode_image(examined.overlay()), "pictures")

    def write(connection: Connection) -> None:
        recording.record_result(
            connection,
            job.id,
            examined.inspection,
            shape=examined.image.shape,
            evidence=examined.evidence,
            overlay_key=overlay_key,
        )
        _note_master(connection, job, examined.inspection.verdict, examined.inspection.reason)
        outbox.enqueue(connection, job.id)
        view_changed(connection, job.id)

    return Done(write=write)


def _ended(connection: Connection, job: Job, error: str) -> None:
    recording.record_error(connection, job.id, describe_error(job, error))
    _note_master(connection, job, Verdict.ERROR, error)
    outbox.enqueue(connection, job.id)
    view_changed(connection, job.id)


def _note_master(connection: Connection, job: Job, verdict: Verdict, cause: str | None) -> None:
    if check_id := job.payload.get("master_check"):
        judge_shot(connection, check_id, job.id, verdict, cause)


def _reopened(connection: Connection, job: Job) -> None:
    if not recording.clear_error(connection, job.id):
        raise ConflictError(f"inspection {job.id} has no stored image, so it cannot be retried")
    view_changed(connection, job.id)


INSPECT = Kind(run=_inspect, queue=Queue.INSPECT, ended=_ended, reopened=_reopened)
