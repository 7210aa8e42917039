"""How much memory a training takes, known before it starts."""

from ..options import Options

PHOTO_BYTES = 600_000_000
PREPARED_BYTES = 700_000_000
"""Photos and prepared images beyond these are read again when they are needed."""

_LIBRARIES_BYTES = 300_000_000
_NETWORK_BYTES = 500_000_000
"""OpenVINO, the weights, and the features of the images with simulated defects."""
_SMALL_BYTES = 2_500_000
"""For each image of 320² pixels or more: its features, their residuals and its atoms."""
_ATOM_BYTES = 1_250_000_000
_WORKING_BYTES_PER_SAMPLE = 32
"""Eight float32 maps of the frame."""


def needed_bytes(
    count: int, height: int, width: int, channels: int, bytes_per_sample: int, options: Options
) -> int:
    """An estimate of the peak for `count` images."""
    samples = height * width * channels
    photo = samples * bytes_per_sample
    atoms = min(1.25 * photo * min(count, options.max_atoms), max(_ATOM_BYTES, 5 * photo))
    kept = min(count * photo, PHOTO_BYTES) + min(count * photo / 2, PREPARED_BYTES)
    small = count * _SMALL_BYTES * min(height * width / 256**2, 1)
    libraries = _LIBRARIES_BYTES + _NETWORK_BYTES * options.steps.takes_network
    return round(libraries + atoms + kept + small + samples * _WORKING_BYTES_PER_SAMPLE)
