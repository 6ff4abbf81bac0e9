"""The products that the page lists, as the columns that its script searches and sorts."""

from typing import Any

import msgspec
import numpy as np

from carclust.arrays import Ints
from carclust.insight.profiles.products import Products
from carclust.insight.report.data import ReportData
from carclust.insight.report.figure import colour
from carclust.insight.stats import stratified_sample
from carclust.insight.wording import display_name, shorten

_MOST_ROWS = 20_000
_MOST_BYTES = 2_200_000
_MEASURED_ROWS = 500


def product_list(subject: ReportData) -> tuple[Ints, dict[str, Any]]:
    """The rows that fit the page, from every segment, and their cells."""
    placed = np.flatnonzero(subject.labels >= 0)

    def sample(size: int) -> Ints:
        return placed[stratified_sample(subject.labels[placed], size)]

    some = sample(_MEASURED_ROWS)
    content = msgspec.json.encode(_cells(subject, some))
    escapes = 5 * sum(map(content.count, (b"<", b">", b"&", b"'")))
    rows = sample(min(_MOST_ROWS, _MOST_BYTES * len(some) // (len(content) + escapes)))
    by = subject.by and {
        "title": subject.title_of(subject.by.column),
        "values": [shorten(value, 60) for value in subject.by.values],
        "codes": subject.by.codes[rows].tolist(),
    }
    segments = [
        {"id": s.cluster, "name": shorten(s.name, 200), "colour": colour(s.cluster)}
        for s in subject.evaluation.segments
    ]
    return rows, _cells(subject, rows) | {"segments": segments, "by": by}


def _cells(subject: ReportData, rows: Ints) -> dict[str, Any]:
    plan, main = subject.plan, subject.evaluation.main_columns
    products = Products(plan, subject.parsed, subject.columns(main))
    names = dict.fromkeys([*main, *filter(None, [plan.volume])])
    columns = []
    for column in subject.columns([name for name in names if name != products.header]):
        cells = subject.parsed.values[column.name].take(rows)
        ranks = cells.rank(method="dense").fillna(0) if column.role == "number" else None
        columns.append(
            {
                "title": shorten(display_name(column), 40),
                "cells": [shorten(cell, 60) for cell in products.cells(column, rows)],
                "ranks": None if ranks is None else ranks.astype(int).tolist(),
            }
        )
    titles = products.full_titles(rows)
    return {"titles": titles, "labels": subject.labels[rows].tolist(), "columns": columns}
