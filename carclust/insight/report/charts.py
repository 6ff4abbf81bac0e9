"""The report's charts, as the JSON that plotly.js draws.

Plotly reads tags in any text that it shows, so the user's text always passes through `_plain`.
"""

import html
from typing import Any

import numpy as np
import pandas as pd

from carclust.arrays import Floats, Ints
from carclust.features.plan import Column
from carclust.insight.profiles.segments import Segment, row_titles
from carclust.insight.profiles.traits import level_counts
from carclust.insight.report.data import ReportData
from carclust.insight.stats import divide, members, quantiles, stratified_sample
from carclust.insight.wording import is_price, is_year, shorten, show
from carclust.methods.evidence import KEvidence
from carclust.methods.geometry import cluster_means, principal_axes

Figure = dict[str, Any]

MAP_POINTS = 3000
_COLOURS = (
    *("#2f6fba", "#d9731a", "#2a9063", "#c8414b", "#7d5bb5", "#1b93a6"),
    *("#a8850a", "#c4579b", "#66782a", "#8a5a44", "#23406e", "#6b7480"),
)
_LEVEL_COLOURS = ("#27455f", "#5d8aa8", "#a9c9d9", "#e3c78a", "#b9854f", "#7a9a7e", "#c9a9c0")
_OTHER_COLOUR, _GRID, _INK = "#dfe3e8", "#edf0f3", "#1f2933"
_CURVE_POINTS = 300
_DAY = 86_400_000  # a date axis counts milliseconds


def colour(cluster: int) -> str:
    """A segment's colour, the same in every chart and table."""
    return _COLOURS[cluster % len(_COLOURS)]


def product_map(subject: ReportData) -> Figure:
    """The rows, seen from the side that spreads the segments out most."""
    evaluation, placed = subject.evaluation, np.flatnonzero(subject.labels >= 0)
    drawn = stratified_sample(subject.labels[placed], MAP_POINTS)
    rows = placed[drawn]
    labels, values = subject.labels[rows], subject.parsed.values.take(rows)
    points = _flattened(subject.x[drawn], labels, evaluation.k)
    telling = subject.columns(list({*evaluation.main_columns, *list(evaluation.explained)[:30]}))
    titles = [_orient(points[:, axis], telling, values) for axis in range(2)]
    hovers = _hovers(subject, rows)
    traces, badges = [], []
    for segment in (s for s in evaluation.segments if s.cluster in labels):
        own = np.flatnonzero(labels == segment.cluster)
        x, y = points[own].astype(float).round(4).T
        size = 9 if len(rows) < 500 else 6
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": _label(segment, 60),
                "x": x.tolist(),
                "y": y.tolist(),
                "hovertext": [hovers[i] for i in own],
                "hoverinfo": "text",
                "marker": {"color": colour(segment.cluster), "size": size, "opacity": 0.65},
            }
        )
        badges.append(_badge(segment.cluster, float(np.median(x)), float(np.median(y))))
    across, up = ({"title": {"text": t}, "showticklabels": False, "ticks": ""} for t in titles)
    legend = {"orientation": "h", "y": -0.12, "yanchor": "top", "itemsizing": "constant"}
    return _figure(traces, 580, across, up, annotations=badges, showlegend=True, legend=legend)


def distribution(subject: ReportData, column: Column) -> Figure:
    """One column in each segment: boxes for a number, and shares for a category."""
    segments, placed = subject.evaluation.segments, subject.labels >= 0
    cells, labels = subject.parsed.values[column.name][placed], subject.labels[placed]
    down = {
        "tickvals": [segment.cluster for segment in segments],
        "ticktext": [_label(segment, 24) for segment in segments],
        "range": [len(segments) - 0.5, -0.5],
        "showgrid": False,
        "ticklabelstandoff": 6,
    }
    height = 80 + min(30 * len(segments), 900)
    if column.role == "number":
        boxes, across = _boxes(column, cells.to_numpy(float), labels)
        return _figure(boxes, height, across, down)
    bars = _bars(pd.Categorical(cells), labels, len(segments), column.ordered)
    across = {"tickformat": ".0%", "range": [0, 1]}
    only_labels_that_fit = {"mode": "hide", "minsize": 10}
    return _figure(bars, height, across, down, barmode="stack", uniformtext=only_labels_that_fit)


def typical_image(segment: Segment, pixels: list[Column], shape: tuple[int, int]) -> Figure:
    """A segment's median of every pixel."""
    image = np.array([segment.typical[pixel.name] for pixel in pixels], object).reshape(shape)
    trace = {"type": "heatmap", "z": image.tolist(), "colorscale": "Greys", "showscale": False}
    down = {"visible": False, "autorange": "reversed", "scaleanchor": "x"}
    return _figure([trace], 160, {"visible": False}, down)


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
    return _figure([trace], 240, across, {"title": {"text": "score"}})


def loss_curve(points: list[tuple[int, float]]) -> Figure:
    """One loss over the steps of training."""
    kept = np.unique(np.linspace(0, len(points) - 1, _CURVE_POINTS).astype(int))
    steps, losses = zip(*(points[i] for i in kept), strict=True)
    mode = "lines" if len(kept) > 20 else "lines+markers"
    trace = {"type": "scatter", "mode": mode, "x": steps, "y": losses, "line": {"color": colour(0)}}
    return _figure([trace], 200, {"title": {"text": "step"}}, {})


