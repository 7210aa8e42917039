"""Read a request's files into one spool, so that neither memory nor open files grow with them."""

import asyncio
import hashlib
import io
import zipfile
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing, suppress
from dataclasses import dataclass, field
from tempfile import TemporaryFile
from typing import IO, Any

from fastapi import HTTPException, Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from ...models.errors import UsageError
from ...models.settings import Settings
from ...models.store.errors import OutageError
from ...workers.ingest.disk import require_room
from ...workers.ingest.gate import TooLargeError
from .context import Context
from .queries import decoded_text

_IN_MEMORY_BYTES = 8 * 10**6
_MAX_TEXT_BYTES = 4096
_FIELDS_PER_FILE = 8
_STALL_S = 60
_ZIP_ENTRY_BYTES = 1024
_SINGLE_FILES = ("image", "roi", "file")


class _Spool:
    """Bytes that stay in memory if they are few, and otherwise go to a temporary file."""

    def __init__(self, settings: Settings) -> None:
        self.file: IO[bytes] = io.BytesIO()
        self.size = self.held = 0
        self._settings = settings
        self._pieces: list[bytes] = []

    def add(self, piece: bytes) -> None:
        self._pieces.append(piece)
        self.size += len(piece)
        self.held += len(piece)

    def spill(self) -> None:
        require_room(self._settings)
        if isinstance(self.file, io.BytesIO):
            self.file = TemporaryFile(dir=self._settings.folder("cache"))  # noqa: SIM115
        self.file.writelines(self._pieces)
        self.file.flush()
        self._pieces, self.held = [], 0

    async def settle(self, *, last: bool = False) -> None:
        if self.size <= _IN_MEMORY_BYTES:
            if last:  # the one copy of a usual image: reading all of it shares these bytes
                self.file, self._pieces = io.BytesIO(b"".join(self._pieces)), []
        elif last or self.held > _IN_MEMORY_BYTES:
            await asyncio.to_thread(self.spill)

    def close(self) -> None:
        with suppress(OSError):  # a full disk, which `spill` has reported
            self.file.close()


class _Stretch(io.RawIOBase):
    """A stretch of the spool, as a file of its own."""

    def __init__(self, spool: _Spool, start: int, size: int) -> None:
        self._spool, self._start, self._size, self._at = spool, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        at = (0, self._at, self._size)[whence] + offset
        if at < 0:
            raise OSError("a position before the start of the file")
        self._at = at
        return at

    def read(self, size: int | None = -1) -> bytes:
        left = self._size - self._at
        if left <= 0:
            return b""
        self._spool.file.seek(self._start + self._at)
        data = self._spool.file.read(left if size is None or size < 0 else min(size, left))
        self._at += len(data)
        return data


@dataclass(frozen=True)
class Incoming:
    """An uploaded file. Those of one request share a spool, so read them from one thread."""

    field: str
    name: str
    """As the client gave it: text, never to be used as a path."""
    size: int
    file: Any

    def read(self) -> bytes:
        self.file.seek(0)
        return self.file.read()

    def digest(self) -> str:
        digest = hashlib.sha256()
        self.file.seek(0)
        while block := self.file.read(1 << 20):
            digest.update(block)
        return digest.hexdigest()

    def require_at_most(self, limit_mb: int) -> None:
        if self.size > limit_mb * 10**6:
            raise TooLargeError(f"{self.name or 'the image'} is over the limit of {limit_mb} MB")

    def require_few_members(self, max_files: int) -> None:
        """Call it before opening a zip, which loads its whole directory at ten times the size."""
        with suppress(zipfile.BadZipFile, OSError):  # whoever opens it reports the damage
            end = zipfile._EndRecData(self.file)  # pyright: ignore[reportAttributeAccessIssue]
            if end and end[zipfile._ECD_SIZE] > max_files * _ZIP_ENTRY_BYTES:  # pyright: ignore[reportAttributeAccessIssue]
                raise TooLargeError(f"a dataset may hold at most {max_files} files")


@dataclass
class Upload:
    files: list[Incoming] = field(default_factory=list)
    fields: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


