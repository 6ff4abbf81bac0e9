"""Holding the place of a segment whose products a table lacks.

Its earlier rows are carried into the refit and stored again, for as long as it stays away. Every
method then has something to fit that cluster to, and the checks on new data still know its values.
"""

from dataclasses import replace

import numpy as np

from carclust.arrays import Bools, Ints
from carclust.features.parse.rows import Parsed, stacked
from carclust.pipeline.fitting.data import TrainingData

DEPLETED = 0.25  # of its earlier rows: what is left may be only the fringes of its neighbours
FEWEST = 10  # rows, or
SLIGHT = 0.1  # this share of the mean size: a group that fades slowly is held there


def rows_to_carry(earlier: Ints, current: Ints, carried: int) -> Bools:
    """Which earlier rows make up for those that have gone.

    Both are [groupings, rows]: the rows' labels as clusters, say, and as segments.
    The last `carried` earlier rows were carried before. They are taken first, so that the stray
    rows of many nights never displace them.
    """
    keep = np.zeros(len(earlier[0]), bool)
    order = np.r_[
        len(keep) - carried : len(keep), np.random.default_rng(0).permutation(len(keep) - carried)
    ]
    for before, now in zip(earlier, current, strict=True):
        had = np.bincount(before, minlength=now.max(initial=0) + 1)
        have = np.bincount(now, minlength=len(had))
        shrinkage = min((have / np.maximum(had, 1))[had > 0].max(), 1)  # of the table as a whole
        least = np.minimum(had, max(FEWEST, int(SLIGHT * len(now) / len(had))))
        lacking = np.where(have < DEPLETED * shrinkage * had, had, least) - have
        for group in np.flatnonzero(lacking > 0):
            keep[order[before[order] == group][: lacking[group]]] = True
    return keep


def with_carried(data: TrainingData, carried: Parsed | None) -> TrainingData:
    """The data with the carried rows after its own."""
    if carried is None:
        return data
    return replace(data, sample=Parsed(stacked(data.plan, [data.sample.values, carried.values])))
