"""`sparsight tune`."""

import shlex
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

from ...models.errors import UsageError
from ...models.store.learning.tuning import list_rounds
from ...models.tuning.options import HELP, TuningOptions
from ...workers.examination import inspecting_version
from ..words import counted, with_interval
from .arguments import AsJson, DatasetFolder, RecipeName, VersionNumber, add_flags
from .fitness import print_fitness, with_picture
from .output import note, print_json, print_table, say
from .session import follow, hand_in_dataset, open_service

_EVERYDAY = ("escape_rate", "cost_ratio", "defect_rate", "held_back", "seed", "activate", "search")
_LABELS = {
    "sparsity": "λ (sparsity)",
    "min_regions": "η (min regions)",
    "threshold_side": "threshold side",
    "threshold": "T (threshold)",
    "kernel_size_px": "S_k (kernel size)",
    "min_size_px": "D_l (min size)",
    "max_size_px": "D_u (max size)",
    "limit_scale": "limit scale",
}
_RATES = {
    "escapes": "held-back escapes",
    "labelled_false_rejects": "false rejects, labelled images",
    "false_rejects": "false rejects, with the training images",
}


def tune(
    recipe: RecipeName,
    dataset: DatasetFolder,
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.png",
            help="Where to draw the search and the trade-off. Default: under SPARSIGHT_HOME.",
        ),
    ] = None,
    version: VersionNumber = None,
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Learn λ and η, and on request the limit, from labelled images, as a new version of RECIPE.

    Some images are held back. The new version becomes active only if it is no worse on them,
    and if there are enough good images to show that it rejects few good parts.
    """
    options = TuningOptions.of(**given)
    if plot is not None and (plot.suffix.lower() != ".png" or plot.is_dir()):
        raise UsageError(f"--plot must name a .png file, not {plot}")
    with open_service() as service:
        tuned = inspecting_version(service, recipe, version)
        stored = hand_in_dataset(service, dataset)
        from ...workers.jobs.tuning.run import submit_tuning  # it loads numba, which --help spares

        job_id = submit_tuning(service, recipe, stored, options, version=tuned.number)
        result = with_picture(service, follow(service, job_id, "Tuning"))
        rounds = service.database.query(list_rounds, job_id)
        plot = plot or service.settings.folder("plots") / f"tuning-{job_id}.png"
    for line in result["notes"]:
        note(f"note: {line}")

    from ...models.archive import replacing
    from ...models.tuning.plot import draw_tuning

    try:
        with replacing(plot) as file:
            file.write(draw_tuning(rounds, result))
    except OSError as error:
        # The version exists and may be active, which the user must still be told.
        note(f"note: the plot cannot be saved as {plot} ({error.strerror})")
        plot = None
    if as_json:
        print_json(result | {"plot": plot and str(plot)})
    else:
        print_fitness(result)
        _print_outcome(result)
        if plot is not None:
            say(f"The plot: {plot}")


def _print_outcome(result: dict[str, Any]) -> None:
    images, search, number = result["images"], result["search"], result["version"]
    if search is not None:
        say(
            f"Searched {counted(search['rounds'], 'round')}: accuracy {search['accuracy']:.4f} on "
            f"the images tuned on, where an empty mask scores {search['empty_mask_accuracy']:.4f}."
        )
        say(result["applies"])
        say()
    old, new = result["parameters_before"], result["parameters"]
    rows = [
        [_LABELS[name], *(f"{v:g}" if isinstance(v, float) else v for v in (old[name], value))]
        for name, value in new.items()
        if value != old[name] or not name.endswith("_px")
    ]
    if result["accuracy_after"] is not None:
        label = f"held-back accuracy (empty mask {result['empty_mask_accuracy']:.4f})"
        rows.append([label, *(f"{result[f'accuracy_{when}']:.4f}" for when in ("before", "after"))])
    for name, label in _RATES.items():
        sides = (result[f"rates_{when}"][name] for when in ("before", "after"))
        rows.append([label, *map(with_interval, sides)])
    atoms = (f"{result[f'atoms_{when}']:.1f}" for when in ("before", "after"))
    rows.append(["good images in use (more is slower)", *atoms])
    print_table(["", f"version {result['parent']}", f"version {number}"], rows)
    say("In brackets: where the true rate lies, with 95% confidence.")
    say()
    say(f"{counted(images['tuning'], 'image')} tuned it and {images['held_back']} were held back.")
    if result["activated"]:
        say(f"Version {number} is now active: {result['reason']}.")
    else:
        say(f"Version {number} is not active: {result['reason']}.")
        command = shlex.join(["sparsight", "recipes", "activate", result["recipe"], str(number)])
        say(f"To use it all the same: {command}")


_FIELDS = sorted(fields(TuningOptions), key=lambda field: field.name not in _EVERYDAY)
add_flags(tune, [(f.name, f.type, typer.Option(help=HELP[f.name]), f.default) for f in _FIELDS])
