"""One picture of a tuning run: accuracy against λ and against η, and the limit's trade-off."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, PercentFormatter

from .records import Round, Rule

_BLUE, _ORANGE, _GREY = "#0072b2", "#d55e00", "#666666"
_COLOURS = {Rule.RISING: _ORANGE, Rule.FALLING: _BLUE, Rule.UNIVERSAL: _BLUE}
_DASHES = ("-", "--", ":", "-.")


def draw_tuning(rounds: Sequence[Round], result: Mapping[str, Any]) -> bytes:
    """A PNG file, from a finished run's rounds and its job's result."""
    panels = 3 if rounds else 1
    figure = Figure(figsize=(1 + 4 * panels, 4.4), dpi=100, layout="constrained")
    axes = list(figure.subplots(1, panels, squeeze=False)[0])
    if rounds:
        axes[1].sharey(axes[0])
        _draw_search(axes[0], rounds, result, "sparsity", "λ")
        _draw_search(axes[1], rounds, result, rounds[0].rule.parameter, rounds[0].rule.symbol)
    _draw_trade_off(axes[-1], result)
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
        each.grid(alpha=0.25)
        each.legend(
            fontsize=8, frameon=False, ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.17)
        )
    file = BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()


def _draw_search(
    axes: Axes, rounds: Sequence[Round], result: Mapping[str, Any], parameter: str, symbol: str
) -> None:
    """A line for each value at which the other parameter was held."""
    over_sparsity = parameter == "sparsity"
    lines: dict[tuple[Rule, float], dict[float, float]] = {}
    for trial in (t for each in rounds if each.parameter == parameter for t in each.trials):
        tried = trial.candidate
        x, held = (tried.sparsity, tried.cut) if over_sparsity else (tried.cut, tried.sparsity)
        lines.setdefault((tried.rule, held), {})[x] = trial.accuracy
    for rule, colour in _COLOURS.items():
        for order, held in enumerate(value for own, value in lines if own is rule):
            side = "" if rule is Rule.UNIVERSAL else f"{rule}, "
            axes.plot(
                *zip(*sorted(lines[rule, held].items()), strict=True),
                color=colour,
                linestyle=_DASHES[order % len(_DASHES)],
                linewidth=1,
                marker=".",
                label=f"{side}{rule.symbol if over_sparsity else 'λ'} = {held:g}",
            )
    search = result["search"]
    axes.axhline(search["empty_mask_accuracy"], color=_GREY, linewidth=1, label="empty mask")
    learned = search["sparsity"] if over_sparsity else result["parameters"][parameter]
    axes.plot(learned, search["accuracy"], "k*", markersize=11, label=f"learned: {learned:g}")
    if not over_sparsity:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
    axes.set(title=f"Accuracy against {symbol}", xlabel=symbol, ylabel="weighted accuracy")


def _draw_trade_off(axes: Axes, result: Mapping[str, Any]) -> None:
    curve, scale = result["trade_off"], result["parameters"]["limit_scale"]
    limits = [point["limit_scale"] for point in curve]
    for errors, among, colour in (
        ("escapes", "defective", _ORANGE),
        ("false_rejects", "good", _BLUE),
    ):
        if total := curve[0][among]:
            rates = [point[errors] / total for point in curve]
            label = f"{errors.replace('_', ' ')}, of {total} {among}"
            axes.plot(limits, rates, color=colour, linewidth=1, marker=".", label=label)
    axes.axvline(scale, color="black", linewidth=1, label=f"limit: {scale:.3g}")
    axes.set_xscale("log", base=2)
    low, high = axes.get_xlim()
    steps = (1, 1.25, 1.5, 1.75) if high < 3 * low else (1, 1.5) if high < 20 * low else (1,)
    axes.xaxis.set_major_locator(LogLocator(2, steps))
    axes.xaxis.set_major_formatter("{x:.3g}")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(
        title="Wrong verdicts against the limit",
        xlabel="limit, as a multiple of the calibrated one",
        ylim=(-0.03, 1.03),
    )
