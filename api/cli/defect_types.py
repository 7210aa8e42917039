"""`sparsight learn-types`, `classify` and `types`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from ...models.defects.records import UNKNOWN
from ...models.errors import ImageError, UsageError
from ...models.store.learning.defect_types import describe_types, get_type_set
from ...models.store.recipes import Version, get_version
from ...workers.ingest.files import images_under, store_file
from ...workers.jobs.types import learning as operations
from ...workers.jobs.types.renaming import rename_type
from ...workers.jobs.types.sources import TypeSource, store_type_source
from ...workers.service import Service
from ..words import counted
from .arguments import AsJson, RecipeName, VersionNumber, expand_wildcards
from .output import Exit, answer, note, print_json, print_table, say
from .progress import progress_bar
from .session import follow, open_service

PassFalseAlarms = Annotated[
    bool | None,
    typer.Option(
        "--pass-false-alarms/--reject-false-alarms",
        help='Pass a part whose regions are all typed "false alarm". Off until you ask for it.',
        show_default=False,
    ),
]


def learn_types(
    recipe: RecipeName,
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="SOURCE",
            help="A folder of crops per type, or a labelled dataset. Default: the last one.",
        ),
    ] = None,
    test: Annotated[
        Path | None,
        typer.Option(metavar="SOURCE", help="Measure on these, instead of out of bag."),
    ] = None,
    add: Annotated[
        bool, typer.Option("--add", help="Add SOURCE to what the types were learned from.")
    ] = False,
    pass_false_alarms: PassFalseAlarms = None,
    as_json: AsJson = False,
) -> None:
    """Learn to name defects, as a new active version that keeps the recipe's detector.

    In a labelled dataset, the regions that the detector finds take the type of the label that
    they overlap, and the others teach the type "false alarm". Samples that you have labelled
    with `sparsight label-sample` always join.
    """
    with open_service() as service:
        job_id = operations.submit_type_learning(
            service,
            recipe,
            _hand_in(service, recipe, source),
            test=_hand_in(service, recipe, test),
            add=add,
            pass_false_alarms=pass_false_alarms,
        )
        _show(follow(service, job_id, "Learning types"), as_json)


def types(
    recipe: RecipeName,
    pass_false_alarms: PassFalseAlarms = None,
    rename: Annotated[
        tuple[str, str] | None, typer.Option(metavar="OLD NEW", help="Give a type another name.")
    ] = None,
    merge: Annotated[
        tuple[str, str] | None, typer.Option(metavar="TYPE INTO", help="Make two types one.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show a recipe's defect types, and how well they are told apart."""
    if sum(each is not None for each in (pass_false_alarms, rename, merge)) > 1:
        raise UsageError(
            "give one of --rename, --merge and the choice about false alarms at a time"
        )
    if names := rename or merge:
        return _rename(recipe, *names, merge=merge is not None, as_json=as_json)
    with open_service() as service:
        if pass_false_alarms is not None:
            operations.set_pass_false_alarms(service, recipe, pass_false_alarms)
        with service.database.read() as connection:
            version = get_version(connection, recipe)
            report = get_type_set(connection, version).report
    _show(describe_types(version, report), as_json)


def classify(
    recipe: RecipeName,
    crops: Annotated[
        list[Path],
        typer.Argument(
            metavar="CROP...", help="Files, or folders to search.", callback=expand_wildcards
        ),
    ],
    number: VersionNumber = None,
    as_json: AsJson = False,
) -> None:
    """Name the defect in each crop. Exits with 3 if one could not be read."""
    with open_service() as service:
        with service.database.read() as connection:
            version = get_version(connection, recipe, number)
            get_type_set(connection, version)
        paths, failed = images_under(crops), False
        for start in range(0, len(paths), operations.MAX_CLASSIFIED):
            batch = paths[start : start + operations.MAX_CLASSIFIED]
            for record in _classified(service, version, batch):
                failed |= record["error"] is not None
                answer(as_json, record, _crop_line(record))
    raise typer.Exit(Exit.FAILED if failed else Exit.OK)


def _rename(recipe: str, name: str, new_name: str, *, merge: bool, as_json: bool) -> None:
    with open_service() as service:
        job_id = rename_type(service, recipe, name, new_name, merge=merge)
        note(f"{name!r} is now {new_name!r}. Stored results keep the name that they were given.")
        if job_id is not None:
            _show(follow(service, job_id, "Learning types"), as_json)
        elif as_json:
            print_json({"recipe": recipe, "name": name, "new_name": new_name})


def _hand_in(service: Service, recipe: str, folder: Path | None) -> TypeSource | None:
    if folder is None:
        return None
    with progress_bar(f"Reading {folder}") as report:
        source = store_type_source(service, recipe, folder, progress=report)
    for line in source.notes:
        note(f"note: {line}")
    return source


def _classified(service: Service, version: Version, paths: Sequence[Path]) -> list[dict[str, Any]]:
    files, unread = [], {}
    for path in paths:
        try:
            files.append(store_file(service, path))
        except ImageError as error:
            unread[path] = operations.crop_record(str(path), error=str(error))
    job_id = operations.submit_classification(service, version, files)
    typed = iter(follow(service, job_id, "Typing crops"))
    return [unread.get(path) or next(typed) for path in paths]


def _crop_line(record: dict[str, Any]) -> str:
    if record["error"] is not None:
        return f"error  {record['error']}"
    ranked = sorted(record["probabilities"].items(), key=lambda each: -each[1])
    shares = ", ".join(f"{name} {share:.0%}" for name, share in ranked[:3] if share >= 0.005)
    return f"{record['image']}  {record['type']}  ({shares})"


def _show(report: dict[str, Any], as_json: bool) -> None:
    for line in report["warnings"]:
        note(f"warning: {line}")
    if as_json:
        print_json(report)
        return
    names, learned = report["types"], counted(sum(report["training_crops"].values()), "crop")
    if report["labelled_samples"]:
        learned += f" and {counted(report['labelled_samples'], 'labelled sample')}"
    say(f"{report['recipe']} version {report['version']}: {len(names)} types, from {learned}.")
    how = "out of bag" if report["out_of_bag"] else f"on {counted(report['crops'], 'test crop')}"
    say(f"Accuracy {report['accuracy']:.1%} {how}.")
    say()
    rows = zip(names, report["confusion"], strict=True)
    print_table(["true \\ answer", *names, UNKNOWN], ([name, *row] for name, row in rows))
    if report["pass_false_alarms"]:
        say()
        say('A part whose regions are all typed "false alarm" passes.')
