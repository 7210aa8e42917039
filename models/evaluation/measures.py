"""A small record of how each labelled image went, and the figures for a set of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any, Protocol

import numpy as np
from pydantic import TypeAdapter

from ..detection.records import Inspection, Verdict
from ..errors import ImageError
from .curves import BINS, Histogram, area_under_curve, heat_bins, total
from .location import Location, locate

_PRO_MAX_FALSE_RATE = 0.3
_CONFIDENCE = 0.95
_CHUNK_PIXELS = 1 << 17


class Explained(Protocol):
    """What evaluation needs of a detector's explanation. The arrays are (H, W)."""

    @property
    def inspection(self) -> Inspection: ...
    @property
    def heat(self) -> np.ndarray: ...
    @property
    def mask(self) -> np.ndarray: ...


@dataclass(frozen=True)
class PixelMeasurement:
    """One image's heat, sorted by the truth, and how its raw mask agrees with the truth."""

    background: Histogram
    defect: Histogram
    overlap: Histogram
    """As `defect`, but each connected defect weighs 1 in all, whatever its area."""
    true_positives: int
    false_positives: int

    def accuracy(self, *, beta: float, empty_mask: bool = False) -> float:
        """Equation (5) for the raw mask, or for one that marks nothing."""
        hits = (0, 0) if empty_mask else (self.true_positives, self.false_positives)
        sizes = sum(self.defect.counts), sum(self.background.counts)
        return float(accuracy_from_counts(*hits, *sizes, beta=beta))


@dataclass(frozen=True)
class Measurement:
    """All that the figures need of one image: some kilobytes, whatever its size."""

    defect_type: str | None
    """None for a good part."""
    score: float
    rejected: bool
    pixels: PixelMeasurement | None = None
    """None for a defective part without a mask."""
    location: Location | None = None
    """None for a defective part without a mask."""
    whole_frame: bool = False
    """Whether the frame was rejected as a whole, as for being dark or blurred."""
    turning_score: float | None = None
    """The factor on the limit at which its verdict turns, which rules set apart from its score."""

    @property
    def rejected_elsewhere(self) -> bool:
        """Whether it is a defective part that was rejected, but not for its labelled defect."""
        missed = self.location is not None and not self.location.found
        return self.rejected and self.defect_type is not None and missed

    @property
    def wrong(self) -> bool:
        """Whether it is a false reject or an escape."""
        return self.rejected == (self.defect_type is None)

    def to_json(self) -> dict[str, Any]:
        """Plain data for `json.dumps` or a JSON column."""
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Measurement":
        return _FROM_JSON.validate_python(data)


_FROM_JSON = TypeAdapter(Measurement)


@dataclass(frozen=True)
class Rate:
    """`count` out of `total`, with an exact (Clopper-Pearson) 95% interval; None out of 0."""

    count: int
    total: int
    rate: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class TypeSummary:
    """One type of defect, measured against all the good images."""

    images: int
    escapes: Rate
    found_at_label: Rate
    image_auroc: float | None
    pixel_auroc: float | None
    au_pro: float | None
    weighted_accuracy: float | None
    """Over this type's images alone."""


@dataclass(frozen=True)
class Summary:
    """The figures for a set. Each is None where the set does not define it."""

    images: int
    good_images: int
    defective_images: int
    masked_images: int
    """Defective images with a mask. Only they and the good ones count in pixel figures."""
    image_auroc: float | None
    pixel_auroc: float | None
    au_pro: float | None
    """Mean overlap with each connected defect, over false positive rates up to 30%."""
    weighted_accuracy: float | None
    """Equation (5) for the raw mask, averaged over images."""
    empty_mask_accuracy: float | None
    """What marking nothing at all would score in its place."""
    false_rejects: Rate
    escapes: Rate
    found_at_label: Rate
    """Of the defective images with a mask, those in which a reported region touches it."""
    rejected_elsewhere: int
    """Defective images with a mask that were rejected, but with no region on it."""
    stray_regions: Rate
    """Of the regions on good images and on those with a mask, the ones that touch no label."""
    types: dict[str, TypeSummary]


def accuracy_from_counts(
    true_positives: np.ndarray | float,
    false_positives: np.ndarray | float,
    positives: float,
    negatives: float,
    *,
    beta: float = 0.5,
) -> np.ndarray | float:
    """Equation (5), β·TP/P + (1−β)·TN/N. With P or N at zero, the other ratio alone."""
    sensitivity = true_positives / max(positives, 1)
    specificity = 1 - false_positives / max(negatives, 1)
    weight = 0 if not positives else 1 if not negatives else beta
    return weight * sensitivity + (1 - weight) * specificity


def weighted_accuracy(mask: np.ndarray, truth: np.ndarray, *, beta: float = 0.5) -> float:
    """Equation (5) for two boolean arrays of one shape."""
    positives, hits = int(np.count_nonzero(truth)), int(np.count_nonzero(mask & truth))
    false_positives, negatives = int(np.count_nonzero(mask)) - hits, truth.size - positives
    return float(accuracy_from_counts(hits, false_positives, positives, negatives, beta=beta))


