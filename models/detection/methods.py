"""The table of methods. Classes are given by name, so `--help` imports no numerical library."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

DEFAULT_METHOD = "auto"


@dataclass(frozen=True)
class Method:
    preprocessor: str
    """A `Preprocessor`, as `module:Class`."""
    scorers: tuple[str, ...]
    """Each a `Scorer`. The first is the two-step reconstruction, which also outlines defects."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Where its options differ from those of `Options`."""
    needs_network: bool = False
    tries: tuple[str, ...] = ()
    """If any: the methods between which the self-test chooses, quickest first."""
    as_printed: bool = False
    """One of the paper's own, which takes `resolution`."""
    one_step: bool = False
    """Equation (1) is solved at the output's resolution, and one threshold serves all images."""

    @property
    def takes_network(self) -> bool:
        return self.needs_network or any(METHODS[name].needs_network for name in self.tries)

    def classes(self) -> tuple[Any, list[Any]]:
        """The preprocessor and the scorers, imported."""
        return resolve_name(self.preprocessor), [resolve_name(name) for name in self.scorers]


_AS_PRINTED = f"{__package__}.preprocess.as_printed:AsPrinted"
_NORMALISER = f"{__package__}.preprocess.normaliser:Normaliser"
_RESIDUAL = f"{__package__}.scorers.pixel.residual_scorer:ResidualScorer"
_PIXELS = (
    f"{__package__}.scorers.pixel.band_scorer:BandScorer",
    f"{__package__}.scorers.border_spots:BorderScorer",
)
_EDGE_PATCHES = f"{__package__}.scorers.patch.scorer:PatchScorer"
_NETWORK_PATCHES = f"{__package__}.scorers.patch.scorer:NetworkPatchScorer"
_OUTLINES = {"threshold_side": "falling", "min_regions": 4, "max_size_px": 100_000}

METHODS = {
    "auto": Method(_NORMALISER, (), _OUTLINES, tries=("sparse", "deep")),
    "sparse": Method(_NORMALISER, (*_PIXELS, _EDGE_PATCHES), _OUTLINES),
    "deep": Method(_NORMALISER, (*_PIXELS, _NETWORK_PATCHES), _OUTLINES, needs_network=True),
    "paper": Method(
        _AS_PRINTED,
        (_RESIDUAL,),
        {"grid": 5, "sparsity": 0.1, "min_regions": 1000},
        as_printed=True,
    ),
    "original": Method(
        _AS_PRINTED,
        (_RESIDUAL,),
        {"resolution": 64, "sparsity": 0.1},
        as_printed=True,
        one_step=True,
    ),
}
