"""A production line in miniature: a recipe, its frames, and a camera that posts them over HTTP."""

import threading
import time
from collections.abc import Sequence
from pathlib import Path

import httpx
from sparsight.models import Detector
from sparsight.models.imaging.decoding import LazyImages, encode_image
from sparsight.models.imaging.simulator import DEFECT_TYPES, SimulatedPart
from sparsight.models.store.access.tokens import Role, create_token
from sparsight.models.store.recipes import Contents, Version, add_version
from sparsight.workers.jobs.training import store_detector
from sparsight.workers.service import Service

RECIPE = "part"
_FIRST_TEST_PART = 1000
_GIVE_UP_S = 180


def train_on(part: SimulatedPart, count: int) -> Detector:
    return Detector.train(LazyImages(lambda index: part.render(index).image, count), "sparse")


def add_recipe(service: Service, detector: Detector, name: str = RECIPE) -> Version:
    contents = Contents(**store_detector(service, detector))
    with service.database.write() as connection:
        return add_version(connection, name, contents, note="simulated", activate=True)


def write_frames(part: SimulatedPart, folder: Path, count: int) -> list[Path]:
    """Each of a different part, and every fourth with a defect."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{index:05}.png" for index in range(count)]
    for index, path in enumerate(paths):
        defect = None if index % 4 else DEFECT_TYPES[index % len(DEFECT_TYPES)]
        path.write_bytes(encode_image(part.render(_FIRST_TEST_PART + index, defect).image))
    return paths


class Camera:
    """Sends each file, under one idempotency key, until the server has accepted it."""

    def __init__(self, service: Service, port: int) -> None:
        with service.database.write() as connection:
            token = create_token(connection, "camera", Role.LINE)
        self._client = httpx.Client(
            base_url=f"http://127.0.0.1:{port}/api/v1",
            headers={"Authorization": f"Bearer {token}"},
            timeout=30,
            trust_env=False,
        )
        self._closed = threading.Event()
        self.accepted: dict[str, int] = {}
        """The id that the server gave for each file's name."""
        self.resends = 0

    def send(self, paths: Sequence[Path]) -> None:
        for path in paths:
            self.accepted[path.name] = self._send(path)

    def close(self) -> None:
        self._closed.set()
        self._client.close()

    def _send(self, path: Path) -> int:
        deadline_s = time.monotonic() + _GIVE_UP_S
        while time.monotonic() < deadline_s:
            try:
                response = self._client.post(
                    f"/recipes/{RECIPE}/inspections",
                    content=path.read_bytes(),
                    params={"part_id": path.name},
                    headers={"Idempotency-Key": path.name, "Content-Type": "image/png"},
                )
                # Any other failure, a 500 above all, is the server's fault.
                if response.status_code != 503:
                    return response.raise_for_status().json()["id"]
            except httpx.TransportError:
                pass
            self.resends += 1
            if self._closed.wait(0.1):
                break
        raise TimeoutError(f"{path.name} was never accepted")