def measure(
    explanation: Explained, defect_type: str | None, truth: np.ndarray | None = None
) -> Measurement:
    """Measure one image. `truth` is boolean (H, W); a good part (no `defect_type`) needs none."""
    inspection = explanation.inspection
    pixels = location = None
    if defect_type is None:
        pixels, location = _measure_pixels(explanation, None), locate(inspection, None)
    elif truth is not None and truth.any():
        pixels = _measure_pixels(explanation, truth.astype(np.bool_, copy=False))
        location = locate(inspection, truth)
    rejected = inspection.verdict != Verdict.PASS
    whole_frame = inspection.reason is not None
    return Measurement(
        defect_type, float(inspection.score), rejected, pixels, location, whole_frame
    )


def _measure_pixels(explanation: Explained, truth: np.ndarray | None) -> PixelMeasurement:
    heat, mask = explanation.heat, explanation.mask
    everything, flat = np.zeros(BINS, np.int64), heat.ravel()
    for start in range(0, flat.size, _CHUNK_PIXELS):
        everything += np.bincount(heat_bins(flat[start : start + _CHUNK_PIXELS]), minlength=BINS)
    defect, overlap, hits = np.zeros_like(everything), np.zeros(BINS), 0
    if truth is not None:
        import cv2  # summing stored measurements needs no OpenCV

        if truth.shape != heat.shape:
            raise ImageError(
                f"the mask is {truth.shape[1]}×{truth.shape[0]} pixels, "
                f"but its image is {heat.shape[1]}×{heat.shape[0]}"
            )
        numbered = cv2.connectedComponents(truth.astype(np.uint8), connectivity=8)[1]
        regions = numbered[truth].astype(np.intp)
        bins = heat_bins(heat[truth])
        defect = np.bincount(bins, minlength=BINS)
        overlap = np.bincount(bins, 1 / np.bincount(regions)[regions], minlength=BINS).round(9)
        hits = int(np.count_nonzero(mask[truth]))
    return PixelMeasurement(
        background=Histogram.of(everything - defect),
        defect=Histogram.of(defect),
        overlap=Histogram.of(overlap),
        true_positives=hits,
        false_positives=int(np.count_nonzero(mask)) - hits,
    )


def summarise(measurements: Iterable[Measurement], *, beta: float = 0.5) -> Summary:
    """The figures for a set of images. `beta` is the weight of defect pixels in equation (5)."""
    everything = list(measurements)
    good = [each for each in everything if each.defect_type is None]
    defective = [each for each in everything if each.defect_type is not None]
    masked = len(_pixels(defective))
    # Good images alone would score an empty mask as perfect.
    scored = everything if masked else []
    good_heat = total(pixels.background for pixels in _pixels(good))

    def summarise_type(images: Sequence[Measurement]) -> TypeSummary:
        pixels = _pixels(images)
        background = good_heat + total(each.background for each in pixels)
        overlap = total(each.overlap for each in pixels)
        found = [each.location.found for each in images if each.location]
        return TypeSummary(
            images=len(images),
            escapes=_error_rate(images),
            found_at_label=rate_of(sum(found), len(found)),
            image_auroc=_image_auroc(good, images),
            pixel_auroc=area_under_curve(background, total(each.defect for each in pixels)),
            au_pro=area_under_curve(background, overlap, max_false_rate=_PRO_MAX_FALSE_RATE),
            weighted_accuracy=_mean_accuracy(images, beta),
        )

    overall = summarise_type(defective)
    locations = [each.location for each in everything if each.location]
    return Summary(
        images=len(everything),
        good_images=len(good),
        defective_images=len(defective),
        masked_images=masked,
        image_auroc=overall.image_auroc,
        pixel_auroc=overall.pixel_auroc,
        au_pro=overall.au_pro,
        weighted_accuracy=_mean_accuracy(scored, beta),
        empty_mask_accuracy=_mean_accuracy(scored, beta, empty_mask=True),
        false_rejects=_error_rate(good),
        escapes=overall.escapes,
        found_at_label=overall.found_at_label,
        rejected_elsewhere=sum(each.rejected_elsewhere for each in defective),
        stray_regions=rate_of(
            sum(each.stray_regions for each in locations), sum(each.regions for each in locations)
        ),
        types={
            name: summarise_type([each for each in defective if each.defect_type == name])
            for name in sorted({str(each.defect_type) for each in defective})
        },
    )


def _pixels(measurements: Sequence[Measurement]) -> list[PixelMeasurement]:
    return [each.pixels for each in measurements if each.pixels is not None]


def _mean_accuracy(
    measurements: Sequence[Measurement], beta: float, *, empty_mask: bool = False
) -> float | None:
    scores = [each.accuracy(beta=beta, empty_mask=empty_mask) for each in _pixels(measurements)]
    return fmean(scores) if scores else None


def _image_auroc(good: Sequence[Measurement], defective: Sequence[Measurement]) -> float | None:
    levels, ranks = np.unique([each.score for each in (*good, *defective)], return_inverse=True)
    return area_under_curve(
        np.bincount(ranks[: len(good)], minlength=len(levels)),
        np.bincount(ranks[len(good) :], minlength=len(levels)),
    )


def _error_rate(measurements: Sequence[Measurement]) -> Rate:
    return rate_of(sum(each.wrong for each in measurements), len(measurements))


def rate_of(count: int, size: int) -> Rate:
    from scipy.special import betaincinv  # measuring an image needs no SciPy

    if not size:
        return Rate(0, 0, None, None, None)
    tail = (1 - _CONFIDENCE) / 2
    low = float(betaincinv(count, size - count + 1, tail)) if count else 0.0
    high = float(betaincinv(count + 1, size - count, 1 - tail)) if count < size else 1.0
    return Rate(count, size, count / size, low, high)
