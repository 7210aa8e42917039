"""`sparsight tune`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from ...models.detection.options import Side
from ...models.errors import UsageError
from ...models.store.learning.tuning import list_rounds
from ...models.tuning.options import HELP, TuningOptions
from ...workers.examination import inspecting_version
from ..words import counted
from .arguments import AsJson, DatasetFolder, RecipeName, VersionNumber
from .output import note, print_json, print_table, say
from .session import follow, hand_in_dataset, open_service

_DEFAULT = TuningOptions()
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


def _option(name: str) -> Any:
    return typer.Option(help=HELP[name])


def tune(
    recipe: RecipeName,
    dataset: DatasetFolder,
    escape_rate: Annotated[float | None, _option("escape_rate")] = None,
    cost_ratio: Annotated[float | None, _option("cost_ratio")] = None,
    defect_rate: Annotated[float | None, _option("defect_rate")] = None,
    held_back: Annotated[float, _option("held_back")] = _DEFAULT.held_back,
    seed: Annotated[int, _option("seed")] = _DEFAULT.seed,
    activate: Annotated[bool, _option("activate")] = _DEFAULT.activate,
    search: Annotated[bool, _option("search")] = _DEFAULT.search,
    tolerance: Annotated[float, _option("tolerance")] = _DEFAULT.tolerance,
    max_rounds: Annotated[int, _option("max_rounds")] = _DEFAULT.max_rounds,
    steps: Annotated[int, _option("steps")] = _DEFAULT.steps,
    beta: Annotated[float, _option("beta")] = _DEFAULT.beta,
    kernel_size_px: Annotated[int | None, _option("kernel_size_px")] = None,
    min_size_px: Annotated[int | None, _option("min_size_px")] = None,
    max_size_px: Annotated[int | None, _option("max_size_px")] = None,
    min_sparsity: Annotated[float, _option("min_sparsity")] = _DEFAULT.min_sparsity,
    max_sparsity: Annotated[float | None, _option("max_sparsity")] = None,
    fewest_regions: Annotated[int, _option("fewest_regions")] = _DEFAULT.fewest_regions,
    most_regions: Annotated[int | None, _option("most_regions")] = None,
    min_threshold: Annotated[int, _option("min_threshold")] = _DEFAULT.min_threshold,
    max_threshold: Annotated[int, _option("max_threshold")] = _DEFAULT.max_threshold,
    threshold_side: Annotated[Side | None, _option("threshold_side")] = None,
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.png",
            help="Where to draw the search and the trade-off. Default: under SPARSIGHT_HOME.",
        ),
    ] = None,
    version: VersionNumber = None,
    as_json: AsJson = False,
) -> None:
    """Learn λ and η, and on request the limit, from labelled images, as a new version of RECIPE.

    Some images are held back. The new version becomes active only if it is no worse on them.
    """
    options = TuningOptions.of(**{k: v for k, v in locals().items() if k in HELP})
    if plot is not None and (plot.suffix.lower() != ".png" or plot.is_dir()):
        raise UsageError(f"--plot must name a .png file, not {plot}")
    with open_service() as service:
        tuned = inspecting_version(service, recipe, version)
        stored = hand_in_dataset(service, dataset)
        from ...workers.jobs.tuning.run import submit_tuning  # it loads numba, which --help spares

        job_id = submit_tuning(service, recipe, stored, options, version=tuned.number)
        result = follow(service, job_id, "Tuning")
        with service.database.read() as connection:
            rounds = list_rounds(connection, job_id)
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
    sides = result["verdicts_before"], result["verdicts_after"]
    for errors, among in (("escapes", "defective"), ("false_rejects", "good")):
        label = f"held-back {errors.replace('_', ' ')}"
        rows.append([label, *(f"{side[errors]} of {side[among]}" for side in sides)])
    atoms = (f"{result[f'atoms_{when}']:.1f}" for when in ("before", "after"))
    rows.append(["atoms in use (more is slower)", *atoms])
    print_table(["", f"version {result['parent']}", f"version {number}"], rows)
    say()
    say(f"{counted(images['tuning'], 'image')} tuned it and {images['held_back']} were held back.")
    if result["activated"]:
        say(f"Version {number} is now active: {result['reason']}.")
    else:
        say(f"Version {number} is not active: {result['reason']}.")
        command = shlex.join(["sparsight", "recipes", "activate", result["recipe"], str(number)])
        say(f"To use it all the same: {command}")
