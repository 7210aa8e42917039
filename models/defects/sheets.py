"""Pictures for people: the distance plot, sheets of samples, and strips. All are uint8 RGB."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..errors import UsageError
from .classifier import TypeClassifier
from .evaluation import PairEvaluation
from .pair import PairModel
from .records import Sample

MAX_SHEET_SAMPLES = 60
MAX_PLOTTED_PAIRS = 120
_DPI = 100
_CELL_IN = 1.5
_CAPTION_IN = 0.5
_TITLE_IN = 0.4
_ACCENT = "#c2410c"


@dataclass(frozen=True, eq=False)
class _Cell:
    image: np.ndarray
    caption: str
    marked: bool = False


def draw_distances(evaluations: Sequence[PairEvaluation]) -> np.ndarray:
    """The paper's figure 2: per pair, each sample's distance against E_dom."""
    if not evaluations:
        raise UsageError("there are no evaluated pairs to plot")
    shown = evaluations[:MAX_PLOTTED_PAIRS]
    columns = math.ceil(math.sqrt(len(shown)))
    rows = math.ceil(len(shown) / columns)
    figure = Figure((max(3.4 * columns, 6), 2.4 * rows + 1), _DPI, layout="constrained")
    for index, each in enumerate(shown):
        axes = figure.add_subplot(rows, columns, index + 1)
        axes.plot(range(1, len(each.distances) + 1), each.distances, "o", markersize=4)
        axes.axhline(each.e_dom, color=_ACCENT, linestyle="--")
        axes.set_ylim(0, 1.1 * max(*each.distances, each.e_dom, 1))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        within = sum(distance <= each.e_dom for distance in each.distances)
        title = f"{_pair_title(each.pair, 20)}\n{within} of {len(each.distances)} within E_dom"
        axes.set_title(title, fontsize=9, parse_math=False)
    figure.supxlabel(f"Held-out sample; dashes mark E_dom{_part(shown, evaluations)}", fontsize=10)
    figure.supylabel("Distance from real to synthesised", fontsize=10)
    return _pixels(figure)


def draw_held_out(model: PairModel, redrawn: Sequence[np.ndarray]) -> np.ndarray:
    """The paper's figures 3 and 4: each real sample beside its synthesised form."""
    cells = []
    for row, image in enumerate(redrawn):
        cells.append(_Cell(model.samples.image(row), f"real {row + 1}"))
        cells.append(_Cell(image, f"synthetic {row + 1}", marked=True))
    return _sheet(f"{_pair_title(model.pair)}: held-out samples, redrawn", cells, columns=10)


def draw_samples(
    classifier: TypeClassifier, samples: Sequence[Sample], ids: Sequence[int] = ()
) -> np.ndarray:
    """One pair's samples, with any `ids` to label them by, each before a crop of either type."""
    if not samples:
        raise UsageError("there are no samples to draw")
    shown = samples[:MAX_SHEET_SAMPLES]
    cells = []
    for at, sample in enumerate(shown):
        cells.append(_cell(sample, f"sample {ids[at]}" if ids else "synthetic"))
        for real in classifier.nearest_of_each(sample.typing.features, sample.pair):
            cells.append(_Cell(real.image, f"nearest real\n{_short(real.type)}"))
    return _sheet(_pair_title(samples[0].pair) + _part(shown, samples), cells, columns=9)


def draw_strip(frames: Sequence[Sample]) -> np.ndarray:
    """The frames of `strip_frames` in a row, with their probabilities."""
    ends = (0, len(frames) - 1)
    cells = [_cell(each, "real" if at in ends else "synthetic") for at, each in enumerate(frames)]
    return _sheet(_pair_title(frames[0].pair), cells, columns=15)


def _cell(sample: Sample, kind: str) -> _Cell:
    lines = [f"{kind}, on boundary" if sample.on_boundary else kind]
    lines += [f"{_short(name)} {sample.typing.probabilities[name]:.0%}" for name in sample.pair]
    return _Cell(sample.image, "\n".join(lines), sample.on_boundary)


def _sheet(title: str, cells: Sequence[_Cell], *, columns: int) -> np.ndarray:
    columns = min(columns, len(cells))
    pitch_in = _CELL_IN + _CAPTION_IN
    width_in, height_in = columns * _CELL_IN, math.ceil(len(cells) / columns) * pitch_in + _TITLE_IN
    figure = Figure((width_in, height_in), _DPI)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    axes.text(0.08, _TITLE_IN / 2, title, va="center", fontsize=11, parse_math=False)
    # One scale shows sizes truly, but a crop far smaller than the largest is enlarged to be seen.
    largest_px = max(max(cell.image.shape[:2]) for cell in cells)
    for index, cell in enumerate(cells):
        row, column = divmod(index, columns)
        side_in = 0.92 * _CELL_IN * max(max(cell.image.shape[:2]) / largest_px, 0.5)
        _place(axes, cell, (column + 0.5) * _CELL_IN, _TITLE_IN + row * pitch_in, side_in)
    axes.set(xlim=(0, width_in), ylim=(height_in, 0))
    return _pixels(figure)


def _place(axes: Axes, cell: _Cell, x_in: float, top_in: float, side_in: float) -> None:
    height, width = cell.image.shape[:2]
    half_x, half_y = (side_in * side / max(height, width) / 2 for side in (width, height))
    y_in = top_in + _CELL_IN / 2
    extent = (x_in - half_x, x_in + half_x, y_in + half_y, y_in - half_y)
    axes.imshow(cell.image, "gray", vmin=0, vmax=255, extent=extent, aspect="auto")
    colour = _ACCENT if cell.marked else "black"
    style = {"ha": "center", "va": "top", "fontsize": 8, "color": colour, "parse_math": False}
    axes.text(x_in, top_in + _CELL_IN, cell.caption, style)


def _part(shown: Sequence[object], whole: Sequence[object]) -> str:
    return f" (the first {len(shown)} of {len(whole)})" if len(shown) < len(whole) else ""


def _pair_title(pair: tuple[str, str], length: int = 40) -> str:
    return " / ".join(_short(name, length) for name in pair)


def _short(name: str, length: int = 18) -> str:
    line = "".join(letter if letter.isprintable() else " " for letter in name)
    return line if len(line) <= length else line[: length - 1] + "…"


def _pixels(figure: Figure) -> np.ndarray:
    canvas = FigureCanvasAgg(figure)
    with warnings.catch_warnings():
        # A letter that the bundled font lacks is drawn as a box, which says as much.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()
