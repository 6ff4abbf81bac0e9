"""Pairs of columns that hold each other's cells."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from carclust.arrays import Bools, Floats, Ints
from carclust.features.plan import Column
from carclust.insight.drift.finding import Drift, column_drift, title
from carclust.insight.drift.magnitudes import MOST_RELATED, Magnitudes, logarithms
from carclust.insight.drift.screen import categorical

# A row's gain is how much its squared distance from the fitted rows falls once the swap is undone.
_CLEAR_GAIN = 30.0  # a row that is swapped beyond doubt
_MOST_ROWS = 0.75  # the share of rows that gain, if the whole table is swapped
_USUAL_GAIN = 2.0  # and their median gain
_LEAST_EVIDENCE = 150.0  # and their total, each row counting for no more than a clear one
_ORDINARY = 4.0  # deviations from its column's mean, for a value that belongs there
_FEWEST_ROWS = 3
_FEWEST_OF_MANY = 8  # where most rows are sound: the variants of one odd product share its oddity


def swapped_columns(
    columns: list[Column], model: Magnitudes, values: pd.DataFrame, strange: Bools, share: float
) -> list[Drift]:
    """Gross findings for both columns of each pair that is swapped in `share` of the rows.

    `strange` is [the model's columns, rows]: the cells that are unlike any fitted one.
    """
    by_name = {column.name: column for column in columns}
    least = max(_FEWEST_ROWS, share * len(values), min(_FEWEST_OF_MANY, len(values) / 2))
    categories = [column for column in columns if column.role == "category" and not column.bins]
    pairs = [*_numbers(model, values, strange, least), *_categories(categories, values, least)]
    found: dict[str, Drift] = {}
    for _, swapped, first, second in sorted(pairs, reverse=True):
        if first not in found and second not in found:
            where = "" if swapped > _MOST_ROWS else f" in {swapped:.0%} of rows or more"
            for one, other in ((first, second), (second, first)):
                change = f"holds the values of {title(by_name[other])}{where}. Are they swapped?"
                found[one] = column_drift(by_name[one], True, change)
    return list(found.values())


_Pair = tuple[float, float, str, str]  # the evidence, the share of rows, and the two names


def _numbers(
    model: Magnitudes, values: pd.DataFrame, strange: Bools, least: float
) -> Iterator[_Pair]:
    names = [column.name for column in model.columns]
    numbers = values[names].to_numpy(np.float64).T
    scores = _scores(model, model.logs(numbers), slice(None))
    known = np.nan_to_num(scores)
    oddest = np.sort(np.argsort(-(known * known).sum(axis=1))[:MOST_RELATED])
    precision = np.eye(len(oddest)) if model.correlations is None else model.precision
    numbers, scores, pulls = numbers[oddest], scores[oddest], precision @ known[oddest]
    shifts, distances = model.field("shift"), (pulls * known[oddest]).sum(axis=0)
    for i, first in enumerate(oddest[:-1]):
        rest, later = slice(i + 1, None), oddest[i + 1 :]
        here = _scores(model, logarithms(numbers[rest], shifts[first]), first)  # [later, rows]
        mine = np.broadcast_to(numbers[i], here.shape)
        there = _scores(model, logarithms(mine, shifts[later]), later)
        a, b = here - scores[i], there - scores[rest]
        gains = -(
            a * (2 * pulls[i] + a * precision[i, i] + 2 * b * precision[i, rest, None])
            + b * (2 * pulls[rest] + b * np.diag(precision)[rest, None])
        )
        belongs = np.maximum(abs(here), abs(there)) < _ORDINARY
        belongs &= distances - gains < np.maximum(2 * len(oddest) + _ORDINARY**2, gains / 4)
        # A wrong cell or a new kind of product may gain from a swap, but is still odd after it.
        gains = np.where(belongs | np.isnan(gains), gains, np.minimum(gains, 0))
        for j in np.flatnonzero((gains > 0).sum(axis=1) >= least):
            differ = ~np.isnan(gains[j]) & (a[j] != 0)
            gain, unlike = gains[j, differ], (strange[first] | strange[later[j]])[differ]
            if share := _swapped_share(gain, unlike, least):
                yield float(np.maximum(gain, 0).sum()), share, names[first], names[later[j]]


def _swapped_share(gains: Floats, strange: Bools, least: float) -> float:
    """The share of these rows that are swapped, or 0 if there is no telling."""
    whole = (
        (gains > 0).mean() >= _MOST_ROWS
        and np.median(gains) >= _USUAL_GAIN
        and np.clip(gains, -_CLEAR_GAIN, _CLEAR_GAIN).sum() >= _LEAST_EVIDENCE
    )
    clear = (gains > _CLEAR_GAIN) & strange  # real tables have rows that would gain, too
    return 1.0 if whole else float(clear.mean()) if clear.sum() >= least else 0.0


def _scores(model: Magnitudes, logs: Floats, columns: slice | Ints) -> Floats:
    return np.asarray((logs - model.field("mean")[columns]) / model.field("deviation")[columns])


def _categories(columns: list[Column], values: pd.DataFrame, least: float) -> Iterator[_Pair]:
    """Rows in which each of two columns has a level that only the other one knows."""
    known = {c.name: [level.casefold() for level in (*c.levels, *c.rare)] for c in columns}
    cells = {name: categorical(values, name) for name in known}
    unseen = {name: cells[name].codes >= len(known[name]) for name in known}
    strange = [name for name in known if unseen[name].sum() >= least][:MOST_RELATED]

    def belongs(name: str, other: str) -> Bools:
        theirs = cells[name].categories.str.casefold().isin(known[other])
        return np.asarray(unseen[name] & theirs[cells[name].codes])

    for first, second in combinations(strange, 2):
        if (rows := int((belongs(first, second) & belongs(second, first)).sum())) >= least:
            yield rows, rows / len(values), first, second
