"""One version of a recipe as one file: an uncompressed zip of a manifest and its stored files."""

import hashlib
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, BinaryIO, cast
from zipfile import ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from pydantic import TypeAdapter, ValidationError

from ...models.detection.records import Fitness
from ...models.errors import ArchiveError, UsageError
from ...models.specification.records import Specification
from ...models.store.errors import NotFoundError
from ...models.store.examples import Example, examples_of
from ...models.store.files.storage import Category, StoredFile, content_hash, is_key
from ...models.store.learning.defect_types import add_type_set, find_type_set, sources_of
from ...models.store.names import checked_name
from ...models.store.recipes import Contents, Version, active_version, add_version, training_images
from .. import activation
from ..ingest.disk import require_room
from ..masters import master_faults
from ..service import Service

if TYPE_CHECKING:
    from ...models.detection.detector import Detector

SUFFIX = ".sparsight"
FORMAT = 2
"""For a version with a specification, which an earlier release would drop unseen. Else it is 1."""
_KIND = "sparsight recipe"
_MANIFEST = "recipe.json"
_DAMAGE = (BadZipFile, EOFError, LookupError, RuntimeError, TypeError, ValueError, zlib.error)


@dataclass(frozen=True)
class _Types:
    report: dict[str, Any]
    sources: dict[str, Any]
    files: list[str]


@dataclass(frozen=True)
class _Manifest:
    recipe: str
    version: int
    note: str
    contents: Contents
    images: list[StoredFile]
    types: _Types | None
    examples: tuple[Example, ...] = ()

    @property
    def keys(self) -> list[str]:
        own = [key for name, key in vars(self.contents).items() if name.endswith("_key") and key]
        learned_from = [image.key for image in self.images]
        learned_from += [key for example in self.examples for key in example.keys]
        return list(dict.fromkeys(own + learned_from + (self.types.files if self.types else [])))


def export_recipe(
    service: Service, version: Version, file: BinaryIO, *, images: bool = True
) -> None:
    """Without the `images` that it learned from, it inspects alike but cannot be tuned."""
    version.require_model()
    with service.database.read() as connection:
        good = training_images(connection, version.id) if images else []
        examples = tuple(examples_of(connection, version.id)) if images else ()
        types = None
        if type_set := find_type_set(connection, version):
            sources = sources_of(connection, type_set)
            types = _Types(type_set.report, sources, _source_keys(sources) if images else [])
    if types is not None:  # an earlier import may have come without them
        types = replace(types, files=[key for key in types.files if _is_stored(service, key)])
    manifest = _Manifest(
        version.recipe, version.number, version.note, version.contents, good, types, examples
    )
    with ZipFile(file, "w") as archive:
        needed = FORMAT if version.contents.specification else 1
        text = json.dumps({"kind": _KIND, "format": needed, **asdict(manifest)}, indent=1)
        archive.writestr(ZipInfo(_MANIFEST), text)
        for key in manifest.keys:
            with archive.open(ZipInfo(key), "w", force_zip64=True) as member:
                service.storage.copy_to(key, member)


def import_recipe(
    service: Service,
    file: BinaryIO,
    *,
    name: str | None = None,
    activate: bool = False,
    source: str = "the file",
) -> Version:
    """Add the file as the next version. It replaces an active one only with `activate`."""
    size_bytes = file.seek(0, os.SEEK_END)
    with _reading(source), ZipFile(file) as archive:
        members = archive.infolist()
        # So nothing in it can be larger than the file itself.
        if any(member.compress_type != ZIP_STORED for member in members):
            raise ValueError("it is a compressed archive; unpack it if the recipe is inside")
        if sum(member.compress_size for member in members) > size_bytes:
            raise ValueError("its parts overlap")
        manifest = _read_manifest(archive, source)
        recipe = checked_name(manifest.recipe if name is None else name, "the recipe's name")
        require_room(service.settings, size_bytes)
        for key in manifest.keys:
            if not is_key(key) or hashlib.sha256(archive.read(key)).hexdigest() != content_hash(
                key
            ):
                raise ValueError(f"the checksum of {key[:80]} is wrong")
        for key in manifest.keys:
            service.storage.put(archive.read(key), cast(Category, key.partition("/")[0]))
        contents = _checked(service, manifest)
    note = f"imported: version {manifest.version} of {manifest.recipe} ({manifest.note})"
    misjudges = bool(master_faults(service, recipe, contents))
    with service.database.write() as connection:
        first = (
            not misjudges
            and active_version(connection, recipe) is None
            and contents.fitness != Fitness.UNFIT
        )
        version = add_version(
            connection,
            recipe,
            contents,
            note=note,
            images=manifest.images,
            examples=manifest.examples,
            activate=first,
        )
        if manifest.types is not None:
            add_type_set(connection, version, **vars(manifest.types))
    if activate and not first:
        return activation.activate(service, recipe, version.number, note=note)
    return version


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, OSError) as error:
        cause = str(error)
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        raise ArchiveError(f"{source} is damaged or is no exported recipe: {cause}") from error


def _read_manifest(archive: ZipFile, source: str) -> _Manifest:
    fields = json.loads(archive.read(_MANIFEST))
    if fields["kind"] != _KIND:
        raise ValueError("it is of another kind")
    if fields["format"] > FORMAT:
        raise ArchiveError(f"{source} is from a later release: upgrade Sparsight")
    return TypeAdapter(_Manifest).validate_python(fields)


def _checked(service: Service, manifest: _Manifest) -> Contents:
    """Open the models now, so that a line never switches to a version that cannot inspect."""
    contents = manifest.contents
    if not 0 < contents.limit_scale < float("inf"):
        raise ValueError(f"its limit is {contents.limit_scale}")
    if (contents.types_key is None) != (manifest.types is None):
        raise ValueError("its defect types are incomplete")
    if contents.detector_key is None and contents.types_key is None:
        raise ValueError("it holds no model")
    if labels := [example.label for example in manifest.examples if example.label]:
        from ...models.imaging.datasets.labels import Label

        TypeAdapter(list[Label]).validate_python(labels)
    try:
        if contents.types_key is not None and manifest.types is not None:
            from ...models.defects.classifier import TypeClassifier

            classifier = service.loader.model(contents.types_key, TypeClassifier.load)
            _source_keys(manifest.types.sources)
            if list(classifier.types) != manifest.types.report["types"]:
                raise ValueError("its defect types are not those of its model")
        if contents.detector_key is not None:
            from ...models.detection.detector import Detector

            detector = service.loader.model(contents.detector_key, Detector.load)
            height, width = map(int, detector.shape[:2])
            described = {"options": asdict(detector.options), "report": asdict(detector.report)}
            _require_fitting(contents, detector)
            contents = replace(contents, height=height, width=width, **described)
    except ArchiveError as error:  # its message names a path in the storage
        raise ValueError("this release cannot open its model") from error
    return contents


def _require_fitting(contents: Contents, detector: "Detector") -> None:
    try:
        detector.require_zones(Specification.of(contents.specification or {}))
    except UsageError as error:
        raise ValueError(f"its specification is wrong: {error}") from error


def _source_keys(sources: dict[str, Any]) -> list[str]:
    from ..jobs.types.fitting import TypeSources

    return list(TypeSources.from_json(sources).keys)


def _is_stored(service: Service, key: str) -> bool:
    remote = service.storage.remote
    try:
        service.storage.read(key, os.stat if remote is None else remote.info)
    except NotFoundError:
        return False
    return True
