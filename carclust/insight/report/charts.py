"""The report's charts, but for the map."""

import numpy as np
import pandas as pd

from carclust.arrays import Floats, Ints
from carclust.features.plan import Column
from carclust.insight.breakdown.table import Breakdown, Presence, Value
from carclust.insight.profiles.segments import Segment
from carclust.insight.profiles.traits import level_counts
from carclust.insight.report.data import ReportData
from carclust.insight.report.figure import Figure, colour, figure, plain, segment_axis, wrapped
from carclust.insight.stats import divide, members, quantiles
from carclust.insight.wording import is_year, percent, show
from carclust.methods.evidence import KEvidence

MOST_SEGMENTS = 40  # that a chart with a line for each can hold
_LEVEL_COLOURS = ("#27455f", "#5d8aa8", "#a9c9d9", "#e3c78a", "#b9854f", "#7a9a7e", "#c9a9c0")
_OTHER_COLOUR, _BLANK_COLOUR, _GAP_COLOUR = "#dfe3e8", "#f6f7f9", "#c8414b"
_CURVE_POINTS = 300
_DAY = 86_400_000  # a date axis counts milliseconds


def distribution(subject: ReportData, column: Column) -> Figure:
    """One column in each segment: boxes for a number, and shares for a category or a flag."""
    segments = subject.evaluation.segments[:MOST_SEGMENTS]
    drawn = (subject.labels >= 0) & (subject.labels < len(segments))
    cells, labels = subject.parsed.values[column.name][drawn], subject.labels[drawn]
    down, height = segment_axis(segments)
    if column.role == "number" and not cells.dropna().isin((0, 1)).all():
        boxes, across = _boxes(column, cells.to_numpy(float), labels, segments)
        return figure(boxes, height + 60, across, down)
    cells = cells.map({0: "no", 1: "yes"}) if column.role == "number" else cells
    bars = _bars(pd.Categorical(cells), labels, len(segments), column.ordered)
    across = {"tickformat": ".0%", "range": [0, 1]}
    options = {
        "barmode": "stack",
        "uniformtext": {"mode": "hide", "minsize": 10},
        "showlegend": True,
        "legend": {"orientation": "h", "traceorder": "normal", "yref": "container", "y": 0},
    }
    return figure(bars, height + 110, across, down, **options)


def heat_map(
    by: Breakdown, values: list[Value], segments: list[Segment], price: Column | None
) -> Figure:
    """Each value's share of each segment, or for periods each segment's share of the period."""
    segments, is_period = segments[:MOST_SEGMENTS], by.kind == "period"
    rows = [[value.segments[at] for value in values] for at in range(len(segments))]
    shares = [[cell.mix if is_period else cell.share for cell in row] for row in rows]
    trace = {
        "type": "heatmap",
        "z": np.round(shares, 4).tolist(),
        "zmin": 0,
        "colorscale": [[0, "#f7f9fc"], [1, "#4f94d4"]],
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "text": [[_cell_text(cell, is_period) for cell in row] for row in rows],
        "texttemplate": "%{text}",
        "textfont": {"size": 12, "color": "#1f2933"},
        "hovertext": [
            [_cell_hover(value, cell, price) for value, cell in zip(values, row, strict=True)]
            for row in rows
        ],
        "hoverinfo": "text",
    }
    down, height = segment_axis(segments)
    across = {
        "side": "top",
        "tickangle": 0,
        "tickfont": {"size": 11},
        "tickvals": list(range(len(values))),
        "ticktext": [
            f"<b>{wrapped(value.value, max(120 // len(values), 10), 40)}</b><br>{value.count:,}"
            for value in values
        ],
        "showgrid": False,
    }
    return figure([trace], height + 100, across, down)


def _cell_text(cell: Presence, is_period: bool) -> str:
    if is_period:
        change = "" if cell.change is None else f"{round(100 * cell.change):+}"
        return f"<b>{percent(cell.mix)}</b><br>{change if change != '+0' else ''}"
    if cell.gap:
        return f'<span style="color:{_GAP_COLOUR}">gap</span>' + f"<br>{cell.count:,}" * (
            cell.count > 0
        )
    share = f"<b>{percent(cell.share)}</b>" if cell.strong else percent(cell.share)
    return f"{share}<br>{cell.count:,}"


