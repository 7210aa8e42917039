"""From good images to a model: atoms, then spreads and limits measured leave-one-out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .heat import layer_score
from .limit import Tail
from .local_code import Codebook
from .margin import LEAST_CONTRAST, border_contrast
from .model import Coders, Limits, Model, Source, Spreads, cells_of, features_of
from .network import Network
from .residual import Dictionary, as_atom
from .selection import cover
from .spread import Tally
from .stress import reshoot
from .survey import Progress, Survey

_ATOM_BYTES = 1_000_000_000
_LEAST_ATOMS = 4
_LOCAL_ATOMS = 256
_STRESSED_IMAGES = 3
_STRESS_MARGIN = 1.15
_LEAST_PIXEL_DEVIATIONS = 6.0
"""Noise alone reaches five deviations somewhere in a million pixels."""

Features = Mapping[int, list[np.ndarray]]


@dataclass(frozen=True)
class Calibration:
    model: Model
    images: list[int]
    peaks: np.ndarray
    """(images, layers): each layer's leave-one-out peak, in the order of `sources`."""
    sources: list[Source]
    floors: np.ndarray
    """The least limit of each layer."""
    scores: np.ndarray
    false_reject_range: tuple[float, float]


def calibrate(
    survey: Survey,
    images: list[int],
    apart: np.ndarray,
    features: Features,
    network: Network | None,
    progress: Progress,
) -> Calibration:
    """`apart` holds the distances between `images`. `features` is empty for the paper's methods."""
    viewer, options = survey.viewer, survey.options
    coders = Coders(viewer, _dictionary(survey, images, apart), network=network)
    if features:
        chosen = [images[n] for n in cover(apart, _LOCAL_ATOMS)]
        coders = replace(coders, codebooks=_codebooks(features, chosen))
    codes = {}
    pixels: list[Tally] = []
    local: dict[int, list[np.ndarray]] = {}
    for done, index in enumerate(images):
        progress(0.7 * done / len(images), "measuring the spread")
        codes[index] = coders.dictionary.code(survey.glimpses[index].cells, options.sparsity, index)
        if features:
            errors = coders.pixel_errors(survey.aligned(index), codes[index])
            pixels = pixels or [Tally(e.shape, centred=False, blur=1, floor=0.7) for e in errors]
            _add(pixels, errors)
            local[index] = coders.local_errors(features[index], index)
    judge = _Judge(coders, pixels, local)
    stressed = judge.stress(survey) if features else []

    rows = []
    for done, index in enumerate(images):
        progress(0.7 + 0.3 * done / len(images), "setting the limit")
        view = survey.aligned(index)
        errors = coders.pixel_errors(view, codes[index])
        rows.append(judge.peaks(errors, local.get(index, []), own=True))
        if judge.watches_margin:
            rows[-1].append(border_contrast(viewer, view))
    peaks, sources = np.array(rows), judge.sources
    floors = np.array([_LEAST[source] if features else 1.0 for source in sources])
    usual = np.median(peaks, axis=0)
    for index, shot in stressed:
        # What the image itself has beyond the usual is no effect of the stress.
        own = np.maximum(peaks[images.index(index)] - usual, 0)[: len(shot)]
        floors[: len(shot)] = np.maximum(floors[: len(shot)], _STRESS_MARGIN * (shot - own))
    limits = _limits(peaks, floors, options.false_reject_rate)
    model = Model(coders, judge.spreads(), _by_source(limits, sources))
    columns = zip((peaks / limits).T, sources, strict=True)
    scores = np.max([layer_score(*column, led=bool(features)) for column in columns], axis=0)
    rates = Tail.fit((peaks / limits).max(axis=1)).rate_range(1.0)
    return Calibration(model, images, peaks, sources, floors, scores, rates)


_LEAST = {Source.PIXELS: _LEAST_PIXEL_DEVIATIONS, Source.LOCAL: 1.0, Source.MARGIN: LEAST_CONTRAST}


def _limits(peaks: np.ndarray, floors: np.ndarray, rate: float) -> np.ndarray:
    """A limit for each layer, raised together until all of them reject `rate` between them."""
    limits = np.maximum([Tail.fit(column).limit(rate) for column in peaks.T], floors)
    return limits * max(Tail.fit((peaks / limits).max(axis=1)).limit(rate), 1.0)


def _by_source(limits: np.ndarray, sources: list[Source]) -> Limits:
    single = dict(zip(sources, limits.tolist(), strict=True))
    pixels = tuple(limits[: sources.count(Source.PIXELS)].tolist())
    return Limits(pixels, single.get(Source.LOCAL), single.get(Source.MARGIN))


