"""Labelled images in storage: what evaluation, tuning and type learning hand to their jobs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...models.imaging.datasets.folders import read_dataset
from ...models.imaging.datasets.labels import Label, truth_mask
from ...models.store.files.storage import StoredFile
from ..service import Service
from .files import store_files


@dataclass(frozen=True)
class LabelledImage:
    file: StoredFile
    defect_type: str | None
    """None for a good part."""
    label: Label | None = None
    """Its `mask` is a key in storage. None for a good part, or a defect that is not outlined."""

    def to_json(self) -> dict[str, Any]:
        """A child job's payload. Its `name` leads the message if that job fails."""
        label = self.label and self.label.to_json()
        return {**self.file.to_json(), "defect_type": self.defect_type, "label": label}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "LabelledImage":
        label = data["label"] and Label.from_json(data["label"])
        return cls(StoredFile.from_json(data), data["defect_type"], label)


@dataclass(frozen=True)
class StoredDataset:
    samples: tuple[LabelledImage, ...]
    notes: tuple[str, ...] = ()
    """A line for each file that was left out or had to be interpreted."""

    @property
    def keys(self) -> list[str]:
        """Every stored file, for `NewJob.files`."""
        masks = [each.label.mask for each in self.samples if each.label and each.label.mask]
        return [each.file.key for each in self.samples] + masks

    def to_json(self) -> dict[str, Any]:
        return {"samples": [each.to_json() for each in self.samples], "notes": list(self.notes)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "StoredDataset":
        return cls(tuple(map(LabelledImage.from_json, data["samples"])), tuple(data["notes"]))


def store_dataset(
    service: Service,
    folder: Path,
    *,
    progress: Callable[[float], object] | None = None,
    shown: Callable[[str], str] = str,
    may_lack_good: bool = False,
    loose_type: str | None = None,
) -> StoredDataset:
    """Read a labelled folder, and copy its images and masks into storage.

    `shown` rewrites names and notes, as to leave out the folder of an unpacked upload.
    `may_lack_good` and `loose_type` are as in `read_dataset`.
    """
    dataset = read_dataset(folder, may_lack_good=may_lack_good, loose_type=loose_type)
    masks = [Path(s.label.mask) for s in dataset.samples if s.label and s.label.mask]
    paths = list(dict.fromkeys([sample.image for sample in dataset.samples] + masks))
    stored = store_files(service, paths, progress)
    keys = {path: file.key for path, file in zip(paths, stored, strict=True)}

    def stored_label(label: Label) -> Label:
        return replace(
            label, source=shown(label.source), mask=label.mask and keys[Path(label.mask)]
        )

    samples = (
        LabelledImage(
            StoredFile(shown(str(sample.image)), keys[sample.image]),
            sample.defect_type,
            sample.label and stored_label(sample.label),
        )
        for sample in dataset.samples
    )
    return StoredDataset(tuple(samples), tuple(map(shown, dataset.notes)))


def store_defects(
    service: Service, folder: Path, *, shown: Callable[[str], str] = str
) -> StoredDataset:
    """`store_dataset` for a folder that was given as defects, so that it needs no label at all."""
    return store_dataset(service, folder, shown=shown, may_lack_good=True, loose_type="defect")


def load_truth(service: Service, sample: LabelledImage, shape: Sequence[int]) -> np.ndarray:
    """Booleans (H, W) for the decoded image of `shape`; all false without a label."""
    return truth_mask(sample.label, shape, service.storage.get)
