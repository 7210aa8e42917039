"""Feed a server as fast as it will take images, each with bytes of its own."""

import json
import struct
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from itertools import count
from typing import Any

CLIENTS = 4
BATCH = 32
_BOUNDARY = b"between-two-frames"
_PART_HEAD = (
    b'--%b\r\nContent-Disposition: form-data; name="images"; filename="frame.png"\r\n\r\n'
) % _BOUNDARY
_END_CHUNK_BYTES = 12
_serials = count()


def made_unique(png: bytes) -> list[bytes | memoryview]:
    """The pieces of the same picture with a new comment, so that no storage has the file yet."""
    text, whole = b"tEXtserial\0%d" % next(_serials), memoryview(png)
    chunk = struct.pack(">I", len(text) - 4) + text + struct.pack(">I", zlib.crc32(text))
    return [whole[:-_END_CHUNK_BYTES], chunk + whole[-_END_CHUNK_BYTES:]]


def judged(answer: dict[str, Any]) -> dict[str, Any]:
    if answer.get("verdict") not in ("pass", "reject"):
        raise RuntimeError(f"no verdict: {answer}")
    return answer


class Feeder:
    """Sends frames as a camera's program would, with the standard library alone."""

    def __init__(self, port: int, token: str, frames: Sequence[bytes]) -> None:
        self._port, self._token, self._frames = port, token, frames
        self._parts = count()

    def connect(self) -> closing[HTTPConnection]:
        return closing(HTTPConnection("127.0.0.1", self._port))

    def send(self, connection: HTTPConnection, query: str = "") -> Any:
        part = next(self._parts)
        path = f"/recipes/part/inspections?line=1&lot=A&part_id={part}&{query}"
        pieces = made_unique(self._frames[part % len(self._frames)])
        return self._ask(connection, "POST", path, pieces)

    def stream(self, images: int) -> None:
        """Submit them all without waiting, and return once each has its verdict."""

        def feed(client: int) -> None:
            with self.connect() as connection:
                ids = [self.send(connection)["id"] for _ in range(client, images, CLIENTS)]
                for id in reversed(ids):
                    judged(self._ask(connection, "GET", f"/inspections/{id}?wait=300", []))

        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(feed, range(CLIENTS)))

    def stream_batches(self, images: int) -> None:
        """Submit them several to a request, and have each request wait for its verdicts."""

        def feed(first: int) -> None:
            pieces: list[Any] = []
            for part in range(first, min(first + BATCH, images)):
                pieces += [
                    _PART_HEAD,
                    *made_unique(self._frames[part % len(self._frames)]),
                    b"\r\n",
                ]
            pieces.append(b"--%b--\r\n" % _BOUNDARY)
            form = {"Content-Type": f"multipart/form-data; boundary={_BOUNDARY.decode()}"}
            path = "/recipes/part/inspections/batch?line=1&lot=A&wait=300"
            with self.connect() as connection:
                for answer in self._ask(connection, "POST", path, pieces, **form)["inspections"]:
                    judged(answer)

        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(feed, range(0, images, BATCH)))

    def _ask(
        self, connection: HTTPConnection, method: str, path: str, pieces: list[Any], **headers: str
    ) -> Any:
        size = str(sum(map(len, pieces)))
        headers |= {"Authorization": f"Bearer {self._token}", "Content-Length": size}
        connection.request(method, f"/api/v1{path}", pieces, headers)
        return json.load(connection.getresponse())
