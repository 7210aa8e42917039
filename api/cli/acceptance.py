"""`sparsight report`."""

from pathlib import Path
from typing import Annotated

import typer

from ...models.archive import replacing
from ...models.errors import UsageError
from ...workers.examination import inspecting_version
from ...workers.jobs.acceptance import SHOT_MARK, submit_acceptance
from ..acceptance.page import report_page
from .arguments import AsJson, DatasetFolder, RecipeName, VersionNumber
from .output import Exit, note, print_json, say
from .reports import rate
from .session import follow, hand_in_dataset, open_service


def report(
    recipe: RecipeName,
    dataset: DatasetFolder,
    file: Annotated[Path, typer.Argument(metavar="FILE.html", help="Where to write the report.")],
    shot_mark: Annotated[
        str,
        typer.Option(help="Stands before the number of a shot, as in p17@1.png and p17@2.png."),
    ] = SHOT_MARK,
    version: VersionNumber = None,
    as_json: AsJson = False,
) -> None:
    """Test RECIPE on labelled images, and write an acceptance report that prints well to PDF.

    Exits with 3 if an image could not be inspected; the report then says that it is incomplete.
    """
    if file.suffix.lower() != ".html" or file.is_dir():
        raise UsageError(f"{file}: the report is an .html file. Print it to PDF from a browser")
    with open_service() as service:
        judge = inspecting_version(service, recipe, version)
        stored = hand_in_dataset(service, dataset)
        job_id = submit_acceptance(service, judge, stored, shot_mark=shot_mark)
        result = follow(service, job_id, "Testing")
        with replacing(file) as page:
            page.write(report_page(service, job_id).encode(errors="backslashreplace"))
    for line in result["notes"][len(stored.notes) :]:
        note(f"note: {line}")
    if as_json:
        print_json(result | {"report": str(file)})
    else:
        say(f"False rejects: {rate(result['false_rejects'])}")
        say(f"Escapes:       {rate(result['escapes'])}")
        say(f"The report: {file}. For a PDF, open it in a browser and print it.")
    for error in result["errors"]:
        note(f"error: {error}; it counts in no figure")
    raise typer.Exit(Exit.FAILED if result["errors"] else Exit.OK)
