"""Read a request's files into one spool, so that neither memory nor open files grow with them.

Starlette's form parser keeps a spool for each file, and a dataset may have 20,000.
"""

import asyncio
import hashlib
import io
import zipfile
import zlib
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass, field
from tempfile import SpooledTemporaryFile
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
_SINGLE_FILES = ("image", "roi", "usual_pose", "weights", "file")
ZIP_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    ValueError,
    OverflowError,
    OSError,
    NotImplementedError,
)


class UploadedFile(io.RawIOBase):
    """A stretch of a request's spool. Its files share that, so read them from one thread.

    `name` is as the client gave it: text, never to be used as a path.
    """

    def __init__(self, field: str, name: str, spool: IO[bytes], start: int, size: int) -> None:
        self.field, self.name, self.size = field, name, size
        self._spool, self._start, self._at = spool, start, 0
        self._max_members: int | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        at = (0, self._at, self.size)[whence] + offset
        if at < 0:
            raise OSError("a position before the start of the file")
        self._at = at
        return at

    def read(self, size: int | None = -1) -> bytes:
        left = max(0, self.size - self._at)
        size = left if size is None or size < 0 else min(size, left)
        # A zip's directory is read in one piece, which stops short of the record that ends it.
        if self._max_members and self._max_members * _ZIP_ENTRY_BYTES < size < left:
            raise TooLargeError(f"a dataset may hold at most {self._max_members} files")
        self._spool.seek(self._start + min(self._at, self.size))
        self._at += size
        return self._spool.read(size)

    def content(self) -> bytes:
        self.seek(0)
        return self.read()

    def digest(self) -> str:
        self.seek(0)
        digest = hashlib.sha256()
        while block := self.read(1 << 20):
            digest.update(block)
        return digest.hexdigest()

    def require_at_most(self, limit_mb: int) -> None:
        if self.size > limit_mb * 10**6:
            raise TooLargeError(f"{self.name or 'the image'} is over the limit of {limit_mb} MB")

    def require_few_members(self, max_files: int) -> None:
        """Call it before opening a zip, which loads its whole directory at ten times the size."""
        self._max_members = max_files
        try:
            # Whoever opens it next reports any damage.
            with suppress(*ZIP_DAMAGE):
                zipfile.ZipFile(self).close()
        finally:
            self._max_members = None


@dataclass
class Upload:
    files: list[UploadedFile] = field(default_factory=list)
    fields: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


class _Reader:
    """Sorts a body into files and fields."""

    def __init__(self, spool: IO[bytes], settings: Settings, max_files: int) -> None:
        self.upload = Upload()
        self.complete = False
        self._spool, self._settings, self._max_files = spool, settings, max_files
        self._pieces: list[bytes] = []
        self._parts = self._size = self._written = 0
        self.begin_part()

    def begin_part(self) -> None:
        self._start, self._field, self._name = self._size, "", ""
        self._header, self._text, self._is_file = b"", b"", True
        self._disposition = b""

    def add(self, data: bytes, start: int = 0, end: int | None = None) -> None:
        piece = data[start:end]
        if self._is_file:
            self._pieces.append(piece)
            self._size += len(piece)
        else:
            self._add_text(piece)

    def end_part(self) -> None:
        size = self._size - self._start
        if not self._is_file:
            self.upload.fields[self._field].append(decoded_text(self._text))
        elif size or self._name:  # a form sends neither for a file input left blank
            file = UploadedFile(self._field, self._name, self._spool, self._start, size)
            self.upload.files.append(file)
        self._parts += 1
        if len(self.upload.files) > self._max_files:
            raise TooLargeError(f"this request may hold at most {self._max_files} files")
        if self._parts > _FIELDS_PER_FILE * (self._max_files + 4):
            raise TooLargeError("this request holds too many fields")

    async def flush(self, *, last: bool = False) -> None:
        """Write to the spool in large steps, and off the event loop once it is on the disk."""
        if not last and self._size - self._written <= _IN_MEMORY_BYTES:
            return
        pieces, self._pieces, self._written = self._pieces, [], self._size
        if self._size <= _IN_MEMORY_BYTES:
            return self._spool.writelines(pieces)
        require_room(self._settings)
        await asyncio.to_thread(lambda: (self._spool.writelines(pieces), self._spool.flush()))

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
        raise OutageError(
            f"{here.uploads} uploads are under way (SPARSIGHT_MAX_UPLOADS)", cause="uploads"
        )
    cache = str(settings.folder("cache"))
    spool = SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=cache)  # noqa: SIM115
    here.uploads += 1
    try:
        reader = _Reader(spool, settings, max_files)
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
        with suppress(OSError):  # a full disk, which `flush` has reported
            spool.close()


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
            await reader.flush()
            stall.reschedule(loop.time() + _STALL_S)
    if parser is None:
        reader.end_part()
    elif not reader.complete:
        raise FormParserError("it ends before its last boundary")
    await reader.flush(last=True)
