"""The steps of training that are there only because they gain on real parts.

`benchmarks/verdicts.py --without NAME` measures each of them, by training with it switched off.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

HEURISTICS = {
    "part-finder": "find the part on its backdrop, and inspect only the part",
    "backdrop": "count the backdrop beside a found part for less",
    "rim": "count the outermost cells for less",
    "reach": "with few good images, take atoms from further away",
    "classifier": "add a classifier that is taught by simulated defects",
    "smoothing": "smooth the patch scorer's map",
    "levelling": "take the median off the patch scorer's map",
    "patch-floor": "keep the patch limit above a tenth of a plain defect's score",
    "edge-slip": "allow for a slip of alignment at edges",
    "outliers": "leave out the good images that stand out",
    "repeats": "use one photo of each part",
    "supporting": "give the pixel maps only a tenth of the false rejects",
}

_off: ContextVar[frozenset[str]] = ContextVar("heuristics switched off", default=frozenset())


def is_on(name: str) -> bool:
    return bool(HEURISTICS[name]) and name not in _off.get()


@contextmanager
def switched_off(names: Iterable[str]) -> Iterator[None]:
    token = _off.set(frozenset(names))
    try:
        yield
    finally:
        _off.reset(token)
