"""What a tuning run works on: its options, and the part that each labelled image plays."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ....models.detection.options import Options
from ....models.errors import UsageError
from ....models.store.recipes import Version
from ....models.tuning.holdout import Labelled, hold_back
from ....models.tuning.options import TuningOptions
from ...ingest.datasets import LabelledImage, StoredDataset
from ...loading import detector_key


@dataclass(frozen=True)
class Plan:
    """A tuning job's payload. The lists hold positions in `samples`."""

    samples: tuple[LabelledImage, ...]
    options: TuningOptions
    held_back: list[int]
    """They judge the outcome, and choose nothing."""
    searched: list[int]
    """The other images whose every pixel is labelled. Algorithm 1 sees these alone."""
    limiting: list[int]
    """The other images that the recipe was not trained on. They give the trade-off curve."""
    notes: list[str]
    outside: list[int] = field(default_factory=list)
    """Those whose defect lies outside the inspected area. Only inspecting them can tell."""

    @property
    def limiting_defects(self) -> int:
        return sum(self.samples[image].defect_type is not None for image in self.limiting)

    @property
    def compared(self) -> list[int]:
        """The images that both versions judge: no good image is spared, since rejects are rare."""
        good = (image for image in self.limiting if self.samples[image].defect_type is None)
        return [*self.held_back, *good]

    def without(self, outside: Collection[int]) -> "Plan":
        """No limit can catch these defects, so they neither set it nor count as escapes."""
        return replace(
            self,
            outside=sorted(outside),
            held_back=[image for image in self.held_back if image not in outside],
            limiting=[image for image in self.limiting if image not in outside],
        )

    def to_json(self) -> dict[str, Any]:
        samples = [sample.to_json() for sample in self.samples]
        return vars(self) | {"samples": samples, "options": asdict(self.options)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Plan":
        values: dict[str, Any] = dict(data)
        values["samples"] = tuple(map(LabelledImage.from_json, data["samples"]))
        values["options"] = TuningOptions(**data["options"])
        return cls(**values)

    def fingerprint(self, version: Version) -> str:
        """Of all that the tables depend on. β, the ranges and the limit are not in it."""
        options = self.options
        decisive = [
            detector_key(version),
            [(image, self.samples[image].to_json()) for image in self.searched],
            [options.kernel_size_px, options.min_size_px, options.max_size_px],
            options.threshold_side,
        ]
        return hashlib.sha256(json.dumps(decisive).encode()).hexdigest()


def recipe_options(version: Version) -> Options:
    detector_key(version)  # refuses a recipe that holds defect types alone
    return Options.of(**(version.contents.options or {}))


def has_pixel_truth(sample: LabelledImage) -> bool:
    return sample.defect_type is None or sample.label is not None


def make_plan(
    version: Version, dataset: StoredDataset, options: TuningOptions, trained_on: Collection[str]
) -> Plan:
    """Split the images, or raise UsageError if they cannot both tune and judge."""
    options = options.settled(recipe_options(version))
    samples, notes = dataset.samples, []
    defects = {sample.file.key for sample in samples if sample.defect_type is not None}
    if defects and defects <= set(trained_on):
        raise UsageError(
            f"version {version.number} was taught all of these defects, so they cannot test it: "
            "tune with other defective images"
        )
    labelled = [Labelled(s.file.key, s.defect_type, s.label is not None) for s in samples]
    held = hold_back(labelled, share=options.held_back, seed=options.seed, trained_on=trained_on)
    held_back = [image for image, each in enumerate(held) if each]
    others = [image for image, each in enumerate(held) if not each]
    limiting = [image for image in others if samples[image].file.key not in trained_on]
    sides = [[labelled[image] for image in side] for side in (held_back, limiting)]

    if options.search and not all(any(each.masked for each in side) for side in sides):
        if not options.sets_limit:
            raise UsageError(
                "the search needs masks or outlines on at least two different defective images, "
                "one to tune on and one to hold back; without them, an escape rate or a cost "
                "ratio can still set the limit"
            )
        options = replace(options, search=False)
        notes.append("too few images have masks to search λ and η, so only the limit is set")
    has_good = all(any(each.defect_type is None for each in side) for side in sides)
    has_defects = all(any(each.defect_type is not None for each in side) for side in sides)
    if options.sets_limit and not (has_good and has_defects):
        raise UsageError(
            "setting the limit needs at least two different defective images, and two good ones "
            "that the recipe was not trained on"
        )
    if not has_good:
        notes.append("no good image could be held back, so add some to check false rejects")
    if repeated := len(others) - len(limiting):
        notes.append(
            f"the recipe was trained on {repeated} of these images; they are not held back, "
            "and count with their scores from training"
        )
    searched = [image for image in others if options.search and has_pixel_truth(samples[image])]
    return Plan(samples, options, held_back, searched, limiting, notes)
