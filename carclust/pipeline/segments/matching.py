"""Recognising a table's products in the one before it, by their features alone."""

from dataclasses import dataclass

import numpy as np

from carclust.arrays import Bools, Floats, Ints
from carclust.methods.geometry import distinct_rows, sample_rows, single_threaded
from carclust.methods.neighbours import MAX_PAIRS, nearest_among

CLOSER = 0.5  # than the next earlier row: so near to one is that product, slightly changed


@dataclass(frozen=True)
class Matches:
    """For each current row, the earlier row of the same product."""

    earlier: Ints  # -1 for a product that is new, or has changed beyond recognition
    unchanged: Bools

    @property
    def found(self) -> Bools:
        return self.earlier >= 0


def match_rows(earlier: Floats, x: Floats, seed: int) -> Matches:
    """Match equal rows, and then a bounded number of the others to earlier rows left over."""
    first, group = distinct_rows(np.vstack([earlier, x]))
    twins = first[group[len(earlier) :]]
    unchanged = twins < len(earlier)
    matched = np.where(unchanged, twins, -1)
    pool, changed = first[first < len(earlier)], np.flatnonzero(~unchanged)
    if len(changed) and len(pool) > 1:
        changed = changed[sample_rows(len(changed), MAX_PAIRS // len(pool), seed)]
        with single_threaded():
            near = pool[nearest_among(x[changed], earlier[pool], 2)]
        nearest, next_nearest = np.linalg.norm(x[changed, None] - earlier[near], axis=2).T
        same = (nearest < CLOSER * next_nearest) & ~np.isin(near[:, 0], matched)
        matched[changed[same]] = near[same, 0]
    return Matches(matched, unchanged)
