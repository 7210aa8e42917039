"""Cut a round's evaluations into tasks, so that all workers finish it together."""

import math
from collections.abc import Mapping, Sequence

# With this many images for each worker, waiting for the last costs a round 5% at most on average.
_AMPLE_IMAGES = 10


def share_out(wanted: Mapping[int, Sequence[float]], slots: int) -> list[tuple[int, list[float]]]:
    """Tasks of (image, values of λ), in the order in which to queue them.

    A task takes all of an image's candidates, so that the image is decoded once. Only where that
    would leave workers idle do tasks shrink towards the end of the round: none is then larger
    than one worker's share of what remains (guided self-scheduling).
    """
    if len(wanted) >= _AMPLE_IMAGES * slots:
        slots = 1
    remaining = sum(map(len, wanted.values()))
    tasks = []
    for image, sparsities in wanted.items():
        left = list(sparsities)
        while left:
            size = min(math.ceil(remaining / slots), len(left))
            tasks.append((image, left[:size]))
            left, remaining = left[size:], remaining - size
    return sorted(tasks, key=lambda task: -len(task[1]))
