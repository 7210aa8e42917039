"""One camera's frame of one part, from its arrival to its stored result."""

import logging
import time
from concurrent.futures import Executor, Future
from contextlib import ExitStack, suppress
from dataclasses import replace

from ...models.errors import ImageError
from ...models.store.errors import OutageError
from ...models.store.files.storage import StoredFile
from ...workers.examination import examine
from ...workers.ingest.accepting import submit_inspections, wait_for_results
from ...workers.ingest.disk import require_room
from ...workers.service import Service
from .cameras.camera import Frame
from .faults import CellError, Fault
from .recorder import View

_log = logging.getLogger(__name__)


def judge_view(
    service: Service,
    examiners: Executor,
    view: View,
    shot: Future[Frame],
    part: Future[int],
    due_s: float,
) -> None:
    """Give `view` its result or its failure, or neither if the time is up first."""
    try:
        with suppress(TimeoutError):
            _judge(service, examiners, view, shot.result(_left_s(due_s)), part, due_s)
    except CellError as error:
        view.failure = error
    except OutageError as error:
        view.failure = CellError(Fault.STORAGE, error)
    except Exception as error:
        _log.exception("%s could not be inspected", view.image.name)
        view.failure = CellError(Fault.INSPECTION, f"internal error ({error})")


def _judge(
    service: Service, examiners: Executor, view: View, frame: Frame, part: Future[int], due_s: float
) -> None:
    """The frame is examined while it is being stored, and its job takes that work over."""
    origin = replace(view.image.origin, captured_at=frame.captured_at)
    view.image = replace(view.image, name=frame.name or f"{view.image.name}.pnm", origin=origin)
    with ExitStack() as leaving:
        image = head_start = None
        with suppress(ImageError):  # a file that does not decode is stored, and its job says why
            image = frame.image(service.settings.max_pixels)
            unstored = StoredFile(view.image.name, "")
            head_start = examiners.submit(examine, service, view.version, unstored, image=image)
            leaving.callback(head_start.cancel)
        data = frame.file(image)
        require_room(service.settings, len(data))
        key = service.take_in(data)
        view.image = replace(view.image, key=key)
        if head_start is not None:
            service.head_starts[view.version.id, key] = head_start
            leaving.callback(service.head_starts.pop, (view.version.id, key), None)
        accepted = replace(view.image, part=part.result(_left_s(due_s)))
        if _left_s(due_s):
            ids = submit_inspections(service, view.version, [accepted])
            [result] = wait_for_results(service, ids, timeout_s=_left_s(due_s))
            view.result = result if result.verdict else None


def _left_s(due_s: float) -> float:
    return max(0.0, due_s - time.monotonic())
