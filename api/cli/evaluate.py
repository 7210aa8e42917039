"""`sparsight evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from ...models.errors import UsageError
from ...workers.examination import inspecting_version
from ...workers.jobs.evaluation import submit_evaluation
from .arguments import AsJson, DatasetFolder, RecipeName, VersionNumber
from .output import Exit, note, print_json, say
from .reports import print_evaluation
from .session import follow, hand_in_dataset, open_service, save_picture


def evaluate(
    recipe: RecipeName,
    dataset: DatasetFolder,
    sheet: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.png",
            help="Where to draw the worst misses. Default: under SPARSIGHT_HOME.",
        ),
    ] = None,
    beta: Annotated[
        float, typer.Option(min=0, max=1, help="β: the weight of defect pixels in the accuracy.")
    ] = 0.5,
    version: VersionNumber = None,
    as_json: AsJson = False,
) -> None:
    """Measure RECIPE on labelled images, and draw its worst misses. No inspection is stored.

    Exits with 3 if an image could not be inspected; the figures then cover the others.
    """
    if sheet is not None and (sheet.suffix.lower() != ".png" or sheet.is_dir()):
        raise UsageError(f"--sheet must name a .png file, not {sheet}")
    with open_service() as service:
        judge = inspecting_version(service, recipe, version)
        stored = hand_in_dataset(service, dataset)
        job_id = submit_evaluation(service, judge, stored, beta=beta)
        result = follow(service, job_id, "Evaluating")
        sheet = sheet or service.settings.folder("sheets") / f"evaluation-{job_id}.png"
        save_picture(service, result.pop("sheet_key"), sheet)
    for line in result["notes"][len(stored.notes) :]:
        note(f"note: {line}")
    if as_json:
        print_json(result | {"sheet": str(sheet)})
    else:
        print_evaluation(result)
        say(f"The worst misses: {sheet}")
    for error in result["errors"]:
        note(f"error: {error}; it counts in no figure")
    raise typer.Exit(Exit.FAILED if result["errors"] else Exit.OK)
