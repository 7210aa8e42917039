"""Any camera whose maker has a GenTL producer (a .cti file), through Harvester."""

import threading
from functools import cache
from pathlib import Path
from typing import Any

from harvesters.core import Callback, DeviceInfo, Harvester

from ....models.errors import UsageError
from ....models.imaging.raw_frames import RawFormat
from ....models.settings import Settings
from ..cell_file import CameraTable
from .camera import Found, Frame
from .features import set_up

_SHORTEST_WAIT_S = 0.001
"""Harvester takes a timeout of 0 for none."""
_opening = threading.Lock()


class _Incomplete(Callback):
    """Harvester throws an incomplete frame away, and says so only here."""

    seen = False

    def emit(self, context: object = None) -> None:
        self.seen = True


class GenTlCamera:
    def __init__(self, table: CameraTable, settings: Settings) -> None:
        with _opening:
            self._acquirer: Any = _open(table.source.path, table.source.serial)
        try:
            self._nodes = nodes = self._acquirer.remote_device.node_map
            self.triggering = set_up(
                lambda name: getattr(nodes, name, None), lambda n, text: n.from_string(text), table
            )
            self._format = nodes.PixelFormat.value
            RawFormat(self._format, nodes.Width.value, nodes.Height.value)
            self._incomplete = _Incomplete()
            self._acquirer.add_callback(self._acquirer.Events.INCOMPLETE_BUFFER, self._incomplete)
            self._acquirer.start()
        except BaseException:
            self.close()
            raise

    def trigger(self) -> None:
        self._nodes.TriggerSoftware.execute()

    def receive(self, timeout_s: float) -> Frame | None:
        self._incomplete.seen = False
        buffer = self._acquirer.try_fetch(timeout=max(timeout_s, _SHORTEST_WAIT_S), is_raw=True)
        if buffer is None:
            return Frame(flaw="the frame is incomplete") if self._incomplete.seen else None
        try:
            raw = RawFormat(self._format, buffer.width, buffer.height, buffer.padding_x)
            start = buffer.image_offset
            return Frame(bytes(memoryview(buffer.raw_buffer)[start : start + raw.size_bytes]), raw)
        finally:
            buffer.parent.queue_buffer(buffer)

    def close(self) -> None:
        with _opening:
            self._acquirer.destroy()


def list_cameras(producer: Path) -> list[Found]:
    with _opening:
        return [
            Found(f"gentl:{producer}#{each.serial_number}", each.vendor, each.model)
            for each in _harvester(producer.resolve()).device_info_list
        ]


@cache
def _harvester(producer: Path) -> Any:
    """A process can open a producer only once, so its cameras share one."""
    if not producer.is_file():
        raise UsageError(f"there is no GenTL producer {producer}")
    harvester = Harvester()
    harvester.add_file(str(producer))
    harvester.update()
    return harvester


def _open(producer: Path, serial: str) -> Any:
    harvester = _harvester(producer.resolve())
    # `Harvester.update` would close the producer's other cameras under their threads.
    harvester.device_info_list.clear()
    for interface in harvester._ifaces:
        interface.update_device_info_list(harvester.timeout_for_update)
        for device in interface.device_info_list:
            harvester.device_info_list.append(DeviceInfo(module=device, parent=interface))
    if all(each.serial_number != serial for each in harvester.device_info_list):
        raise UsageError(f"no camera has the serial {serial}: see `sparsight cameras --gentl`")
    return harvester.create({"serial_number": serial})
