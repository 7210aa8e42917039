"""Two simulated sets of 5-megapixel frames whose only defect is one small spot."""

from pathlib import Path

import numpy as np
from sparsight.models.imaging.decoding import encode_image
from sparsight.models.imaging.simulator import SimulatedPart

from ..small_spots import add_spot, trials

STEADY, HARD = "spots", "spots-hard"
_TRAIN, _TEST, _SIZE_PX, _CONTRAST = 40, 30, 6, 30


def spot_sets(cache: Path) -> list[Path]:
    """Write them once. Both train on the same frames, and `HARD` tests as small_spots.py does."""
    steady, hard = cache / "sets" / STEADY, cache / "sets" / HARD
    if (hard / "train").exists():
        return [steady, hard]
    part, rng = SimulatedPart(), np.random.default_rng(2)
    for number in range(_TRAIN):
        _write(steady / "train" / "good" / f"{number:03}.png", part.render(number).image)
    for number in range(_TEST):
        good = part.render(1000 + number).image
        top, left = (int(rng.integers(side - _SIZE_PX + 1)) for side in part.shape)
        spotted = good.copy()
        add_spot(spotted[top : top + _SIZE_PX, left : left + _SIZE_PX], _CONTRAST, rng)
        _write_pair(steady, number, good, spotted)
    for number, trial in enumerate(trials(part, _TEST, _SIZE_PX, _CONTRAST)):
        _write_pair(hard, number, trial.good, trial.spotted)
    (hard / "train").symlink_to(Path("..", STEADY, "train"))
    return [steady, hard]


def _write_pair(folder: Path, number: int, good: np.ndarray, spotted: np.ndarray) -> None:
    _write(folder / "test" / "good" / f"{number:03}.png", good)
    _write(folder / "test" / "spot" / f"{number:03}.png", spotted)
    _write(folder / "ground_truth" / "spot" / f"{number:03}_mask.png", good != spotted)


def _write(path: Path, image: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_image(image))