def _flattened(x: Floats, labels: Ints, k: int) -> Floats:
    """[rows, 2]: the principal plane of the rows, after drawing each towards its segment's mean."""
    drawn_in = 0.25 * x + 0.75 * cluster_means(x, labels, k)[labels]
    points = (x - x.mean(axis=0)) @ principal_axes(drawn_in, 2)
    return np.pad(points, [(0, 0), (0, 2 - points.shape[1])])


def _orient(axis: Floats, columns: list[Column], values: pd.DataFrame) -> str:
    """Turn an axis, in place, so that the number closest to it rises along it, and title it."""
    numbers = {column.name: column for column in columns if column.role == "number"}
    ranks, along = values[sorted(numbers)].rank(), pd.Series(axis, values.index).rank()
    with np.errstate(invalid="ignore", divide="ignore"):
        links = ranks.loc[:, ranks.count() > 2].corrwith(along).dropna()
    links = links[abs(links) >= 0.5]
    order = sorted(links.index, key=lambda n: -abs(links[n]) - 0.15 * is_price(numbers[n]))[:2]
    if not order:
        return ""
    sign = np.sign(links[order[0]])
    axis *= sign
    parts = [f"{'higher' if links[n] * sign > 0 else 'lower'} {_plain(n, 28)}" for n in order]
    return ", ".join(parts) + " →"


def _hovers(subject: ReportData, rows: Ints) -> list[str]:
    columns = subject.columns(subject.evaluation.main_columns[:4])
    segments = [_label(segment, 50) for segment in subject.evaluation.segments]
    lines = [
        [
            f"<b>{_plain(title, 60)}</b>"
            for title in row_titles(subject.plan, subject.parsed, rows, columns)
        ],
        [segments[label] for label in subject.labels[rows]],
    ]
    for column in columns:
        name, cells = _plain(column.name, 24), subject.parsed.values[column.name].take(rows)
        lines.append([f"{name}: {_plain(show(column, cell), 24) or 'unknown'}" for cell in cells])
    return ["<br>".join(parts) for parts in zip(*lines, strict=True)]


def _boxes(column: Column, numbers: Floats, labels: Ints) -> tuple[list[Figure], Figure]:
    shares = {"lowerfence": 0.05, "q1": 0.25, "median": 0.5, "q3": 0.75, "upperfence": 0.95}
    clusters = np.unique(labels[~np.isnan(numbers)]).tolist()
    marks = [quantiles(numbers[labels == c, None], list(shares.values())) for c in clusters]
    boxes = [
        {
            "type": "box",
            "orientation": "h",
            "y": [cluster],
            "width": 0.6,
            "line": {"color": colour(cluster), "width": 1.5},
            "hoverinfo": "x",
            **dict(zip(shares, (five * (_DAY if column.date else 1)).tolist(), strict=True)),
        }
        for cluster, five in zip(clusters, marks, strict=True)
    ]
    low, high = (np.min(marks), np.max(marks)) if marks else (0, 0)
    if column.date:
        return boxes, {"type": "date"}
    if low > 0 and high > 100 * low:
        return boxes, {"type": "log", "dtick": 1}
    return boxes, {"tickformat": "d"} if is_year(column, float(high)) else {}


def _bars(levels: pd.Categorical, labels: Ints, k: int, ordered: bool) -> list[Figure]:
    counts = level_counts(levels, members(labels, k))
    shares = divide(counts, counts.sum(axis=1, keepdims=True))
    ranked = np.argsort(-shares.sum(axis=0), kind="stable")[: np.count_nonzero(shares.sum(axis=0))]
    shown, rest = np.split(ranked, [len(_LEVEL_COLOURS)])
    parts = [
        (_plain(levels.categories[level], 18), shares[:, level], fill)
        for level, fill in zip(sorted(shown) if ordered else shown, _LEVEL_COLOURS, strict=False)
    ]
    if len(rest):
        parts.append(("the rest", shares[:, rest].sum(axis=1), _OTHER_COLOUR))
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


def _badge(cluster: int, x: float, y: float) -> Figure:
    return {
        "x": x,
        "y": y,
        "text": f"<b> {cluster} </b>",
        "showarrow": False,
        "font": {"color": colour(cluster), "size": 13},
        "bgcolor": "rgba(255,255,255,0.85)",
        "bordercolor": colour(cluster),
    }


def _figure(traces: list[Figure], height: int, across: Figure, up: Figure, **layout: Any) -> Figure:
    axis = {"gridcolor": _GRID, "zeroline": False, "automargin": True}
    base = {
        "height": height,
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "font": {
            "family": "-apple-system, Segoe UI, Roboto, Arial, sans-serif",
            "size": 12,
            "color": _INK,
        },
        "hovermode": "closest",
        "hoverlabel": {"align": "left", "namelength": -1},
        "showlegend": False,
        "xaxis": axis | across,
        "yaxis": axis | up,
    }
    return {"data": traces, "layout": base | layout}


def _label(segment: Segment, length: int) -> str:
    return f"{segment.cluster} · {_plain(segment.name, length)}"


def _plain(text: str, length: int) -> str:
    return html.escape(shorten(str(text), length), quote=False)
