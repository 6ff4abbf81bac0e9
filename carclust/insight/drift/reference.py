"""What the columns looked like at the fit: the small record that new rows are checked against."""

from collections.abc import Callable

import msgspec
import numpy as np
import pandas as pd

from carclust.arrays import Bools, Floats, Ints
from carclust.features.parse.rows import Parsed
from carclust.features.plan import Column, Plan
from carclust.insight.drift.magnitudes import fit_magnitudes
from carclust.insight.drift.screen import Screen, ScreenLimits, categorical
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
from carclust.insight.wording import is_price

TAILS = (0.0, 0.001, 0.005, 0.02)  # shares of the values left outside each pair of fences
_NEAR_ZERO = 0.35  # of the median: a column whose lowest twentieth lies below this reaches 0
_SELDOM = 0.02
_FEWEST_VALUES = 10  # fewer say nothing of a column's range
_ALL = slice(None)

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
    limits: ScreenLimits | None = None  # format 1 stores none

    def completed(self, plan: Plan, fitted: Callable[[], Parsed]) -> "Reference":
        """The reference with its limits, which are measured on the fitted rows if it has none."""
        if self.limits:
            return self
        limits = _fit_limits(plan, self.columns, fitted().values)
        return msgspec.structs.replace(self, limits=limits)

    def screen(self, plan: Plan) -> Screen:
        """What finds the wild cells of new rows."""
        assert self.limits
        return Screen(plan, self.limits)


def checked_columns(plan: Plan) -> list[Column]:
    """The features, and the numbers that feed one. No other column can change a label."""
    sources = {column.origin for column in plan.features if column.bins}
    fed = {c.name for c in plan.columns if c.role == "number" and c.name in sources}
    return [c for c in plan.columns if c.parsed and (c.feature or c.name in fed)]


def reaches_zero(column: Column, usual: ColumnReference) -> bool:
    """Whether values near 0 are natural, as for a distance driven, and unlike a weight."""
    lowest = usual.deciles[0] if usual.deciles else None
    if lowest is None or usual.median is None:
        return False
    return lowest < 0 or (not is_price(column) and lowest <= _NEAR_ZERO * usual.median)


def describe_reference(plan: Plan, parsed: Parsed, labels: Ints) -> Reference:
    """Summarise the training rows, as a whole and by segment."""
    columns = checked_columns(plan)
    rows = stratified_sample(labels, affordable_rows(len(columns)))
    labels, cells = labels[rows], as_matrix(columns, parsed.values, rows)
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
    reference = Reference(sizes=groups.sum(axis=1).tolist(), columns=described)
    return reference.completed(plan, lambda: parsed)


def as_matrix(columns: list[Column], values: pd.DataFrame, rows: Ints | slice = _ALL) -> Floats:
    """Numbers as they are, levels as their codes and any text as 0. A missing cell is NaN."""
    cells = np.empty((len(np.arange(len(values))[rows]), len(columns)), order="F")
    for i, column in enumerate(columns):
        if column.role == "number":
            cells[:, i] = values[column.name].to_numpy(float)[rows]
        elif column.role == "category":
            codes = categorical(values, column.name).codes[rows]
            cells[:, i] = np.where(codes < 0, np.nan, codes)
        else:
            cells[:, i] = np.where(values[column.name].iloc[rows].fillna("") == "", np.nan, 0)
    return cells


def magnitudes(numbers: Floats) -> Floats:
    """Absolute values, with zeros missing: a change of unit multiplies these and leaves those."""
    return np.where(numbers == 0, np.nan, abs(numbers))


def _screened_columns(plan: Plan, usual: dict[str, ColumnReference]) -> list[tuple[Column, float]]:
    """The columns whose cells have a size to be held to, with the shift of each one's logarithm."""
    columns = [] if plan.image_shape else checked_columns(plan)
    return [
        (column, 0.1 * (known.size[0] or 0) * reaches_zero(column, known))
        for column in columns
        if (known := usual.get(column.name))
        and not column.date
        and known.nonzero >= max(_FEWEST_VALUES, known.zeros)
    ]


def _fit_limits(
    plan: Plan, usual: dict[str, ColumnReference], values: pd.DataFrame
) -> ScreenLimits:
    shifts = _screened_columns(plan, usual)
    names = [column.name for column, _ in shifts]
    numbers = values[names].to_numpy(np.float64).T
    model = fit_magnitudes(names, numbers, np.array([shift for _, shift in shifts]))
    lowest = dict(zip(names, np.fmin.reduce(numbers, axis=1, initial=np.inf), strict=True))
    positive = [c for c, shift in shifts if not shift and lowest[c.name] >= 0]
    limits = ScreenLimits(
        columns=model.columns,
        correlations=None if model.correlations is None else model.correlations.tolist(),
        positive=[c.name for c in positive],
        nonzero=[c.name for c in positive if is_price(c) and lowest[c.name] > 0],
        **_steady_columns(usual),
    )
    return Screen(plan, limits).passing(values)


def _steady_columns(usual: dict[str, ColumnReference]) -> dict:
    filled = [
        name
        for name, known in usual.items()
        if (known.blank[0] or 0) < _SELDOM and known.zeros < _SELDOM * known.nonzero
    ]
    closed = [name for name, known in usual.items() if known.commonest and known.novelty < _SELDOM]
    return {"filled": filled, "closed": closed}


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
