"""`sparsight recipes`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from ...models.detection.records import Fitness
from ...models.errors import UsageError
from ...models.specification.records import Specification
from ...models.specification.sentences import sentences
from ...models.store import recipe_removal, recipes
from ...models.store.files.storage import StoredFile, content_hash
from ...models.store.recipes import Version
from ...workers import activation
from ...workers.maintenance.recipes import delete_recipe
from ...workers.service import Service
from .arguments import AsJson, RecipeName, VersionNumber, stands_alone
from .fitness import with_picture
from .output import Exit, answer, note, print_json, print_table, say
from .reports import FIGURES, print_version, rate
from .session import follow, hand_in_dataset, open_service

app = typer.Typer()
_DEFINED = {
    "atoms": "atoms (good images kept to compare with)",
    "max_atoms": "max_atoms (most good images kept)",
}
_Number = Annotated[int, typer.Argument(metavar="VERSION", help="A version's number.")]
_AllowEscapes = Annotated[
    bool,
    typer.Option("--allow-escapes", help="Even if it passes more of the confirmed defects."),
]


@app.callback(invoke_without_command=True)
def _recipes(context: typer.Context, as_json: AsJson = False) -> None:
    """List, rename or delete recipes, compare and activate their versions, or move a limit."""
    if stands_alone(context, as_json):
        list_recipes(as_json=as_json)


@app.command("list")
def list_recipes(
    recipe: Annotated[str | None, typer.Argument(help="List this recipe's versions.")] = None,
    as_json: AsJson = False,
) -> None:
    """Each recipe with its active version, or all the versions of one."""
    with open_service() as service, service.database.read() as connection:
        if recipe is not None:
            versions = recipes.list_versions(connection, recipe)
        else:
            versions = [
                recipes.current_version(connection, each.name)
                for each in recipes.list_recipes(connection)
            ]
    if as_json:
        key = "recipes" if recipe is None else "versions"
        print_json({key: [version.to_json() for version in versions]})
    elif versions:
        headings = [
            "Recipe",
            "Version",
            "Active",
            "Fitness",
            "Method",
            "Size",
            "Types",
            "Created",
            "Note",
        ]
        print_table(headings, map(_row, versions))
        for name in dict.fromkeys(each.recipe for each in versions if _is_untested(each)):
            command = shlex.join(["sparsight", "train", name])
            say(
                f"{name}: a version from Sparsight 0.2.0 or earlier may let real defects pass. "
                f"`{command}` trains it again from its stored images."
            )
    else:
        say("There is no recipe yet: `sparsight train RECIPE GOOD_DIR` makes one.")


@app.command()
def show(
    recipe: RecipeName,
    number: Annotated[
        int | None, typer.Argument(metavar="[VERSION]", help="Default: the active one.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """A version's training report and parameters, and when it was put to use."""
    with open_service() as service:
        version = service.database.query(recipes.current_version, recipe, number)
        history = service.database.query(recipes.list_activations, recipe)
        shown = with_picture(service, version.to_json())
    history = [each for each in history if each.number == version.number]
    if as_json:
        times = [{"at": each.created_at.isoformat(), "note": each.note} for each in history]
        print_json(shown | {"activations": times})
        return
    print_version(shown)
    if options := version.contents.options:
        say()
        print_table(
            ["Parameter", "Value"], ([_DEFINED.get(k, k), _text(v)] for k, v in options.items())
        )
    if history:
        say()
        print_table(["Put to use", "Why"], ([each.created_at, each.note] for each in history))


@app.command("usual-image")
def usual_image(
    recipe: RecipeName,
    file: Annotated[Path, typer.Argument(metavar="FILE.png", help="Where to write it.")],
    version: VersionNumber = None,
    as_json: AsJson = False,
) -> None:
    """Write a picture of a good part in its usual pose, to draw a region of interest on."""
    from ...models.archive import replacing
    from ...workers.pictures.versions import usual_picture

    if file.suffix.lower() != ".png" or file.is_dir():
        raise UsageError(f"name a .png file, not {file}")
    with open_service() as service:
        chosen = service.database.query(recipes.current_version, recipe, version)
        data = usual_picture(service, chosen).data
    with replacing(file) as opened:
        opened.write(data)
    command = ["sparsight", "train", recipe, "--version", str(chosen.number), "--roi", "MASK.png"]
    answer(
        as_json,
        {"recipe": chosen.recipe, "version": chosen.number, "file": str(file)},
        f"Wrote {file}. Paint white what counts and black the rest, save that as MASK.png, and "
        f"run `{shlex.join(command)}`.",
    )


