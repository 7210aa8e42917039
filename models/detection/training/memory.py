"""How much memory a training takes, known before it starts."""

from ..options import Options

_LIBRARIES_BYTES = 200 * 10**6
_WORKING_BYTES_PER_SAMPLE = 48
"""A dozen float32 maps of the frame."""


def needed_bytes(
    count: int, height: int, width: int, channels: int, bytes_per_sample: int, options: Options
) -> int:
    """An estimate of the peak for `count` images. Each atom is held twice while it is stacked."""
    atoms = min(count, options.max_atoms)
    per_sample = 2 * atoms * bytes_per_sample + _WORKING_BYTES_PER_SAMPLE
    return _LIBRARIES_BYTES + height * width * channels * per_sample