def _cell_hover(value: Value, cell: Presence, price: Column | None) -> str:
    lines = [
        f"<b>{plain(value.value, 60)}</b> in segment {cell.cluster}",
        f"{cell.count:,} rows, {percent(cell.share)} of the segment",
        f"{percent(cell.mix)} of all rows with this value",
    ]
    if price and cell.median_price is not None:
        lines.append(f"median price {plain(show(price, cell.median_price), 40)}")
        lines[-1] += f" ({cell.priced:,} rows have one)" * (cell.priced < cell.count)
    if cell.volume_share is not None:
        lines.append(f"{percent(cell.volume_share)} of the segment's volume")
    return "<br>".join(lines)


def typical_image(segment: Segment, pixels: list[Column], shape: tuple[int, int]) -> Figure:
    """A segment's median of every pixel."""
    image = np.array([segment.typical[pixel.name] for pixel in pixels], object).reshape(shape)
    trace = {"type": "heatmap", "z": image.tolist(), "colorscale": "Greys", "showscale": False}
    down = {"visible": False, "autorange": "reversed", "scaleanchor": "x"}
    return figure([trace], 160, {"visible": False}, down)


def choice_of_k(evidence: KEvidence) -> Figure:
    """The score of each number of segments that was tried."""
    trace = {
        "type": "bar",
        "x": [row.k for row in evidence.rows],
        "y": [round(row.score, 3) for row in evidence.rows],
        "marker": {
            "color": [colour(0) if r.k == evidence.chosen else "#c5ced8" for r in evidence.rows]
        },
    }
    across = {"title": {"text": "segments"}, "type": "category"}
    return figure([trace], 240, across, {"title": {"text": "score"}})


def loss_curve(points: list[tuple[int, float]]) -> Figure:
    """One loss over the steps of training."""
    kept = np.unique(np.linspace(0, len(points) - 1, _CURVE_POINTS).astype(int))
    steps, losses = zip(*(points[i] for i in kept), strict=True)
    mode = "lines" if len(kept) > 20 else "lines+markers"
    trace = {"type": "scatter", "mode": mode, "x": steps, "y": losses, "line": {"color": colour(0)}}
    return figure([trace], 200, {"title": {"text": "step"}}, {})


def _boxes(
    column: Column, numbers: Floats, labels: Ints, segments: list[Segment]
) -> tuple[list[Figure], Figure]:
    """A segment in which most rows lack the number gets no box, since a few would speak for all."""
    shares = {"lowerfence": 0.05, "q1": 0.25, "median": 0.5, "q3": 0.75, "upperfence": 0.95}
    filled = divide(np.bincount(labels, ~np.isnan(numbers)), np.bincount(labels))
    drawn = np.flatnonzero(filled >= 0.5).tolist()
    marks = [quantiles(numbers[labels == at, None], list(shares.values())) for at in drawn]
    boxes = [
        {
            "type": "box",
            "orientation": "h",
            "y": [at],
            "width": 0.55,
            "line": {"color": colour(segments[at].cluster), "width": 1.5},
            "hoverinfo": "x",
            **dict(zip(shares, (five * (_DAY if column.date else 1)).tolist(), strict=True)),
        }
        for at, five in zip(drawn, marks, strict=True)
    ]
    low, high = (np.min(marks), np.max(marks)) if marks else (0, 0)
    if column.date:
        return boxes, {"type": "date"}
    if is_year(column, float(high)):
        return boxes, {
            "tickformat": "d",
            "hoverformat": "d",
            **({"dtick": 1} if high - low < 6 else {}),
        }
    return boxes, {"type": "log", "dtick": 1} if low > 0 and high > 100 * low else {}


def _bars(levels: pd.Categorical, labels: Ints, k: int, ordered: bool) -> list[Figure]:
    counts = level_counts(levels, members(labels, k))
    sizes = np.bincount(labels, minlength=k)
    shares = divide(counts, sizes[:, None])
    ranked = np.argsort(-shares.sum(axis=0), kind="stable")[: np.count_nonzero(shares.sum(axis=0))]
    shown, rest = np.split(ranked, [len(_LEVEL_COLOURS)])
    parts = [
        (plain(levels.categories[level], 30), shares[:, level], fill)
        for level, fill in zip(sorted(shown) if ordered else shown, _LEVEL_COLOURS, strict=False)
    ]
    if len(rest):
        parts.append(("the rest", shares[:, rest].sum(axis=1), _OTHER_COLOUR))
    if (blanks := sizes - counts.sum(axis=1)).any():
        parts.append(("blank", divide(blanks, sizes), _BLANK_COLOUR))
    return [
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "x": share.round(3).tolist(),
            "y": list(range(k)),
            "width": 0.7,
            "marker": {"color": fill},
            "text": name,
            "textposition": "inside",
            "textangle": 0,
            "insidetextanchor": "middle",
            "hoverinfo": "x+name",
        }
        for name, share, fill in parts
    ]
