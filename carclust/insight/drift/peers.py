"""Which of the fitted rows a batch resembles: it may be one segment, or one kind of product."""

import math

import numpy as np

from carclust.arrays import Bools, Floats
from carclust.features.plan import Column
from carclust.insight.drift.reference import ColumnReference, Reference
from carclust.insight.stats import divide, group_means, positions

_ONE_SIDED = 0.35  # how far the mean place of one kind of product lies from the whole table's


def mean_places(columns: list[Column], usual: list[ColumnReference], values: Floats) -> Floats:
    """Each column's `ColumnReference.place` for these rows."""
    places = np.where(np.isnan(values), np.nan, 0)
    numeric = [i for i, column in enumerate(columns) if column.role == "number"]
    if numeric:
        deciles = np.array([usual[i].deciles for i in numeric], float).T
        places[:, numeric] = positions(values[:, numeric], deciles)
    for i, column in enumerate(columns):
        if usual[i].commonest in (known := (*column.levels, *column.rare)):
            places[:, i] += values[:, i] == known.index(usual[i].commonest)
    return group_means(places, np.ones((1, len(values)), bool))[0][0]


def possible_groups(
    reference: Reference, usual: list[ColumnReference], places: Floats, blank: Bools
) -> list[int]:
    """The whole table, and the groups that resemble the rows but for their oddest column."""
    place_gaps = abs(np.array([column.place for column in usual], float).T - places)
    blank_gaps = abs(np.array([column.blank for column in usual], float).T - blank.mean(axis=0))
    gaps = np.nan_to_num(place_gaps) + np.nan_to_num(blank_gaps)  # [groups, columns]
    sizes = np.array(reference.sizes)
    distances = np.where(sizes > 0, gaps.sum(axis=1) - gaps.max(axis=1), np.inf) / len(usual)
    doubt = 0.2 / math.sqrt(len(blank)) + divide(np.array(0.1), np.sqrt(sizes))
    return sorted({0, *np.flatnonzero(distances <= distances.min() + doubt).tolist()})


def one_sided(
    columns: list[Column], usual: list[ColumnReference], places: Floats, values: Floats
) -> Bools:
    """The columns that set these rows apart from the fitted table. Time passing does not."""
    before = np.array([column.place[0] for column in usual], float)
    apart = abs(places - before) > _ONE_SIDED
    for i, column in enumerate(columns):
        if column.role == "category" and not np.isnan(places[i]):
            codes = values[:, i][~np.isnan(values[:, i])].astype(int)
            apart[i] |= places[i] < 0.1 and np.bincount(codes).max() > 0.9 * len(codes)
    return np.asarray(apart & [not column.date for column in columns])


def share_new_level(column: Column, usual: ColumnReference, codes: Floats) -> bool:
    """Whether nearly all the rows have one unseen level, such as a fuel called "electric"."""
    unseen = codes[codes >= len(column.levels) + len(column.rare)] if usual.commonest else codes[:0]
    return len(unseen) > 0 and bool(np.bincount(unseen.astype(int)).max() > 0.9 * len(codes))
