"""What the columns looked like at the fit: the small record that new rows are checked against."""

import msgspec
import numpy as np
import pandas as pd

from carclust.arrays import Bools, Floats, Ints
from carclust.features.parse.rows import Parsed
from carclust.features.plan import Column, Plan
from carclust.insight.profiles.segments import described_columns
from carclust.insight.stats import (
    DECILES,
    affordable_rows,
    group_means,
    medians,
    members,
    positions,
    quantiles,
    stratified_sample,
)

TAILS = (0.0, 0.001, 0.005, 0.02)  # shares of the values left outside each pair of fences

Numbers = list[float | None]


class ColumnReference(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One column. A list by group has the whole table, then each segment."""

    blank: Numbers  # by group: the share of cells with no value
    place: Numbers  # by group: the mean place among `deciles`, or the commonest level's share
    size: Numbers = []  # numbers, by group: the median magnitude, zeros aside
    median: float | None = None
    deciles: Numbers = []
    lows: Numbers = []  # numbers: the magnitudes that leave each of TAILS below them
    highs: Numbers = []
    nonzero: int = 0
    zeros: int = 0
    commonest: str = ""  # categories
    novelty: float = 0.0  # categories: the chance that a fresh row has an unseen level
    variety: float = 0.0  # categories: how many equally common levels would be as diverse


class Reference(msgspec.Struct, frozen=True, kw_only=True):
    """The training rows, as far as drift checks need them."""

    sizes: list[int]  # by group
    columns: dict[str, ColumnReference]


def describe_reference(plan: Plan, parsed: Parsed, labels: Ints) -> Reference:
    """Summarise the training rows, as a whole and by segment."""
    columns = described_columns(plan)
    rows = stratified_sample(labels, affordable_rows(len(columns)))
    labels, cells = labels[rows], as_matrix(columns, parsed.values.take(rows))
    segments = members(labels, int(labels.max(initial=0)) + 1)
    groups = np.vstack([np.ones(len(rows), bool), segments])
    blank = _rounded(group_means(np.isnan(cells).astype(np.float32), groups)[0])
    numeric = [i for i, column in enumerate(columns) if column.role == "number"]
    usual = dict(zip(numeric, _usual_numbers(cells[:, numeric], groups), strict=True))
    for i, column in enumerate(columns):
        if column.role == "category":
            usual[i] = _usual_levels(column, cells[:, i], groups)
    described = {
        column.name: ColumnReference(
            blank=blank[i], **usual.get(i, {"place": [None] * len(groups)})
        )
        for i, column in enumerate(columns)
    }
    return Reference(sizes=groups.sum(axis=1).tolist(), columns=described)


def as_matrix(columns: list[Column], values: pd.DataFrame) -> Floats:
    """Numbers as they are, levels as their codes and any text as 0. A missing cell is NaN."""
    cells = np.empty((len(values), len(columns)), order="F")
    numeric = [i for i, column in enumerate(columns) if column.role == "number"]
    cells[:, numeric] = values[[columns[i].name for i in numeric]].to_numpy(float)
    for i, column in enumerate(columns):
        if column.role == "category":
            codes = pd.Categorical(values[column.name]).codes
            cells[:, i] = np.where(codes < 0, np.nan, codes)
        elif column.role == "text":
            cells[:, i] = np.where(values[column.name].fillna("") == "", np.nan, 0)
    return cells


def magnitudes(numbers: Floats) -> Floats:
    """Absolute values, with zeros missing: a change of unit multiplies these and leaves those."""
    return np.where(numbers == 0, np.nan, abs(numbers))


def _usual_numbers(numbers: Floats, groups: Bools) -> list[dict]:
    deciles, sizes = quantiles(numbers, DECILES), magnitudes(numbers)
    fences = quantiles(sizes, (*TAILS, *(1 - tail for tail in TAILS)))
    fields = {
        "place": _rounded(group_means(positions(numbers, deciles), groups)[0]),
        "size": _listed(np.array([medians(sizes[group]) for group in groups])),
        "median": _listed(medians(numbers)[:, None])[0],
        "deciles": _listed(deciles),
        "lows": _listed(fences[: len(TAILS)]),
        "highs": _listed(fences[len(TAILS) :]),
        "nonzero": (sizes > 0).sum(axis=0).tolist(),
        "zeros": (numbers == 0).sum(axis=0).tolist(),
    }
    return [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]


def _usual_levels(column: Column, codes: Floats, groups: Bools) -> dict:
    known = (*column.levels, *column.rare)
    counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(known) + 1)
    counts, unseen, filled = counts[: len(known)], counts[len(known) :].sum(), max(counts.sum(), 1)
    if not counts.any():
        return {"place": [None] * len(groups), "novelty": 1.0}
    is_commonest = np.where(np.isnan(codes), np.nan, codes == counts.argmax())
    return {
        "place": _rounded(group_means(is_commonest[:, None], groups)[0])[0],
        "commonest": known[counts.argmax()],
        "novelty": round(float(((counts == 1).sum() + unseen) / filled), 4),  # Good-Turing
        "variety": round(float(1 / ((counts / counts.sum()) ** 2).sum()), 2),
    }


def _rounded(by_group: Floats) -> list[Numbers]:
    return _listed(by_group.round(3))


def _listed(matrix: Floats) -> list[Numbers]:
    """A list for each column, with None for NaN, which JSON lacks."""
    return np.where(np.isnan(matrix), None, matrix).T.tolist()  # type: ignore[call-overload]
