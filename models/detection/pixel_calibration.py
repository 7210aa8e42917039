"""The global dictionary, and what its residual reaches on good images that it leaves out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .margin import border_contrasts, zone_limits
from .model import PixelStage, Source, cells_of
from .residual import Dictionary, as_atom
from .selection import cover
from .spread import Tally
from .stress import reshoot, stress_floors
from .survey import Progress, Survey
from .view import Small

_ATOM_BYTES = 1_000_000_000
_KEPT_BYTES = 150_000_000
"""Of residuals, for the second pass over the images."""
_LEAST_ATOMS = 4
_STRESSED_IMAGES = 3
_ALLOWED_VARIANTS = 12
_LEAST_DEVIATIONS = 6.0
"""Noise alone reaches five deviations somewhere in a million pixels."""
_LEAST_SPREAD = 0.7
"""Grey levels out of 255."""


@dataclass(frozen=True)
class PixelCalibration:
    stage: PixelStage
    sources: list[Source]
    peaks: np.ndarray
    """(images, layers): each layer's leave-one-out peak."""
    floors: np.ndarray
    """The least limit of each layer."""
    stressed: list[tuple[int, Small]]
    """Shots under hard conditions, each with the training image that it shows."""
    variants: list[int]


def calibrate_pixels(survey: Survey, images: list[int], progress: Progress) -> PixelCalibration:
    viewer, sparsity = survey.viewer, survey.options.sparsity
    apart = survey.distances(images)
    stage = PixelStage(_dictionary(survey, images, apart))
    variants = survey.variants(images)
    codes = {i: stage.dictionary.code(survey.glimpses[i].cells, sparsity, i) for i in images}

    kept: dict[int, list[np.ndarray]] = {}

    def errors_of(position: int, start: float, span: float) -> list[np.ndarray]:
        progress(start + span * position / len(images), "measuring the residuals")
        index = images[position]
        return kept.pop(position, None) or stage.errors(viewer, survey.aligned(index), codes[index])

    if viewer.reference is None:
        peaks = np.array([[errors_of(n, 0, 1)[0].max()] for n in range(len(images))])
        return PixelCalibration(stage, [Source.PIXELS], peaks, np.ones(1), [], variants)

    tallies: list[Tally] = []
    for position in range(len(images)):
        errors = errors_of(position, 0, 0.4)
        tallies = tallies or [Tally(e.shape, centred=False, floor=_LEAST_SPREAD) for e in errors]
        for tally, error in zip(tallies, errors, strict=True):
            tally.add(error)
        if position * errors[0].nbytes < _KEPT_BYTES:
            kept[position] = errors

    # Images that have close neighbours are the least likely to be bad parts.
    ordinary = np.argsort(np.sort(apart, axis=1)[:, 1])[len(images) // 4 :][:_STRESSED_IMAGES]
    shots = []
    for which, position in enumerate(ordinary.tolist()):
        image = survey.image(images[position])
        for view in reshoot(viewer, image, viewer.view(image), which):
            x = cells_of(viewer, view, survey.options.solved_grid)
            code = stage.dictionary.code(x, sparsity, images[position])
            shots.append((position, view.small, stage.errors(viewer, view, code)))
    some = variants[:: len(variants) // _ALLOWED_VARIANTS + 1]
    rare = [stage.errors(viewer, survey.aligned(index), codes[index]) for index in some]
    for band, tally in enumerate(tallies):
        tally.allow([errors[band] for errors in rare])
        tally.allow([errors[band] for *_, errors in shots])
    stage = replace(stage, spreads=tuple(tally.spread() for tally in tallies))

    peaks = np.array(
        [
            [tally.own_peak(e) for tally, e in zip(tallies, errors_of(n, 0.4, 0.6), strict=True)]
            for n in range(len(images))
        ]
    )
    shot_peaks = [(n, [z.max() for z in stage.deviations(errors)]) for n, _, errors in shots]
    floors = np.maximum(stress_floors(peaks, shot_peaks), _LEAST_DEVIATIONS)
    stressed = [(images[position], small) for position, small, _ in shots]
    found = PixelCalibration(
        stage, [Source.PIXELS] * len(tallies), peaks, floors, stressed, variants
    )
    if viewer.aligner is None or viewer.roi is not None:
        return found
    contrasts = np.array([border_contrasts(viewer, survey.aligned(index)) for index in images])
    limits = zone_limits(contrasts)
    return replace(
        found,
        stage=replace(stage, margin_limits=limits),
        sources=[*found.sources, Source.MARGIN],
        peaks=np.column_stack([peaks, (contrasts / limits).max(axis=(1, 2))]),
        floors=np.append(floors, 1.0),
    )


def stack_atoms(survey: Survey, owners: Sequence[int], *, whole: bool) -> np.ndarray:
    """Filled in place, since a list of atoms beside the stack would double the memory."""
    stack = np.empty(0)
    for position, index in enumerate(owners):
        view = survey.aligned(index)
        if whole and not view.levels:
            view = replace(view, levels=(survey.image(index),))
        atom = as_atom(survey.viewer, view, whole=whole)
        if position == 0:
            stack = np.empty((len(owners), *atom.shape), atom.dtype)
        stack[position] = atom
    return stack


def _dictionary(survey: Survey, images: list[int], apart: np.ndarray) -> Dictionary:
    viewer, form = survey.viewer, survey.viewer.format
    atom_bytes = math.prod(viewer.canvas) * (3 if form.colour else 1) * form.container_bits // 8
    count = min(survey.options.max_atoms, max(_ATOM_BYTES // atom_bytes, _LEAST_ATOMS))
    owners = [images[n] for n in cover(apart, count)]
    cells = np.array([survey.glimpses[index].cells for index in owners])
    return Dictionary(np.array(owners, np.int32), cells, stack_atoms(survey, owners, whole=False))
