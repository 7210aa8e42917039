"""A version and an evaluation in words, from the JSON that `--json` prints."""

import shlex
from collections.abc import Mapping
from typing import Any

from ..words import counted, teaching_in_words
from .fitness import print_fitness
from .output import note, print_table, say


def print_version(version: Mapping[str, Any]) -> None:
    """`version` comes from `with_picture`."""
    print_fitness(version)
    state = "active" if version["active"] else "not active"
    say(f"{version['recipe']}, version {version['version']} ({state}): {version['note']}")
    if version.get("requested_by"):
        say(f"{version['requested_by']} has asked to activate it. Another admin must do so too.")
    report, options = version["report"], version["options"]
    if report is None:
        say("It holds defect types only.")
        return
    scope = ", within a region of interest" if version["has_roi"] else ""
    size = f"{version['width']}×{version['height']} pixels"
    weights = f" on {report['weights']}" if report.get("weights") else ""
    say(f"Method {version['method']}{weights}, {size}{scope}.")
    if report["choice"]:
        say(report["choice"])
    low, high = report["false_reject_range"]
    say(
        f"The limit aims to reject {percent(options['false_reject_rate'])} of good parts. From "
        f"{report['distinct_images']} distinct images, it is 90% sure to reject between "
        f"{percent(low)} and {percent(high)}."
    )
    if version["limit_scale"] != 1:
        say(
            f"It has since been moved to {version['limit_scale']:.3g} times that limit; the "
            "figures here are from before."
        )
    if report["sensitivity"]:
        say("The smallest simulated spot that it rejects nine times in ten:")
    for each in report["sensitivity"]:
        say(f"  {each['contrast']:>3} grey levels: {_size(each['size_px'], options)}")
    if teaching := report.get("teaching"):
        say(teaching_in_words(teaching))
    if outliers := report["outliers"]:
        fate = "kept, as asked" if options["keep"] else "left out (--keep keeps them)"
        say(f"Stood out from the rest, and {fate}:")
        for each in outliers:
            say(f"  {each['name']}: {each['reason']}")
    for warning in report["warnings"]:
        note(f"warning: {warning}")


def print_evaluation(result: Mapping[str, Any]) -> None:
    say(
        f"{result['recipe']}, version {result['version']}, on {result['good_images']} good and "
        f"{result['defective_images']} defective images ({result['masked_images']} outlined)"
    )
    say(f"False rejects: {rate(result['false_rejects'])}")
    say(f"Escapes:       {rate(result['escapes'])}")
    if result["masked_images"]:
        stray = result["stray_regions"]
        say(f"Found at their label: {rate(result['found_at_label'])}")
        say(f"Rejected, but not for their labelled defect: {result['rejected_elsewhere']}")
        say(f"Stray regions, which touch no label: {stray['count']} of {stray['total']}")
    if result["types"]:
        _print_types(result)
    _print_limits(result)
    say()
    for step in result["next_steps"]:
        say(f"Next: {step}")
    for row in result["limits"]:
        if row["suggested"]:
            command = ["sparsight", "recipes", "limit", result["recipe"], f"{row['limit_scale']:g}"]
            say(f"To move the limit: {shlex.join(command)} --version {result['version']}")


def _print_types(result: Mapping[str, Any]) -> None:
    columns = {key: heading for key, heading in FIGURES.items() if result[key] is not None}
    rows = [*result["types"].items(), ("(all)", result)]
    say()
    print_table(
        ["Defect", "Escapes", "Found at label", *columns.values()],
        (
            [name, rate(row["escapes"]), _found(row), *(row[key] for key in columns)]
            for name, row in rows
        ),
    )
    if (empty := result["empty_mask_accuracy"]) is not None:
        say(f"Marking nothing would have a weighted accuracy of {empty:.3f}.")


def _found(row: Mapping[str, Any]) -> str | None:
    found = row["found_at_label"]
    return f"{found['count']} of {found['total']}" if found["total"] else None


def _print_limits(result: Mapping[str, Any]) -> None:
    say()
    say("At other limits, as multiples of the one that training set (estimated from the scores):")
    print_table(
        ["Limit", "Escapes", "False rejects", ""],
        (
            [
                f"{row['limit_scale']:.3g}",
                f"{row['escapes']} of {result['defective_images']}",
                f"{row['false_rejects']} of {result['good_images']}",
                "now" if row["current"] else "suggested" if row["suggested"] else "",
            ]
            for row in result["limits"]
        ),
    )


FIGURES = {
    "image_auroc": "Image AUROC",
    "pixel_auroc": "Pixel AUROC",
    "au_pro": "AU-PRO",
    "weighted_accuracy": "Weighted accuracy",
}


def percent(share: float) -> str:
    """Two digits, and never an exponent."""
    return f"{round(float(f'{100 * share:.2g}'), 4):g}%" if share < 0.1 else f"{share:.0%}"


def rate(counts: Mapping[str, Any]) -> str:
    """A count out of a total, with its confidence interval."""
    if not counts["total"]:
        return "no such images"
    interval = f"95% sure: {percent(counts['low'])} to {percent(counts['high'])}"
    return f"{counts['count']} of {counts['total']} ({interval})"


def _size(size_px: int | None, options: Mapping[str, Any]) -> str:
    if size_px is None:
        return "not seen at any size tried"
    pixel_mm = options["pixel_size_mm"]
    return counted(size_px, "pixel") + (f" ({size_px * pixel_mm:.3g} mm)" if pixel_mm else "")
