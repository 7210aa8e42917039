"""What a user may set when tuning. This module imports no numerical library."""

from dataclasses import dataclass, fields, replace
from typing import Any

from ..detection.methods import METHODS
from ..detection.options import Options, Ranges, Side, require_ranges
from ..errors import UsageError
from .records import Candidate, Rule


@dataclass(frozen=True, kw_only=True)
class TuningOptions:
    """The settings of one run. `HELP` says what each is; None means its stated default."""

    tolerance: float = 0.001
    max_rounds: int = 5
    steps: int = 10
    beta: float = 0.5
    kernel_size_px: int | None = None
    min_size_px: int | None = None
    max_size_px: int | None = None
    min_sparsity: float = 0.0001
    max_sparsity: float | None = None
    fewest_regions: int = 1
    most_regions: int | None = None
    min_threshold: int = 1
    max_threshold: int = 255
    threshold_side: Side | None = None
    held_back: float = 0.3
    seed: int = 0
    escape_rate: float | None = None
    cost_ratio: float | None = None
    defect_rate: float | None = None
    search: bool = True
    activate: bool = True

    @classmethod
    def of(cls, **given: Any) -> "TuningOptions":
        """The defaults, overridden by each value given that is not None."""
        if unknown := set(given) - {field.name for field in fields(cls)}:
            raise UsageError(f"unknown tuning option: {', '.join(sorted(unknown))}")
        return cls(**{name: value for name, value in given.items() if value is not None})

    def __post_init__(self) -> None:
        require_ranges(self, _RANGES)
        for low_name, high_name in _ORDERED:
            low, high = getattr(self, low_name), getattr(self, high_name)
            if high is not None and low > high:
                raise UsageError(f"{low_name} {low} is above {high_name} {high}")
        if self.threshold_side not in (None, *Side):
            raise UsageError(
                f"threshold_side must be {' or '.join(Side)}, not {self.threshold_side!r}"
            )
        for name in ("search", "activate"):
            if not isinstance(getattr(self, name), bool):
                raise UsageError(f"{name} must be true or false, not {getattr(self, name)!r}")
        if self.escape_rate is not None and self.cost_ratio is not None:
            raise UsageError("give escape_rate or cost_ratio, not both")
        if self.defect_rate is not None and self.cost_ratio is None:
            raise UsageError("defect_rate needs cost_ratio")
        if not self.search and not self.sets_limit:
            raise UsageError("without the search, give escape_rate or cost_ratio to set the limit")

    @property
    def sets_limit(self) -> bool:
        return self.escape_rate is not None or self.cost_ratio is not None

    def top_regions(self, recipe: Options) -> int:
        """The top of η's range in Algorithm 1, and its start value.

        The paper's 1000 suits a raw residual of many pixels. A smooth map or a small output has
        few regions at any threshold, and Algorithm 2 would step over the best η.
        """
        usual = 1000 if recipe.steps.as_printed and not recipe.steps.one_step else 20
        if recipe.resolution is not None:
            usual = min(usual, recipe.resolution**2 // 25)
        return self.most_regions or max(usual, self.fewest_regions)

    def top_sparsity(self, recipe: Options) -> float:
        """The top of λ's range. The paper's is the side of the grid, where α is zero.

        A calibrated map can score well there by losing its pixel stage, and small defects with it.
        """
        return self.max_sparsity or recipe.max_sparsity / (1 if recipe.steps.as_printed else 2)

    def settled(self, recipe: Options) -> "TuningOptions":
        """These options with the recipe's values in place of those that were left to it."""
        own = {name: getattr(recipe, name) for name in _MASK_SHAPE}
        own["max_sparsity"] = self.top_sparsity(recipe)
        settled = replace(self, **{k: v for k, v in own.items() if getattr(self, k) is None})
        settled.applied(recipe)  # the recipe's own checks refuse D_l above D_u
        return settled

    def applied(self, recipe: Options, learned: Candidate | None = None) -> Options:
        """The recipe's options with the S_k, D_l and D_u given here, and what was learned."""
        given = {name: getattr(self, name) for name in _MASK_SHAPE}
        changes = {name: value for name, value in given.items() if value is not None}
        if learned is not None:
            changes |= {"sparsity": learned.sparsity, learned.rule.parameter: learned.cut}
            if learned.rule is not Rule.UNIVERSAL:
                changes["threshold_side"] = Side(learned.rule)
        return replace(recipe, **changes)

    def rules(self, method: str) -> tuple[Rule, ...]:
        """The rules for T that each get a search of their own."""
        if METHODS[method].one_step:
            return (Rule.UNIVERSAL,)
        return tuple(Rule(side) for side in Side if self.threshold_side in (None, side))


def tuned_parameters(options: Options) -> dict[str, Any]:
    """Those of a recipe's options that tuning sets, ready for JSON."""
    universal = options.steps.one_step
    cut = ("threshold",) if universal else ("min_regions", "threshold_side")
    return {name: getattr(options, name) for name in ("sparsity", *cut, *_MASK_SHAPE)}


def what_applies(method: str) -> str:
    """What the learned values change in a recipe of this method."""
    if METHODS[method].needs_network:
        return "λ shapes only the full-resolution pixel map, not the features; η the outlines."
    cut = "the universal threshold" if METHODS[method].one_step else "η"
    return f"λ shapes the residual, and so the scores; {cut} shapes the outlines, not the verdict."


HELP = {
    "tolerance": "S1: a loop stops once the accuracies that it compares are this close.",
    "max_rounds": "S2: the most passes of either loop.",
    "steps": "N: a round tries N + 1 evenly spaced values.",
    "beta": "β: the weight of defect pixels in the accuracy.",
    "kernel_size_px": "S_k: the square for opening and closing. Default: the recipe's.",
    "min_size_px": "D_l: the least longer side of a region. Default: the recipe's.",
    "max_size_px": "D_u: the greatest longer side of a region. Default: the recipe's.",
    "min_sparsity": "The lowest λ to try.",
    "max_sparsity": "The highest λ to try. Default: by the method and the recipe's grid.",
    "fewest_regions": "The lowest η to try.",
    "most_regions": "The highest η to try. Default: by the method, and more if that is the best.",
    "min_threshold": "The lowest universal threshold to try, for the method original.",
    "max_threshold": "The highest universal threshold to try.",
    "threshold_side": "Try only the lowest (rising) or highest (falling) T. Default: both.",
    "held_back": "The share of the images that is kept out of tuning, to judge its outcome.",
    "seed": "Picks the images to hold back.",
    "escape_rate": "Set the limit so that at most this share of defective parts passes.",
    "cost_ratio": "Set the limit for the least cost, an escape costing this many false rejects.",
    "defect_rate": "The line's share of defective parts, for the cost. Default: the dataset's.",
    "search": "Search λ and η. Without it, only the limit is set.",
    "activate": "Activate the new version if it is no worse on the held-back images.",
}

_MASK_SHAPE = ("kernel_size_px", "min_size_px", "max_size_px")

_RANGES: Ranges = {
    "tolerance": (float, 0, 1),
    "max_rounds": (int, 1, 20),
    "steps": (int, 2, 100),
    "beta": (float, 0, 1),
    "kernel_size_px": (int, 0, 255),
    "min_size_px": (int, 0, 10**6),
    "max_size_px": (int, 1, 10**6),
    "min_sparsity": (float, 1e-6, 1e6),
    "max_sparsity": (float, 1e-6, 1e6),
    "fewest_regions": (int, 1, 10**9),
    "most_regions": (int, 1, 10**9),
    "min_threshold": (int, 1, 255),
    "max_threshold": (int, 1, 255),
    "held_back": (float, 0.05, 0.9),
    "seed": (int, 0, 2**32),
    "escape_rate": (float, 0, 0.5),
    "cost_ratio": (float, 1e-6, 1e9),
    "defect_rate": (float, 1e-9, 0.99),
}

_ORDERED = (
    ("min_sparsity", "max_sparsity"),
    ("fewest_regions", "most_regions"),
    ("min_threshold", "max_threshold"),
)
