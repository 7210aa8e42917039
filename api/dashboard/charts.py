"""Plotly figures, as the JSON that `charts.js` draws. Each series differs in more than colour."""

from collections.abc import Mapping, Sequence
from html import escape
from itertools import groupby
from typing import Any

from ...models.monitoring.control import ControlChart
from ...models.monitoring.drift import Trend
from ...models.store.statistics.quality import Cause, Period, ScoreSpread
from ...models.tuning.records import Round, Rule
from .formats import percent

Figure = dict[str, Any]

BLUE, ORANGE, INK, GREY, PALE = "#0b62b4", "#e2700a", "#16202c", "#7b8898", "#9cc0e4"
_RULES = {
    Rule.RISING: (ORANGE, "diamond"),
    Rule.FALLING: (BLUE, "circle"),
    Rule.UNIVERSAL: (BLUE, "square"),
}
_PARAMETERS = {"sparsity": "Sparsity λ", "min_regions": "Regions η", "threshold": "Threshold T"}
_LEAST_PERIODS = 10
_PARETO_BARS = 12
_LABEL_LETTERS = 16


def yield_chart(periods: Sequence[Period], control: ControlChart) -> Figure:
    """On the wall clock of the periods' zone, from the first period that has parts."""
    rows = list(zip(periods, control.points, strict=True))
    first = next((at for at, (_, point) in enumerate(rows) if point), 0)
    # Around a single period, plotly would draw an axis of milliseconds.
    rows = rows[first:] if rows[first + 1 :] else rows[-_LEAST_PERIODS:]
    times = [f"{period.start:%Y-%m-%d %H:%M}" for period, _ in rows]
    texts = [
        f"{period.start:%d %b %H:%M %Z}: {percent(period.counts.yield_)} of "
        f"{period.counts.total:,}" + (f", {point.signal}" if point and point.signal else "")
        for period, point in rows
    ]

    def line(name: str, values: Sequence[float | None], **style: Any) -> Figure:
        return {"x": times, "y": values, "name": name, "mode": "lines", "hoverinfo": "skip"} | style

    limit = {"color": GREY, "width": 1.2, "dash": "dash", "shape": "hvh"}
    hover = {"hoverinfo": "text", "text": texts}
    data = [
        line("Control limits", [p and p.upper for _, p in rows], line=limit),
        line("", [p and p.lower for _, p in rows], line=limit, showlegend=False)
        | {"fill": "tonexty" if all(p for _, p in rows) else "none", "fillcolor": "#0b62b40d"},
        line("Mean", [control.centre] * len(rows), line={"color": INK, "width": 1}),
        line("Yield", [p and p.value for _, p in rows], line={"color": BLUE, "width": 2.2}, **hover)
        | {"mode": "lines+markers", "marker": {"size": 6}},
        line("Out of control", [p.value if p and p.signal else None for _, p in rows], **hover)
        | {"mode": "markers", "marker": _marker(ORANGE, "diamond", 13)},
    ]
    return {"data": data, "layout": {"xaxis": {"type": "date"}, "yaxis": {"tickformat": ".1~%"}}}


def pareto_chart(causes: Sequence[Cause]) -> Figure:
    shown = causes[:_PARETO_BARS]
    names, places = [cause.type or "no type" for cause in shown], list(range(len(shown)))
    bars = {
        "type": "bar",
        "name": "Parts",
        "x": places,
        "y": [cause.parts for cause in shown],
        "hovertext": [_text(f"{n}: {c.parts:,}") for n, c in zip(names, shown, strict=True)],
        "hoverinfo": "text",
        "marker": {"color": BLUE},
        "width": 0.6,
    }
    running = {
        "name": "Cumulative share",
        "x": places,
        "y": [cause.cumulative_share for cause in shown],
        "yaxis": "y2",
        "mode": "lines+markers",
        "line": {"color": ORANGE, "width": 2},
        "hovertemplate": "%{y:.0%}<extra></extra>",
    }
    labels = [n if len(n) <= _LABEL_LETTERS else f"{n[: _LABEL_LETTERS - 1]}…" for n in names]
    ticks = {"tickvals": places, "ticktext": list(map(_text, labels))}
    share = {"overlaying": "y", "side": "right", "range": [0, 1.05], "tickformat": ".0%"}
    layout = {
        "xaxis": ticks | {"range": [-0.6, max(len(shown), 3) - 0.4], "showgrid": False},
        "yaxis": {"range": [0, 1.05 * sum(cause.parts for cause in causes)]},
        "yaxis2": share | {"showgrid": False, "tickmode": "linear", "dtick": 0.25},
    }
    return {"data": [bars, running], "layout": layout}


def allowed_chart(periods: Sequence[Period], allowed: Mapping[str | None, list[int]]) -> Figure:
    """Defects per 100 parts, for the commonest types."""
    first = next((at for at, period in enumerate(periods) if period.counts.total), 0)
    first = max(min(first, len(periods) - _LEAST_PERIODS), 0)
    totals = [period.counts.total for period in periods[first:]]
    looks = zip((BLUE, ORANGE, INK, GREY), ("circle", "diamond", "square", "x"), strict=True)
    data = [
        {
            "name": _text(name or "no type"),
            "x": [f"{period.start:%Y-%m-%d %H:%M}" for period in periods[first:]],
            "y": [100 * n / t if t else None for n, t in zip(counts[first:], totals, strict=True)],
            "mode": "lines+markers",
            "line": {"color": colour, "width": 2},
            "marker": {"symbol": symbol, "size": 7},
            "hovertemplate": "%{y:.1f} per 100 parts",
        }
        for (name, counts), (colour, symbol) in zip(allowed.items(), looks, strict=False)
    ]
    return {"data": data, "layout": {"xaxis": {"type": "date"}, "yaxis": {"rangemode": "tozero"}}}


