"""Accept settled files, each exactly once, and recognise those that were accepted before."""

import re
import secrets
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from ...models.errors import UsageError
from ...models.store import watched
from ...models.store.inspections.recording import VIEWS_WITHIN_S, NewInspection, Origin
from ...models.store.watched import Taken
from ...workers.examination import inspecting_version
from ...workers.ingest.accepting import queue_inspections
from ...workers.ingest.files import COPY_THREADS
from ...workers.ingest.gate import Gate
from ...workers.service import Service
from .settling import Settled, stamp_of


@dataclass(frozen=True, kw_only=True)
class WatchedFolder:
    """A watched folder, and what is known about the images that arrive in it."""

    recipe: str
    folder: Path
    origin: Origin = field(default_factory=Origin)
    part_id: re.Pattern[str] | None = None
    """Searched for in the path below the folder; its first group, or all of it, is the part id."""
    views: tuple[str, ...] = ()
    views_within_s: float = VIEWS_WITHIN_S

    def origin_of(self, file: Settled) -> Origin:
        origin = self.origin
        if file.stamp.modified_ns > 0:
            written = datetime.fromtimestamp(file.stamp.modified_ns / 1e9, UTC)
            origin = replace(origin, captured_at=written)
        name = Path(file.path).relative_to(self.folder).as_posix()
        if self.part_id is not None and (found := self.part_id.search(name)):
            with suppress(UsageError):  # an unfit name costs the image its id, not its inspection
                origin = replace(origin, part_id=found[1 if self.part_id.groups else 0])
        return origin


def take(
    service: Service,
    gate: Gate,
    source: WatchedFolder,
    files: Sequence[Settled],
    known: Mapping[str, Taken],
) -> tuple[list[Taken], list[int]]:
    """Return a record of each file, and the inspections of those that were new."""
    version = inspecting_version(service, source.recipe)
    recipe_id = version.recipe_id
    contents = [(file.digest, file.stamp) for file in files]
    twins = service.database.query(watched.twins, recipe_id, contents)
    # Outside the transaction, because a share that hangs must not hold up the database.
    earlier: dict[str, Taken] = {}
    for file, candidates in zip(files, twins, strict=True):
        claimed = {each.id for each in earlier.values()}
        free = [each for each in candidates if each.id not in claimed]
        if same := _in_place(file, free) or _dated_back(file, known) or _moved(file, free):
            earlier[file.path] = same
    new = [file for file in files if file.path not in earlier]
    size_bytes = sum(len(file.data or b"") for file in new)

    def store(file: Settled) -> str | None:
        return None if file.data is None else service.take_in(file.data, digest=file.digest)

    with gate.admitting(len(new), size_bytes=size_bytes) if new else nullcontext():
        with ThreadPoolExecutor(COPY_THREADS) as pool:
            keys = pool.map(store, new)
            images = {
                file.path: NewInspection(
                    name=file.path,
                    key=key,
                    error=file.error,
                    origin=source.origin_of(file),
                    folder=str(source.folder),
                    old=file.old,
                    views=source.views,
                    views_within_s=source.views_within_s,
                )
                for file, key in zip(new, keys, strict=True)
            }
        records: list[Taken] = []
        with service.submitting() as transaction:
            connection = transaction.connection
            watched.lock_recipe(connection, recipe_id)
            twins = watched.twins(connection, recipe_id, contents)
            claimed = {each.id for each in earlier.values()}
            for file, candidates in zip(files, twins, strict=True):
                free = [each for each in candidates if each.id not in claimed]
                same = earlier.get(file.path) or _in_place(file, free)
                if same is not None:
                    images.pop(file.path, None)
                records.append(
                    watched.record(
                        connection, recipe_id, file.path, file.stamp, file.digest, same_as=same
                    )
                )
            ids = queue_inspections(transaction, version, list(images.values()))
    return records, ids


def delete_taken(file: Taken) -> bool:
    """Delete a file whose content is stored, and never a newer one that has taken its name."""
    path = Path(file.path)
    if stamp_of(file.path) != file.stamp:
        return False
    if path.parent.resolve() != path.parent:
        return False  # behind a link, and so not in the folder that was named
    # The name stays an image's, so that whatever is left under it is taken in its turn.
    aside = path.with_name(f"{path.stem[:50]}.{secrets.token_hex(4)}{path.suffix}")
    try:
        path.rename(aside)
    except FileNotFoundError:
        return False
    now = stamp_of(str(aside))
    if now is None or now[:2] != file.stamp[:2]:
        return False
    aside.unlink(missing_ok=True)
    return True


def _in_place(file: Settled, twins: Sequence[Taken]) -> Taken | None:
    here = (each for each in twins if each.path == file.path)
    return next((each for each in here if not each.deleted or each.stamp == file.stamp), None)


def _dated_back(file: Settled, known: Mapping[str, Taken]) -> Taken | None:
    """Copying tools write a file first, and then give it its original time."""
    last = known.get(file.path)
    earlier = last and file.stamp.modified_ns < last.stamp.modified_ns
    return last if last and earlier and last.content_hash == file.digest else None


def _moved(file: Settled, twins: Sequence[Taken]) -> Taken | None:
    """A twin that has left its place was renamed. One that is still there was copied."""
    if file.data is not None:
        for twin in twins:
            if not twin.deleted and stamp_of(twin.path) != twin.stamp:
                return twin
    return None