class _Reader:
    """Sorts a body into files and fields."""

    def __init__(self, spool: _Spool, max_files: int) -> None:
        self.upload = Upload()
        self.complete = False
        self.spool, self._max_files = spool, max_files
        self._parts = 0
        self.begin_part()

    def begin_part(self) -> None:
        self._start, self._field, self._name = self.spool.size, "", ""
        self._header, self._text, self._is_file = b"", b"", True
        self._disposition = b""

    def add(self, data: bytes, start: int = 0, end: int | None = None) -> None:
        piece = data[start:end]
        if self._is_file:
            self.spool.add(piece)
        else:
            self._add_text(piece)

    def end_part(self) -> None:
        size = self.spool.size - self._start
        if not self._is_file:
            self.upload.fields[self._field].append(decoded_text(self._text))
        elif size or self._name:  # a form sends neither for a file input left blank
            file = _Stretch(self.spool, self._start, size)
            self.upload.files.append(Incoming(self._field, self._name, size, file))
        self._parts += 1
        if len(self.upload.files) > self._max_files:
            raise TooLargeError(f"this request may hold at most {self._max_files} files")
        if self._parts > _FIELDS_PER_FILE * (self._max_files + 4):
            raise TooLargeError("this request holds too many fields")

    def parser(self, boundary: bytes) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_part_begin": self.begin_part,
                "on_header_field": self._header_name,
                "on_header_value": lambda data, start, end: self._add_text(data[start:end]),
                "on_header_end": self._end_header,
                "on_headers_finished": self._end_headers,
                "on_part_data": self.add,
                "on_part_end": self.end_part,
                "on_end": lambda: setattr(self, "complete", True),
            },
        )

    def _add_text(self, piece: bytes) -> None:
        self._text += piece
        if len(self._text) > _MAX_TEXT_BYTES:
            raise TooLargeError(
                f"a text field holds at most {_MAX_TEXT_BYTES} bytes; a file needs a file name "
                "(with curl: -F image=@FILE)"
            )

    def _header_name(self, data: bytes, start: int, end: int) -> None:
        self._header = (self._header + data[start:end])[:64]

    def _end_header(self) -> None:
        if self._header.lower() == b"content-disposition":
            self._disposition = self._text
        self._header = self._text = b""

    def _end_headers(self) -> None:
        options = parse_options_header(self._disposition)[1]
        self._field = decoded_text(options.get(b"name", b""))
        self._name = decoded_text(options.get(b"filename", b""))
        self._is_file = b"filename" in options


@asynccontextmanager
async def receive(request: Request, *, limit_mb: int, max_files: int) -> AsyncIterator[Upload]:
    """A multipart form; or any other body, as one file without a name."""
    here: Context = request.app.state.context
    settings = here.service.settings
    request.state.own_body_limit = True
    too_large = TooLargeError(f"this request's body may hold at most {limit_mb} MB")
    announced = int(request.headers.get("content-length", 0))
    if announced > limit_mb * 10**6:
        raise too_large
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise UsageError("send the body without a Content-Encoding")
    require_room(settings, announced)
    if here.uploads >= here.limits.max_uploads:
        raise OutageError(f"{here.uploads} uploads are under way (SPARSIGHT_MAX_UPLOADS)")
    here.uploads += 1
    try:
        with closing(_Spool(settings)) as spool:
            reader = _Reader(spool, max_files)
            try:
                await _read(request, reader, limit_mb * 10**6, too_large)
            except TimeoutError:
                raise HTTPException(408, f"no data arrived for {_STALL_S} s") from None
            except OSError as error:
                raise OutageError(f"the upload cannot be kept: {error.strerror}") from error
            except FormParserError as error:
                raise HTTPException(400, f"the multipart body is damaged: {error}") from None
            # A form also sends the fields that were left blank.
            fields = {name: texts for name, texts in reader.upload.fields.items() if any(texts)}
            yield Upload(reader.upload.files, defaultdict(list, fields))
    finally:
        here.uploads -= 1


def receive_dataset(request: Request) -> AbstractAsyncContextManager[Upload]:
    limits = request.app.state.context.limits
    return receive(request, limit_mb=limits.max_dataset_mb, max_files=limits.max_dataset_files)


def upload_body(
    description: str, *, raw: str | None = None, required: bool = True, **fields: str
) -> dict[str, Any]:
    """The `openapi_extra` of a route that calls `receive`. `fields` describes each file field."""
    file = {"type": "string", "format": "binary"}
    several = {"type": "array", "items": file}
    properties = {
        name: (file if name in _SINGLE_FILES else several) | {"description": text}
        for name, text in fields.items()
    }
    form = {"type": "object", "properties": properties}
    content: dict[str, Any] = {"multipart/form-data": {"schema": form}}
    if raw is not None:
        content[raw] = {"schema": file}
    return {"requestBody": {"description": description, "required": required, "content": content}}


async def _read(request: Request, reader: _Reader, max_bytes: int, too_large: Exception) -> None:
    media_type, options = parse_options_header(request.headers.get("content-type", ""))
    parser = None
    if media_type.lower() == b"multipart/form-data":
        if not options.get(b"boundary"):
            raise FormParserError("its Content-Type names no boundary")
        parser = reader.parser(options[b"boundary"])
    loop, received = asyncio.get_running_loop(), 0
    async with asyncio.timeout(_STALL_S) as stall:
        async for chunk in request.stream():
            received += len(chunk)
            if received > max_bytes:
                raise too_large
            (parser.write if parser else reader.add)(chunk)
            await reader.spool.settle()
            stall.reschedule(loop.time() + _STALL_S)
    if parser is None:
        reader.end_part()
    elif not reader.complete:
        raise FormParserError("it ends before its last boundary")
    await reader.spool.settle(last=True)
