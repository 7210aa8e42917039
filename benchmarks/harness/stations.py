"""A simulated part of any size and kind of pixel, with a recipe for it and a server."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import httpx
import numpy as np
from sparsight.models import Detector
from sparsight.models.imaging.decoding import encode_image
from sparsight.models.imaging.simulator import SimulatedPart
from sparsight.models.store.access.tokens import Role, create_token

from .feeding import Feeder, made_unique
from .line import add_recipe
from .processes import free_port, listens
from .site import Site

SIZES = {"256": (256, 256), "5MP": (2050, 2448), "50MP": (6144, 8192)}
PIXELS = ("grey", "colour", "16-bit")
SPECKS = 3000


def with_pixels(grey: np.ndarray, pixels: str, seed: int = 0) -> np.ndarray:
    """Tinted, or spread over 12 bits with noise in the lowest, as a sensor's would be."""
    if pixels == "colour":
        return np.dstack([grey, grey - grey // 8, grey - grey // 3])
    if pixels == "16-bit":
        low = np.random.default_rng(seed).integers(0, 16, grey.shape, np.uint16)
        return grey.astype(np.uint16) * 16 + low
    return grey


def with_specks(grey: np.ndarray) -> np.ndarray:
    """Specks of 4×4 pixels at random; on a small image, one for each thousand pixels."""
    specked, count = grey.copy(), min(SPECKS, grey.size // 1000)
    for y, x in np.random.default_rng(0).integers(0, grey.shape, (count, 2)):
        specked[y : y + 4, x : x + 4] ^= 128
    return specked


@dataclass(frozen=True)
class Station:
    """An installation with the default settings, whose server is running."""

    site: Site
    port: int
    token: str
    client: httpx.Client
    """An admin's, signed in to the dashboard too."""

    def command(self, *arguments: object) -> None:
        done = self.site.run(*arguments)
        if done.returncode > 1:
            raise RuntimeError(done.stderr)

    def feeder(self, frames: Sequence[bytes]) -> Feeder:
        return Feeder(self.port, self.token, frames)

    def new_files(self, frames: Sequence[bytes], count: int) -> Path:
        """A folder of files that the storage does not have."""
        folder = Path(mkdtemp(dir=self.site.folder))
        for number in range(count):
            data = b"".join(made_unique(frames[number % len(frames)]))
            (folder / f"{number:05}.png").write_bytes(data)
        return folder

    def teach(self, size: str, pixels: str) -> tuple[Detector, dict[str, list[bytes]]]:
        """Train the recipe `part`. Returns its detector, and `clean` and `specks` PNG files."""
        part, few = SimulatedPart(SIZES[size]), size == "50MP"
        good = [with_pixels(part.render(n).image, pixels, n) for n in range(8 if few else 20)]
        add_recipe(self.site.service(), detector := Detector.train(good, "sparse"))
        tests = [part.render(1000 + n).image for n in range(1 if few else 4)]
        return detector, {
            "clean": [encode_image(with_pixels(image, pixels)) for image in tests],
            "specks": [encode_image(with_pixels(with_specks(tests[0]), pixels))],
        }


@contextmanager
def station() -> Iterator[Station]:
    with TemporaryDirectory() as folder, Site(Path(folder)) as site:
        with site.service().database.write() as connection:
            token = create_token(connection, "benchmark", Role.ADMIN)
        server = site.start("serve", "--port", port := free_port())
        server.until(lambda: listens(port), "the server")
        url, headers = f"http://127.0.0.1:{port}", {"Authorization": f"Bearer {token}"}
        with httpx.Client(base_url=url, headers=headers, timeout=600, trust_env=False) as client:
            sign_in(client, token)
            yield Station(site, port, token, client)


def sign_in(client: httpx.Client, token: str) -> None:
    headers = {"X-CSRF-Token": "none"}
    client.post("/api/dashboard/session", json={"token": token}, headers=headers).raise_for_status()
