"""The map of the products."""

import numpy as np
import pandas as pd

from carclust.arrays import Floats, Ints
from carclust.features.plan import Column
from carclust.insight.report.data import ReportData
from carclust.insight.report.figure import Figure, colour, figure, plain
from carclust.insight.stats import stratified_sample
from carclust.insight.wording import display_name, is_dated, is_price
from carclust.methods.geometry import cluster_means, principal_axes

MAP_POINTS = 3000
_FOLLOWS = 0.6  # the rank correlation at which a column may title an axis
_END = 0.1  # the share of the dots that make each end of an axis


def product_map(subject: ReportData, listed: Ints) -> Figure:
    """Some of the listed rows, seen from the side that spreads the segments out most.

    A dot's `customdata` is its place in the list, from which the page makes its hover text.
    """
    evaluation, placed = subject.evaluation, np.flatnonzero(subject.labels >= 0)
    drawn = stratified_sample(subject.labels[listed], MAP_POINTS)
    rows = listed[drawn]
    labels, values = subject.labels[rows], subject.parsed.values.take(rows)
    points = _flattened(subject.x[np.searchsorted(placed, rows)], labels, evaluation.k)
    telling = subject.columns(sorted({*evaluation.main_columns, *list(evaluation.explained)[:30]}))
    titles = [_orient(points[:, axis], telling, values) for axis in range(2)]
    traces, badges = [], []
    for position in np.unique(labels).tolist():
        segment, own = evaluation.segments[position], labels == position
        x, y = points[own].astype(float).round(4).T
        size = 9 if len(rows) < 500 else 6
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": f"{segment.cluster} · {plain(segment.name, 90)}",
                "x": x.tolist(),
                "y": y.tolist(),
                "customdata": drawn[own].tolist(),
                "hoverinfo": "text",
                "marker": {"color": colour(segment.cluster), "size": size, "opacity": 0.65},
                "selected": {"marker": {"opacity": 1, "size": size + 4}},
                "unselected": {"marker": {"opacity": 0.12}},
            }
        )
        badges.append(_badge(segment.cluster, float(np.median(x)), float(np.median(y))))
    across, up = ({"title": {"text": t}, "showticklabels": False, "ticks": ""} for t in titles)
    legend = {"orientation": "h", "y": -0.09, "yanchor": "top", "itemsizing": "constant"}
    height = 520 + 10 * min(len(traces), 24)
    return figure(traces, height, across, up, annotations=badges, showlegend=True, legend=legend)


def _flattened(x: Floats, labels: Ints, k: int) -> Floats:
    """[rows, 2]: the principal plane of the rows, after drawing each towards its segment's mean."""
    drawn_in = 0.25 * x + 0.75 * cluster_means(x, labels, k)[labels]
    points = (x - x.mean(axis=0)) @ principal_axes(drawn_in, 2)
    return np.pad(points, [(0, 0), (0, 2 - points.shape[1])])


def _orient(axis: Floats, columns: list[Column], values: pd.DataFrame) -> str:
    """Turn an axis, in place, so that the number closest to it rises along it, and title it."""
    numbers = {c.name: c for c in columns if c.role == "number" and not c.tag}
    links = {name: _link(axis, values[name]) for name in numbers}
    order = sorted(
        (name for name in numbers if abs(links[name]) >= _FOLLOWS),
        key=lambda name: -abs(links[name]) - 0.15 * is_price(numbers[name]),
    )
    prices = [name for name in order if is_price(numbers[name])]
    order = [name for name in order if name not in prices[1:]][:2]
    if not order:
        return ""
    sign = np.sign(links[order[0]])
    axis *= sign
    parts = []
    for name in order:
        words = ("later", "earlier") if is_dated(numbers[name]) else ("higher", "lower")
        parts.append(
            f"{words[bool(links[name] * sign < 0)]} {plain(display_name(numbers[name]), 34)}"
        )
    return ", ".join(parts) + " →"


def _link(axis: Floats, cells: pd.Series) -> float:
    """A column's rank correlation with an axis, or 0 unless the dots at both ends bear it out."""
    order = np.argsort(axis, kind="stable")
    ranks = cells.rank().to_numpy()[order]
    filled, end = ~np.isnan(ranks), max(int(_END * len(order)), 2)
    if min(filled.mean(), filled[:end].mean(), filled[-end:].mean()) < 0.8 or cells.nunique() < 2:
        return 0.0
    link = float(np.corrcoef(np.flatnonzero(filled), ranks[filled])[0, 1])
    rise = np.nanmedian(ranks[-end:]) - np.nanmedian(ranks[:end])
    return link if np.ptp(axis) > 0 and rise * np.sign(link) > 0.4 * filled.sum() else 0.0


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
