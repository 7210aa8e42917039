"""Basler cameras, through pypylon."""

import os
import time
from typing import Any

from pypylon import genicam, pylon

from ....models.errors import UsageError
from ....models.imaging.raw_frames import RawFormat
from ....models.settings import Settings
from ..cell_file import CameraTable
from .camera import Found, Frame
from .features import set_up

_POLL_S = 0.001


class PylonCamera:
    def __init__(self, table: CameraTable, settings: Settings) -> None:
        layer, serial = _transport_layer(), table.source.serial
        found = [each for each in layer.EnumerateDevices() if each.GetSerialNumber() == serial]
        if not found:
            raise UsageError(f"no Basler camera has the serial {serial}: see `sparsight cameras`")
        self._camera: Any = pylon.InstantCamera(layer.CreateDevice(found[0]))
        try:
            self._camera.Open()
            self.triggering = set_up(self._feature, lambda n, text: n.FromString(text), table)
            self._format = self._camera.PixelFormat.Value
            RawFormat(self._format, self._camera.Width.Value, self._camera.Height.Value)
            self._camera.StartGrabbing(pylon.GrabStrategy_OneByOne)
        except BaseException:
            self.close()
            raise

    def trigger(self) -> None:
        self._camera.ExecuteSoftwareTrigger()

    def receive(self, timeout_s: float) -> Frame | None:
        if self._camera.IsCameraDeviceRemoved():
            raise UsageError("it was unplugged, or has lost its power")
        # pylon times its own waits with SIGALRM, and hangs if anything else handles that signal.
        until_s = time.monotonic() + timeout_s
        while not (grab := self._camera.RetrieveResult(0, pylon.TimeoutHandling_Return)).IsValid():
            if time.monotonic() >= until_s:
                return None
            time.sleep(_POLL_S)
        with grab:
            if not grab.GrabSucceeded():
                return Frame(flaw=f"the frame is incomplete ({grab.GetErrorDescription()})")
            raw = RawFormat(self._format, grab.Width, grab.Height, grab.PaddingX)
            return Frame(grab.GetImageBuffer(), raw)

    def close(self) -> None:
        self._camera.DestroyDevice()

    def _feature(self, name: str) -> Any:
        node = self._camera.GetNodeMap().GetNode(name)
        return node if node.IsValid() and genicam.IsAvailable(node) else None


def list_cameras() -> list[Found]:
    return [
        Found(f"pylon:{each.GetSerialNumber()}", each.GetVendorName(), each.GetModelName())
        for each in _transport_layer().EnumerateDevices()
    ]


def _transport_layer() -> Any:
    """With pylon's emulation switched on, no real camera is looked for."""
    factory = pylon.TlFactory.GetInstance()
    return factory.CreateTl("BaslerCamEmu") if os.environ.get("PYLON_CAMEMU") else factory
