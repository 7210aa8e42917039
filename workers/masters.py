"""Add master samples to a recipe, and try a version on their stored images."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from ..models.detection.records import Verdict
from ..models.errors import ImageError
from ..models.store import recipes
from ..models.store.errors import DamagedFileError, NotFoundError
from ..models.store.files.storage import StoredFile
from ..models.store.masters import samples
from ..models.store.masters.samples import Master
from ..models.store.names import file_name
from ..models.store.recipes import Contents, Version
from .examination import examine, load_image
from .service import Service


def add_masters(
    service: Service, recipe: str, files: Sequence[StoredFile], *, expected: Verdict
) -> list[str]:
    """Each is named after its file. Returns what the version in use gets wrong about them.

    That is no reason to refuse one: a defect that is missed today makes a good master.
    """
    samples.require_few(len(files))
    with service.database.read() as connection:
        found = recipes.get_recipe(connection, recipe)
        version = recipes.get_version(
            connection, recipe, found.active_number or found.latest_number
        )
    version.require_model()
    new, faults = [], []
    for file in files:
        load_image(service, file)  # refuses a file that is no image
        master = Master(PurePosixPath(file_name(file.name)).stem, file.key, expected)
        verdict, cause = _judge(service, version, master)
        whole_frame = verdict is expected is Verdict.REJECT and cause is not None
        new.append(master := replace(master, whole_frame=whole_frame))
        faults.append(master.fault(verdict, cause))
    service.database.commit(samples.add_masters, found.id, new)
    return list(filter(None, faults))


def master_faults(service: Service, recipe: str, contents: Contents) -> list[str]:
    """What a version with these contents would get wrong about the stored masters."""
    with service.database.read() as connection:
        found = recipes.find_recipe(connection, recipe)
        if found is None or not (masters := samples.list_masters(connection, found.id)):
            return []
        latest = recipes.get_version(connection, recipe, found.latest_number)
    version = replace(latest, id=0, contents=contents, removed_at=None)
    faults = (master.fault(*_judge(service, version, master)) for master in masters)
    return list(filter(None, faults))


def _judge(service: Service, version: Version, master: Master) -> tuple[Verdict, str | None]:
    if version.contents.detector_key is None:
        return Verdict.ERROR, "the version holds defect types only"
    try:
        inspection = examine(service, version, StoredFile(master.name, master.key)).inspection
    except (ImageError, NotFoundError, DamagedFileError) as error:
        return Verdict.ERROR, str(error)
    return inspection.verdict, inspection.reason
