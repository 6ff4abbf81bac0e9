"""How much each column counts, so that no kind of column wins by its numbers alone."""

import numpy as np

from carclust.arrays import Bools, Floats, Ints
from carclust.features.layout import Layout

WELL_FILLED = 0.6  # of its cells; an emptier column is mostly guesses, and counts less
FEW_LEVELS = 4  # in effect; with more, nearly every pair of rows differs, which would count double
COPIES = 3  # columns that say one thing count as this many,
RESTATED = 24  # and fall to one on the way to so many, which are no separate measurements
SAMENESS = 8  # the power of R squared: columns that correlate at 0.95 are nearly half the same
MANY_FLAGS = 16  # from so many, flags and categories together shrink towards
FLAGS_SHARE = 0.5  # this share of the measurements' variance,
OPTION_LIST = 128  # and past so many, a list of options, towards less still
BESIDE_TEXT = 0.45  # the spread of all other columns, beside that of text that leads,
ONE_BESIDE_TEXT = 0.25  # and that of each
JUDGED_ROWS = 1000
MOST_COMPARED = 3000  # features; the cost of finding copies is quadratic in them


def balance_of(
    x: Floats, layout: Layout, columns: Ints, filled: Floats, groups: Ints | None
) -> Floats:
    """A weight for each feature of `x`, which has none yet.

    `columns` and `filled` give each feature's column, and the share of its cells that were there.
    `groups` gives each row's, under `--within`.
    """
    kinds, variances = np.array(layout.kinds), x.var(axis=0, dtype=np.float64)
    is_text, is_level = kinds == "component", kinds == "level"
    judged = x[np.random.default_rng(0).permutation(len(x))[:JUDGED_ROWS]]
    is_flag = is_level | (~is_text & _is_two_valued(judged, filled))
    balance = np.minimum(filled / WELL_FILLED, 1)
    matches = np.bincount(columns, (x.mean(axis=0) / layout.category_weight) ** 2)[columns]
    balance[is_level] *= np.clip(FEW_LEVELS * matches[is_level], 0.1, 1) ** 0.25
    if 1 < np.count_nonzero(~is_text) <= MOST_COMPARED:
        balance[~is_text] *= _without_copies(judged[:, ~is_text], columns[~is_text])
    if groups is not None and is_level.any():
        balance[is_level] *= _apart_from(groups, x[:, is_level], columns[is_level])

    def variance(of: Bools) -> float:
        return float(variances[of] @ balance[of] ** 2)

    measured, flags = variance(~is_flag & ~is_text), len(np.unique(columns[is_flag]))
    if measured and variance(is_flag) and flags > MANY_FLAGS:
        share = FLAGS_SHARE * min(OPTION_LIST / flags, 1)
        shrunk = np.sqrt(share * measured / variance(is_flag))
        balance[is_flag] *= np.clip(shrunk, MANY_FLAGS / flags, 1)
    if layout.text_leads and variance(~is_text) and variance(is_text):
        share = min(BESIDE_TEXT, ONE_BESIDE_TEXT * np.sqrt(len(np.unique(columns[~is_text]))))
        balance[is_text] *= np.sqrt(variance(~is_text) / variance(is_text)) / share
    return balance


def _is_two_valued(x: Floats, filled: Floats) -> Bools:
    """Whether a feature is at one of its two ends, but for some filled blanks."""
    at_an_end: Floats = ((x == x.min(axis=0)) | (x == x.max(axis=0))).mean(axis=0)
    return at_an_end > 1 - 1.5 * (1 - filled) - 1e-6


def _without_copies(x: Floats, columns: Ints) -> Floats:
    """Shrink each column by the number of columns that repeat it, by their RV coefficient."""
    centred, place = x - x.mean(axis=0), np.unique(columns, return_inverse=True)[1]
    shared = np.square(centred.T @ centred)
    if place.max() + 1 < len(place):
        order = np.argsort(place, kind="stable")
        starts = np.flatnonzero(np.diff(place[order], prepend=-1))
        shared = np.add.reduceat(np.add.reduceat(shared[order], starts)[:, order], starts, axis=1)
    own = np.sqrt(shared.diagonal()) + 1e-12
    sameness = shared / own / own[:, None]
    copies = np.power(sameness, SAMENESS, where=sameness > 0.3, out=np.zeros_like(sameness))
    count = np.maximum(copies.sum(axis=1), 1)
    shrunk: Floats = np.sqrt(np.minimum(np.clip(RESTATED / count, 1, COPIES) / count, 1))
    return shrunk[place]


def _apart_from(groups: Ints, levels: Floats, columns: Ints) -> Floats:
    """The share of each category's variance that the year or group does not explain."""
    place = np.unique(groups, return_inverse=True)[1]
    sums = np.zeros((place.max() + 1, levels.shape[1]))
    np.add.at(sums, place, levels)
    left = (levels - (sums / np.bincount(place)[:, None])[place]).var(axis=0)
    shares = np.bincount(columns, left) / (np.bincount(columns, levels.var(axis=0)) + 1e-12)
    return np.maximum(shares[columns], 0.05)
