"""Nearest rows, at a cost that grows no faster than the rows."""

from typing import Any

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.methods.geometry import principal_axes, sample_rows

DIMENSIONS = 50  # wider rows are compared on this many principal components
MAX_PAIRS = 100_000_000  # beyond this, neighbours come from a sample of the rows


def nearest_neighbours(x: Floats, count: int, seed: int) -> Ints:
    """[rows, count]: each row's nearest other rows, nearest first. A tiny table repeats them."""
    x = x - x.mean(axis=0)
    if x.shape[1] > DIMENSIONS:
        x = x @ principal_axes(x[sample_rows(len(x), 5000, seed)], DIMENSIONS)
    pool = sample_rows(len(x), max(MAX_PAIRS // len(x), count + 1), seed)
    found = pool[nearest_among(x, x[pool], count + 1)]
    itself_last = np.argsort(found == np.arange(len(x))[:, None], axis=1, kind="stable")
    others = np.take_along_axis(found, itself_last[:, : max(found.shape[1] - 1, 1)], axis=1)
    return others[:, np.arange(count) % others.shape[1]]


def nearest_among(x: Floats, pool: Floats, count: int) -> Ints:
    """[rows, at most `count`]: for each row of `x` the nearest rows of `pool`, nearest first."""
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=min(count, len(pool)), algorithm="brute").fit(pool)
    found: Ints = search.kneighbors(x, return_distance=False)
    return found


def links_of(neighbours: Ints, dtype: type[np.floating[Any]] = np.float64) -> Any:
    """A symmetric SciPy CSR array: 1 between mutual neighbours, and 1/2 for one-sided ones."""
    from scipy.sparse import csr_array

    rows, count = neighbours.shape
    ends = neighbours.ravel(), np.arange(rows + 1) * count
    outward = csr_array((np.full(rows * count, 0.5, dtype), *ends), shape=(rows, rows))
    return outward + outward.T
