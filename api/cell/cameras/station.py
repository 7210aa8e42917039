"""Keep one camera connected, and give each trigger its own frame or an error.

A frame does not say which part it shows. So one shot is under way at a time, and whenever a frame
may still be on its way for a part that has gone, the station takes no shot until it has passed.
"""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

from ....models.errors import SparsightError
from ....models.settings import Settings
from ..cell_file import CameraTable
from ..faults import CellError, Fault
from . import driver_of
from .camera import Camera, Frame, Triggering

_RECONNECT_S = 0.5
_IDLE_S = 0.1
_LISTEN_S = 0.002
_MOST_STRAYS = 100
_log = logging.getLogger(__name__)


@dataclass
class _Shot:
    triggered_s: float
    frame: Future[Frame] = field(default_factory=Future)


class Station:
    """Only its own thread touches the camera. `within_s` is the time that a frame may take."""

    def __init__(
        self,
        table: CameraTable,
        settings: Settings,
        within_s: float,
        on_change: Callable[[], object] = lambda: None,
    ) -> None:
        self.problem: str | None = "it is not yet connected"
        self._table, self._settings, self._within_s = table, settings, within_s
        self._on_change = on_change
        self._triggering = Triggering.SOFTWARE
        self._shots: SimpleQueue[_Shot] = SimpleQueue()
        self._latest: _Shot | None = None
        self._passed_s = self._quiet_until_s = float("-inf")
        self._previous: bytes | bytearray = b""
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"camera {table.name}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join(timeout=5)

    def hold(self) -> CellError | None:
        """Why it cannot take a shot just now."""
        if (problem := self.problem) is not None:
            return self._error(Fault.CAMERA, problem)
        if self._triggering is Triggering.PLAYED:
            return None
        if self._latest and not self._latest.frame.done():
            if time.monotonic() > self._latest.triggered_s + 2 * self._within_s:
                return self._error(Fault.CAMERA, "its driver does not answer")
            return self._error(Fault.OVERRUN, "it has not yet sent the frame of the last part")
        if time.monotonic() < self._quiet_until_s:
            return self._error(Fault.CAMERA, "it may still send a frame of an earlier part")
        return None

    def shoot(self, triggered_s: float) -> Future[Frame]:
        """The frame, or a CellError. Call it only while there is no `hold`."""
        shot = self._latest = _Shot(triggered_s)
        self._shots.put(shot)
        return shot.frame

    def let_pass(self, triggered_s: float) -> None:
        """A part came while the cell was not ready, and a wire may have triggered the camera."""
        if self._triggering is Triggering.EXTERNAL:
            self._passed_s = triggered_s
            self._keep_quiet(triggered_s + self._within_s)

    def _keep_quiet(self, until_s: float) -> None:
        # A frame that arrived just before the end must not count as an early one of the next part.
        self._quiet_until_s = max(self._quiet_until_s, until_s + self._table.early_ms / 1000)

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                camera = driver_of(self._table)(self._table, self._settings)
                try:
                    self._serve(camera)
                finally:
                    self.problem = self.problem or "it is connecting again"
                    with suppress(Exception):  # a camera that is gone cannot be told to stop
                        camera.close()
            except Exception as error:
                self._lost(error)
                with suppress(Empty):
                    self._shots.get(timeout=_RECONNECT_S).frame.set_exception(self._lost(error))

    def _lost(self, error: Exception) -> CellError:
        # GenICam's messages go on with the place in its source.
        cause = str(error).partition(" : ")[0] or type(error).__name__
        if cause != self.problem:
            _log.warning("camera %s: %s", self._table.name, cause)
        self.problem = cause
        self._on_change()
        return self._error(Fault.CAMERA, cause)

    def _serve(self, camera: Camera) -> None:
        self._triggering, self.problem = camera.triggering, None
        self._on_change()
        external = camera.triggering is Triggering.EXTERNAL
        early: list[Frame] = []
        while not self._stopped.is_set() and self.problem is None:
            try:
                shot = self._shots.get(block=not external, timeout=_IDLE_S)
            except Empty:
                if (stray := camera.receive(_LISTEN_S if external else 0)) and external:
                    early = [*early[-1:], stray]
                continue
            try:
                shot.frame.set_result(self._take(camera, shot, early))
            except CellError as error:
                shot.frame.set_exception(error)
            except Exception as error:
                shot.frame.set_exception(self._lost(error))
            early = []
            self._on_change()

    def _take(self, camera: Camera, shot: _Shot, early: list[Frame]) -> Frame:
        frame = self._frame_of(camera, shot, early)
        if frame is None:
            self._keep_quiet(time.monotonic() + self._within_s)
            if camera.triggering is Triggering.SOFTWARE:  # a new connection gets no old frame
                self.problem = "it sent no frame, and is connecting again"
            raise self._error(Fault.NO_FRAME, f"no frame came within {1000 * self._within_s:g} ms")
        if self._passed_s >= shot.triggered_s:
            raise self._error(Fault.OVERRUN, "the next part came before this one's frame")
        if frame.flaw is not None:
            raise self._error(Fault.BAD_FRAME, frame.flaw)
        if camera.triggering is not Triggering.PLAYED:
            if frame.data == self._previous:
                raise self._error(Fault.BAD_FRAME, "it is frozen: it sent the same picture again")
            self._previous = frame.data
        return frame

    def _frame_of(self, camera: Camera, shot: _Shot, early: list[Frame]) -> Frame | None:
        def left_s() -> float:
            return max(0.0, shot.triggered_s + self._within_s - time.monotonic())

        waiting = []
        while frame := camera.receive(0):
            waiting.append(frame)
            if len(waiting) > _MOST_STRAYS:
                raise SparsightError("it sends frames faster than they can be read")
        if camera.triggering is not Triggering.EXTERNAL:
            if camera.triggering is Triggering.FREE:
                camera.receive(left_s())  # this one may have been exposed too early
            else:
                camera.trigger()
            return camera.receive(left_s())
        # The wire is quicker than the PLC's message, so the frame may be here already.
        since_s = shot.triggered_s - self._table.early_ms / 1000
        frames = [frame for frame in early + waiting if frame.arrived_s >= since_s]
        while not frames and left_s():
            if (frame := camera.receive(left_s())) and frame.arrived_s >= since_s:
                frames.append(frame)
        if len(frames) > 1:
            self._keep_quiet(time.monotonic() + self._within_s)
            raise self._error(Fault.BAD_FRAME, "it sent several frames for one trigger")
        return frames[0] if frames else None

    def _error(self, fault: Fault, cause: str) -> CellError:
        return CellError(fault, f"camera {self._table.name}: {cause}")
