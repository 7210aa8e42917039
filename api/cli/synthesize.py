"""`sparsight synthesize` and `label-sample`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from ...models.defects.options import SynthesisOptions
from ...models.defects.records import type_name
from ...models.errors import UsageError
from ...models.store.learning import samples as store
from ...models.store.learning.defect_types import get_type_set
from ...models.store.learning.samples import Pair, StoredSample
from ...models.store.recipes import get_version
from ...workers.jobs.types.synthesis import submit_synthesis
from ...workers.service import Service
from .arguments import AsJson, RecipeName, VersionNumber
from .output import note, print_json, print_table, say
from .progress import progress_bar
from .session import follow, open_service

_DEFAULTS = SynthesisOptions()


def synthesize(
    recipe: RecipeName,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Write a folder per pair here.")],
    first: Annotated[
        str | None, typer.Argument(metavar="TYPE_A", help="One type. Default: every pair.")
    ] = None,
    second: Annotated[str | None, typer.Argument(metavar="TYPE_B", help="The other.")] = None,
    count: Annotated[int, typer.Option(help="New samples for each pair.")] = 8,
    evaluate: Annotated[
        bool, typer.Option("--evaluate", help="Add the paper's leave-one-out evaluation.")
    ] = False,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="`textured`, or `paper`: open loop, as printed.")
    ] = _DEFAULTS.method,
    regression: Annotated[
        str, typer.Option(metavar="NAME", help="`elastic-net` or `least-squares`.")
    ] = _DEFAULTS.regression,
    number: VersionNumber = None,
    as_json: AsJson = False,
) -> None:
    """Draw defects that the classifier takes to be halfway between two types.

    Each pair gets its samples, a sheet of them beside the nearest real crops, and a strip from
    one type to the other. Correct what you disagree with by `sparsight label-sample`.
    """
    if first is not None and second is None:
        raise UsageError("name two types, or none for every pair")
    asked = None if first is None or second is None else (first, second)
    options = SynthesisOptions(method=method, regression=regression)
    for folder in (out, *out.parents):
        if folder.exists() and not folder.is_dir():
            raise UsageError(f"{folder}: is not a folder")
    with open_service() as service:
        with service.database.read() as connection:
            version = get_version(connection, recipe, number)
            type_set = get_type_set(connection, version)
        job_id = submit_synthesis(
            service, version, asked, count=count, options=options, evaluate=evaluate
        )
        result = follow(service, job_id, "Synthesising")
        with service.database.read() as connection:
            pairs = [
                store.get_pair(connection, type_set, *each["pair"]) for each in result["pairs"]
            ]
        if asked and type_name(asked[0]) != pairs[0].types[0]:
            pairs = [replace(pairs[0], types=pairs[0].types[::-1])]
        result |= {"pairs": [], "samples": [], "plot": None}
        with progress_bar("Writing pictures") as report:
            for pair in pairs:
                report(len(result["pairs"]) / len(pairs))
                files, samples = _write_pair(service, pair, job_id, out, evaluate)
                result["pairs"].append(pair.to_json() | files)
                result["samples"] += samples
        if evaluate:
            from ...workers.pictures.samples import distance_picture

            result["plot"] = _write(out / "distances.png", distance_picture(pairs))
    _show(result, as_json)


def label_sample(
    sample_id: Annotated[
        int, typer.Argument(metavar="ID", help="The number in the sample's file name.")
    ],
    label: Annotated[
        str | None, typer.Argument(metavar="TYPE", help='A type, or "false alarm".')
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Take its label back.")] = False,
    replaces: Annotated[
        str | None,
        typer.Option(metavar="TYPE", help="The label that someone else gave it, to change that."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say which type a synthesised sample shows. It joins the next `sparsight learn-types`."""
    if (label is None) != clear:
        raise UsageError("give either a type or --clear")
    with open_service() as service, service.database.write() as connection:
        sample = store.label_sample(connection, sample_id, label, replaces=replaces, is_admin=True)
    if as_json:
        print_json(sample.to_json())
    else:
        state = f"is labelled {sample.label}" if sample.label else "has no label"
        say(f"Sample {sample.id} {state}. `sparsight learn-types {sample.recipe}` applies that.")


def _write_pair(
    service: Service, pair: Pair, job_id: int, out: Path, evaluated: bool
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Returns what the pair's record gains, and its samples' records."""
    from ...workers.pictures.samples import sheet_picture, strip_picture

    files: dict[str, Any] = dict.fromkeys(("folder", "strip", "sheet", "held_out", "frames"))
    if pair.fit is None:
        return files, []
    with service.database.read() as connection:
        made = store.list_samples(connection, pair=pair, job_id=job_id, limit=None)[::-1]
        frames = store.strip_of(connection, pair)
    if frames[0].pair != pair.types:
        frames.reverse()
    made, frames = ([replace(each, pair=pair.types) for each in group] for group in (made, frames))
    folder = out / _folder_name(pair)

    def saved(sample: StoredSample, into: Path) -> dict[str, Any]:
        file = _write(into / f"synthetic-{sample.id}.png", service.storage.get(sample.key))
        return {"file": file, **sample.to_json()}

    files |= {
        "folder": str(folder),
        "strip": _write(folder / "strip.png", strip_picture(service, frames)),
        "sheet": _write(folder / "sheet.png", sheet_picture(service, made)),
        "frames": [saved(frame, folder / "frames") for frame in frames],
    }
    if evaluated and pair.fit.held_out_key:
        sheet = service.storage.get(pair.fit.held_out_key)
        files["held_out"] = _write(folder / "held-out.png", sheet)
    return files, [saved(sample, folder) for sample in made]


def _folder_name(pair: Pair) -> str:
    """Safe on any file system. Where that changes a name, the pair's id keeps folders apart."""
    plain = [re.sub(r"[^\w-]+", "_", name.lower())[:24].strip("-") for name in pair.types]
    name = "+".join(plain)
    return name if tuple(plain) == pair.types else f"{name}+{pair.id}"


def _write(path: Path, picture: Any) -> str:
    from ...models.imaging.decoding import encode_image

    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(picture if isinstance(picture, bytes) else encode_image(picture))
    return str(path)


def _show(result: dict[str, Any], as_json: bool) -> None:
    for pair in result["pairs"]:
        if pair["refusal"]:
            note(f"skipped: {pair['refusal']}")
    if as_json:
        print_json(result)
        return
    rows = []
    for pair in filter(lambda each: each["folder"], result["pairs"]):
        met = [each["on_boundary"] for each in result["samples"] if each["pair"] == pair["pair"]]
        rows.append([" / ".join(pair["pair"]), f"{sum(met)} of {len(met)}", pair["folder"]])
    print_table(["pair", "on the boundary", "folder"], rows)
    if topped_up := sum(pair["note"] is not None for pair in result["pairs"]):
        say(
            f"For {topped_up} of {len(rows)} pairs, few real crops lie on the boundary, so the "
            "model was topped up with the next nearest."
        )
    if scores := result["evaluation"]:
        say(
            f"Of {scores['samples']} held-out crops, redrawn, {scores['within_own_e_dom']:.1%} lie "
            f"within their pair's E_dom and {scores['within_mean_e_dom']:.1%} within the mean: "
            f"{result['plot']}"
        )