@app.command()
def compare(
    recipe: RecipeName,
    first: _Number,
    second: _Number,
    dataset: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also evaluate both on labelled images.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """What differs between two versions."""
    with open_service() as service:
        with service.database.read() as connection:
            pair = [recipes.get_version(connection, recipe, number) for number in (first, second)]
            facts = [_facts(each, recipes.training_images(connection, each.id)) for each in pair]
        results = [] if dataset is None else _evaluate(service, pair, dataset)
    keys = dict.fromkeys([*facts[0], *facts[1]])
    both = {key: [each.get(key) for each in facts] for key in keys}
    differences = {key: values for key, values in both.items() if values[0] != values[1]}
    rows = [[_DEFINED.get(key, key), *map(_text, values)] for key, values in differences.items()]
    if results:
        rows += [[name, *(each[key] for each in results)] for key, name in FIGURES.items()]
        for key, name in (
            ("false_rejects", "False rejects"),
            ("escapes", "Escapes"),
            ("found_at_label", "Found at label"),
        ):
            rows.append([name, *(rate(each[key]) for each in results)])
    if as_json:
        versions = {"recipe": pair[0].recipe, "versions": [first, second]}
        print_json(versions | {"differences": differences, "evaluations": results})
    elif rows:
        print_table(["", f"Version {first}", f"Version {second}"], rows)
    else:
        say(f"Versions {first} and {second} are the same.")
    errors = dict.fromkeys(error for each in results for error in each["errors"])
    for error in errors:
        note(f"error: {error}; it counts in no figure")
    raise typer.Exit(Exit.FAILED if errors else Exit.OK)


@app.command()
def activate(
    recipe: RecipeName,
    number: _Number,
    allow_escapes: _AllowEscapes = False,
    as_json: AsJson = False,
) -> None:
    """Judge images with this version from now on. Those already accepted keep theirs."""
    with open_service() as service:
        version = activation.activate(
            service, recipe, number, note="activated", allow_escapes=allow_escapes
        )
    _print_active(version, as_json)


@app.command()
def rollback(
    recipe: RecipeName, allow_escapes: _AllowEscapes = False, as_json: AsJson = False
) -> None:
    """Go back to the version that was active before. Repeat it to go further back."""
    with open_service() as service:
        version = activation.roll_back(
            service, recipe, note="rolled back", allow_escapes=allow_escapes
        )
    _print_active(version, as_json)


@app.command()
def limit(
    recipe: RecipeName,
    scale: Annotated[
        float, typer.Argument(help="A multiple of the limit that training set. Lower rejects more.")
    ],
    version: VersionNumber = None,
    activate: Annotated[bool, typer.Option(help="Put the new version to use.")] = True,
    allow_escapes: _AllowEscapes = False,
    as_json: AsJson = False,
) -> None:
    """Move the limit, as a new version. Nothing is trained, and `rollback` undoes it."""
    from ...workers.jobs.tuning.run import move_limit

    with open_service() as service:
        moved = move_limit(
            service, recipe, scale, version=version, activate=activate, allow_escapes=allow_escapes
        )
    if moved.active or as_json:
        _print_active(moved, as_json)
    else:
        say(f"Version {moved.number} of {moved.recipe} is stored, and not active ({moved.note}).")
        if activate and moved.contents.fitness == Fitness.UNFIT:
            say("It is unfit for use, so only `sparsight recipes activate` puts it to use.")
        if waiting := activation.waiting_for_second_admin(moved):
            say(f"{waiting}.")


@app.command()
def rename(
    recipe: RecipeName,
    new_name: Annotated[str, typer.Argument(metavar="NEW_NAME")],
    as_json: AsJson = False,
) -> None:
    """Give a recipe another name. Its versions and results follow; the old name stops working."""
    with open_service() as service:
        name = service.database.commit(recipe_removal.rename_recipe, recipe, new_name).name
    text = f"{recipe} is now called {name}. Give the new name to whatever sends its images."
    answer(as_json, {"recipe": name}, text)


@app.command()
def delete(
    recipe: RecipeName,
    yes: Annotated[bool, typer.Option("--yes", help="Confirm it. It cannot be undone.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete a recipe's models, training images and defect types. Its results stay readable."""
    with open_service() as service:
        service.database.query(recipes.get_recipe, recipe)
        if not yes:
            raise UsageError(
                f"this would delete every version of {recipe!r} for good. `sparsight export` "
                "saves one first. To go ahead, add --yes"
            )
        kept_as = delete_recipe(service, recipe).name
    text = f"Deleted {recipe}. Its results are now listed under {kept_as!r}."
    answer(as_json, {"recipe": recipe, "results_under": kept_as}, text)


def _print_active(version: Version, as_json: bool) -> None:
    answer(
        as_json,
        version.to_json(),
        f"{version.recipe} now uses version {version.number} ({version.note}).",
    )


def _is_untested(version: Version) -> bool:
    return version.contents.detector_key is not None and version.contents.fitness is None


def _row(version: Version) -> list[object]:
    shown = version.to_json()
    return [
        version.recipe,
        version.number,
        "yes" if version.active else "",
        "maybe too loose" if _is_untested(version) else shown["fitness"],
        shown["method"],
        shown["width"] and f"{shown['width']}×{shown['height']}",
        "yes" if shown["has_types"] else "",
        version.created_at,
        version.note + (" (model removed)" if version.removed_at else ""),
    ]


def _facts(version: Version, images: list[StoredFile]) -> dict[str, Any]:
    contents, report = version.contents, version.contents.report
    # Files are named by their content, so the start of a key tells two apart.
    files = {
        "detector": contents.detector_key,
        "types": contents.types_key,
        "roi": contents.roi_key,
    }
    return {
        **(contents.options or {}),
        "limit_scale": contents.limit_scale,
        "pass_false_alarms": contents.pass_false_alarms,
        "specification": " ".join(sentences(Specification.from_json(contents.specification))),
        "width": contents.width,
        "height": contents.height,
        "training_images": len(images),
        "fitness": contents.fitness,
        "atoms": report and report["atoms"],
        "outliers": report and len(report["outliers"]),
        **{f"{name}_file": key and content_hash(key)[:8] for name, key in files.items()},
    }


def _evaluate(service: Service, versions: list[Version], folder: Path) -> list[dict[str, Any]]:
    from ...workers.jobs.evaluation import submit_evaluation

    dataset = hand_in_dataset(service, folder)
    return [
        follow(
            service,
            submit_evaluation(service, version, dataset, sheet=False),
            f"Evaluating version {version.number}",
        )
        for version in versions
    ]


def _text(value: object) -> str | None:
    return None if value is None else f"{value:g}" if isinstance(value, float) else str(value)
