"""`sparsight inspect`."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from ...models.detection.records import Verdict
from ...models.errors import UsageError
from ...models.imaging.files import overlay_paths
from ...models.store.inspections.recording import Origin
from ...models.store.inspections.results import Result
from ...models.store.recipes import Version
from ...workers.examination import inspecting_version
from ...workers.ingest.file_stream import inspect_files
from ...workers.ingest.files import images_under
from ...workers.service import Service
from ..words import counted
from .arguments import AsJson, RecipeName, VersionNumber, expand_wildcards
from .output import Exit, answer, note
from .progress import progress_bar
from .session import obstacle_notice, open_service, save_picture

_Stored = Annotated[str | None, typer.Option(help="Stored with each result.")]


def inspect(
    recipe: RecipeName,
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH", help="Files or folders.", readable=False, callback=expand_wildcards
        ),
    ],
    overlays: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Draw each result into this folder.")
    ] = None,
    version: VersionNumber = None,
    part_id: _Stored = None,
    lot: _Stored = None,
    line: _Stored = None,
    camera: _Stored = None,
    as_json: AsJson = False,
) -> None:
    """Judge images with RECIPE and store the results. A score of 1.0 is the limit.

    Exits with 0 if all pass, 1 on a reject, and 3 if an image could not be inspected.
    """
    origin = Origin(part_id=part_id, lot=lot, line=line, camera=camera)
    with open_service() as service:
        judge = inspecting_version(service, recipe, version)
        images = images_under(paths)
        if overlays is not None:
            images = _without_earlier_overlays(images, paths, overlays)
        verdicts = inspect_and_print(
            service, judge, images, origin=origin, overlays=overlays, as_json=as_json
        )
    raise typer.Exit(exit_code(verdicts))


def inspect_and_print(
    service: Service,
    version: Version,
    images: Sequence[Path],
    *,
    origin: Origin | None = None,
    overlays: Path | None = None,
    as_json: bool = False,
) -> Counter[Verdict | None]:
    """Print each result as it arrives, in order, and count the verdicts."""
    targets = []
    if overlays is not None:
        try:
            overlays.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"{overlays}: cannot be made a folder ({error.strerror})") from None
        targets = overlay_paths(images, overlays)
    verdicts: Counter[Verdict | None] = Counter()
    explain = obstacle_notice(service)
    stream = inspect_files(
        service, version, images, origin=origin, overlays=bool(targets), on_idle=explain
    )
    with progress_bar("Inspecting") as report, closing(stream):
        for index, result in enumerate(stream):
            if result.overlay_key is not None:
                save_picture(service, result.overlay_key, targets[index])
            elif targets:
                targets[index].unlink(missing_ok=True)  # an earlier run's PASS must not stand
            print_result(result, as_json=as_json)
            verdicts[result.verdict] += 1
            report((index + 1) / len(images))
    if len(images) > 1:
        counts = ", ".join(f"{verdicts[verdict]:,} {verdict}" for verdict in Verdict)
        note(f"{counted(len(images), 'image')}: {counts}")
    return verdicts


def print_result(result: Result, *, as_json: bool) -> None:
    answer(as_json, result.to_json(), result_line(result))


def result_line(result: Result) -> str:
    if result.verdict is None:
        return f"{'pending':<13} {result.image}"
    if result.verdict is Verdict.ERROR:
        return f"{'error':<13} {result.error}"
    line = f"{result.verdict:<6} {result.score:6.2f} {result.image}"
    if result.reason:
        return f"{line}: {result.reason}"
    allowed = f" ({counted(len(result.allowed), 'allowed defect')})" if result.allowed else ""
    if not result.regions:
        return f"{line}{f': grade {result.grade}' if result.grade else ''}{allowed}"
    worst, more = result.regions[0], len(result.regions) - 1
    place = f"{worst.width}×{worst.height} at ({worst.x}, {worst.y})"
    place += f", {worst.length_text} long" if worst.length_text else ""
    place += f", in {worst.zone}" if worst.zone else ""
    return f"{line}: {worst.type or 'defect'} {place}{f' and {more} more' if more else ''}{allowed}"


def exit_code(verdicts: Counter[Verdict | None]) -> Exit:
    if verdicts[Verdict.ERROR]:
        return Exit.FAILED
    return Exit.REJECT if verdicts[Verdict.REJECT] else Exit.OK


def _without_earlier_overlays(images: list[Path], named: list[Path], folder: Path) -> list[Path]:
    """With the overlays inside an inspected folder, a second run would take them for parts."""
    folder = folder.resolve()
    kept = [
        image
        for image in images
        if not image.name.endswith(".overlay.png")
        or image in named
        or not image.resolve().is_relative_to(folder)
    ]
    if not kept:
        raise UsageError(f"{named[0]}: the folder holds only overlays")
    return kept
