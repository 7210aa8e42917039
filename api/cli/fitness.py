"""Whether a version is fit for the line, with the picture of its self-test."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ...models.store.errors import DamagedFileError, NotFoundError
from ...models.store.files.storage import content_hash
from ...models.store.recipes import get_version
from ...workers.service import Service
from .output import say


def with_picture(service: Service, shown: Mapping[str, Any]) -> dict[str, Any]:
    """The JSON of a version, or of a job that made one, with its self-test's `picture` file."""
    from ...models.archive import replacing
    from ...workers.pictures.versions import self_test_picture

    version, path = service.database.query(get_version, shown["recipe"], shown["version"]), None
    if version.contents.fitness and (key := version.contents.detector_key):
        # A damaged model or a full disk must not keep the report from the user.
        with suppress(DamagedFileError, NotFoundError, OSError):
            data = self_test_picture(service, version).data
            target = service.settings.folder("sheets") / f"self-test-{content_hash(key)[:12]}.jpg"
            with replacing(target) as file:
                file.write(data)
            path = str(target)
    return {**shown, "picture": path}


def print_fitness(shown: Mapping[str, Any]) -> None:
    """`shown` comes from `with_picture`."""
    if (assessment := shown["assessment"]) is None:
        return
    say(assessment["headline"])
    for finding in assessment["findings"]:
        say(f"  {finding['cause']}")
        say(f"  Next: {finding['next_step']}")
    for sentence in filter(None, (*assessment["notes"], assessment["caution"])):
        say(sentence)
    if shown["picture"]:
        say(f"A picture of what it inspects, finds and misses: {shown['picture']}")
    say()