def drift_chart(trend: Trend) -> Figure:
    places = list(range(1 - len(trend.values), 1))
    low = trend.baseline - (0 if trend.rising_only else trend.tolerance)
    band = _across(low, trend.baseline + trend.tolerance, type="rect", layer="below")
    shapes = [band | {"fillcolor": "#0b62b418", "line": {"width": 0}}]
    if trend.rising_only:
        shapes[0]["y0"] = 0
        shapes.append(_across(1, 1, type="line", line={"color": ORANGE, "dash": "dash"}))
    parts = {"mode": "markers", "marker": {"color": PALE, "size": 4}, "hoverinfo": "y"}
    middle = {"color": ORANGE if trend.drifting else BLUE, "width": 2.5}
    data = [
        {"x": places, "y": [round(value, 3) for value in trend.values]} | parts,
        {"x": places, "y": trend.medians(), "mode": "lines", "line": middle, "hoverinfo": "skip"},
    ]
    layout = {"showlegend": False, "shapes": shapes, "xaxis": {"visible": False}}
    return {"data": data, "layout": layout | {"yaxis": {"nticks": 6, "zeroline": False}}}


def spread_chart(spread: ScoreSpread, top: float) -> Figure:
    """Scores above `top` are piled up there. The page adds the limit."""
    width = 0.01 * max(1, round(top / 0.8))

    def bars(name: str, marker: Figure) -> Figure:
        counts: dict[float, int] = {}
        for band in spread.bands:
            if parts := getattr(band, name.lower()):
                middle = round((int(min(band.low, top) / width + 1e-6) + 0.5) * width, 3)
                counts[middle] = counts.get(middle, 0) + parts
        shown = {"x": list(counts), "y": list(counts.values()), "marker": marker, "width": width}
        return {"type": "bar", "name": name, "hoverinfo": "y"} | shown

    hatched = {"color": ORANGE, "pattern": {"shape": "/", "fillmode": "overlay", "size": 5}}
    xaxis = {
        "range": [0, top + 2 * width],
        "title": {"text": f"Score, in calibrated limits (from {top:g} up in one bar)"},
    }
    layout = {"barmode": "stack", "xaxis": xaxis, "yaxis": {"title": {"text": "Parts"}}}
    return {"data": [bars("Passed", {"color": BLUE}), bars("Rejected", hatched)], "layout": layout}


def tuning_charts(rounds: Sequence[Round]) -> list[Figure]:
    """One for each parameter: every candidate tried, with later rounds drawn stronger."""
    figures = []
    ordered = sorted(rounds, key=lambda each: list(_PARAMETERS).index(each.parameter))
    for parameter, group in groupby(ordered, lambda each: each.parameter):
        data, named = [], set()
        for each in group:
            candidates = each.to_json()["candidates"]
            colour, symbol = _RULES[each.rule]
            data.append(
                {
                    "x": [candidate[parameter] for candidate in candidates],
                    "y": [candidate["accuracy"] for candidate in candidates],
                    "name": f"{each.rule} threshold",
                    "showlegend": each.rule not in named,
                    "mode": "lines+markers",
                    "line": {"color": colour, "width": 1},
                    "marker": {"symbol": symbol, "size": 6},
                    "opacity": 0.45 + 0.55 * each.number / rounds[-1].number,
                    "hoverinfo": "x+y",
                }
            )
            named.add(each.rule)
        axes = {"xaxis": _titled(_PARAMETERS[parameter]), "yaxis": _titled("Accuracy")}
        if parameter == "sparsity":
            axes["xaxis"] |= {"type": "log", "exponentformat": "none", "dtick": 1}
        figures.append({"data": data, "layout": axes | {"showlegend": True}})
    return figures


def trade_off_chart(points: Sequence[Mapping[str, Any]], chosen: float) -> Figure:
    limits = [point["limit_scale"] for point in points]
    data = [
        {"x": limits, "y": [point[key] for point in points], "name": name, "mode": "lines"}
        | {"line": {"color": colour, "dash": dash, "shape": "hv"}, "hoverinfo": "x+y"}
        for key, name, colour, dash in (
            ("false_rejects", "False rejects", BLUE, "solid"),
            ("escapes", "Escapes", ORANGE, "dash"),
        )
    ]
    mark = {"type": "line", "x0": chosen, "x1": chosen, "yref": "paper", "y0": 0, "y1": 1}
    layout = {
        "xaxis": _titled("Limit, in calibrated limits") | {"range": [0, max(3, 1.5 * chosen)]},
        "yaxis": _titled("Images"),
        "shapes": [mark | {"line": {"color": INK, "width": 1.5}}],
    }
    return {"data": data, "layout": layout}


def _text(text: str) -> str:
    """Plotly reads links and styles in its labels."""
    return escape(text, quote=False)


def _titled(title: str) -> Figure:
    return {"title": {"text": title}}


def _marker(colour: str, symbol: str, size: int) -> Figure:
    return {"color": colour, "symbol": symbol, "size": size, "line": {"color": INK, "width": 1}}


def _across(low: float, high: float, **shape: Any) -> Figure:
    return {"xref": "paper", "x0": 0, "x1": 1, "y0": low, "y1": high} | shape