class _Judge:
    """The spreads while they are being measured, and the peaks that maps reach under them."""

    def __init__(
        self, coders: Coders, pixels: list[Tally], local: Mapping[int, list[np.ndarray]]
    ) -> None:
        self._coders, self._pixels, self._local_errors = coders, pixels, local
        self._local: list[Tally] = []
        for errors in local.values():
            self._local = self._local or [
                Tally(e.shape, centred=True, blur=1, floor=0.05) for e in errors
            ]
            _add(self._local, errors)
        self.watches_margin = coders.viewer.aligner is not None and coders.viewer.roi is None
        self.sources = [Source.PIXELS] * max(len(pixels), 1) + [Source.LOCAL] * bool(local)
        self.sources += [Source.MARGIN] * self.watches_margin

    def spreads(self) -> Spreads:
        return Spreads(
            *(tuple(t.spread() for t in tallies) for tallies in (self._pixels, self._local))
        )

    def peaks(self, pixels: list[np.ndarray], local: list[np.ndarray], *, own: bool) -> list[float]:
        """`own` says that these maps are in the tallies, and have to be taken out again."""
        spreads = Spreads(_without(self._pixels, pixels, own), _without(self._local, local, own))
        maps = spreads.of_pixels(pixels)
        if local:
            maps.append(spreads.of_local(self._coders.viewer, local))
        return [float(values.max()) for values in maps]

    def stress(self, survey: Survey) -> list[tuple[int, np.ndarray]]:
        """Widen the pixel spreads for hard conditions, and return each shot's image and peaks."""
        coders, options, viewer = self._coders, survey.options, survey.viewer
        usual = sorted(self._local_errors, key=lambda index: self._local_errors[index][0].max())
        first = max(len(usual) // 3 - 1, 0)
        shots = []
        for which, index in enumerate(usual[first : first + _STRESSED_IMAGES]):
            image = survey.image(index)
            for view in reshoot(viewer, image, viewer.view(image), which):
                x = cells_of(viewer, view, options.solved_grid)
                pixels = coders.pixel_errors(
                    view, coders.dictionary.code(x, options.sparsity, index)
                )
                features = features_of(view.small, coders.network)
                shots.append((index, pixels, coders.local_errors(features, index)))
        for band, tally in enumerate(self._pixels):
            tally.allow(sum(np.square(shot[1][band]) for shot in shots) / np.float32(len(shots)))
        return [(index, np.array(self.peaks(*maps, own=False))) for index, *maps in shots]


def _add(tallies: Sequence[Tally], errors: Sequence[np.ndarray]) -> None:
    for tally, error in zip(tallies, errors, strict=True):
        tally.add(error)


def _without(tallies: Sequence[Tally], errors: Sequence[np.ndarray], own: bool) -> tuple:
    return tuple(t.spread(e if own else None) for t, e in zip(tallies, errors, strict=False))


def _dictionary(survey: Survey, images: list[int], apart: np.ndarray) -> Dictionary:
    viewer, form = survey.viewer, survey.viewer.format
    atom_bytes = np.prod(viewer.canvas) * (3 if form.colour else 1) * form.container_bits // 8
    count = min(survey.options.max_atoms, max(_ATOM_BYTES // atom_bytes, _LEAST_ATOMS))
    owners = [images[n] for n in cover(apart, count)]
    cells = np.array([survey.glimpses[index].cells for index in owners])
    return Dictionary(np.array(owners, np.int32), cells, stack_atoms(survey, owners, whole=False))


def stack_atoms(survey: Survey, owners: Sequence[int], *, whole: bool) -> np.ndarray:
    """Filled in place, since a list of atoms beside the stack would double the memory."""
    stack = np.empty(0)
    for position, index in enumerate(owners):
        view = survey.view(index) if whole else survey.aligned(index)
        atom = as_atom(survey.viewer, view, whole=whole)
        if position == 0:
            stack = np.empty((len(owners), *atom.shape), atom.dtype)
        stack[position] = atom
    return stack


def _codebooks(features: Features, chosen: list[int]) -> tuple[Codebook, ...]:
    detail, structure = ([features[index][level] for index in chosen] for level in (0, 1))
    return (
        Codebook.fit(detail, chosen, reach=1, whiten=True),
        Codebook.fit(structure, chosen, reach=0, whiten=False),
    )
