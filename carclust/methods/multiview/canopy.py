"""Canopies: a cheap cover of the rows that starts the centres and narrows the neighbour search."""

from dataclasses import dataclass

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.methods.geometry import cluster_means, distance_costs

TIGHT, LOOSE = 0.02, 0.04  # the quantiles of the distances between rows that give T2 and T1
MOST_CANOPIES = 256
NEIGHBOURS = 5
CELL_ROWS = 256  # rows that are compared with each other in the search for neighbours


@dataclass(frozen=True)
class Canopies:
    """Small groups of rows, in the random order in which they were found."""

    means: Floats
    sizes: Ints
    reach: float  # T1, squared

    @classmethod
    def cover(cls, x: Floats, k: int, random: np.random.Generator) -> "Canopies":
        """Cover `x` with several canopies for each of k clusters, if it has that many rows.

        Canopies overlap where rows are dense, so each row is then counted in its nearest alone.
        """
        x = random.permutation(x)
        between = distance_costs(x[:500], x[:500])
        tight, loose = np.quantile(between, np.array([TIGHT, LOOSE]) * min(1, 5 / k))
        homes = _nearest(x, _canopy_means(x, tight, loose, max(MOST_CANOPIES, 4 * k)))
        _, homes, sizes = np.unique(homes, return_inverse=True, return_counts=True)
        return cls(cluster_means(x, homes, len(sizes)), sizes, float(loose))

    def reduced(self, k: int, seed: int) -> Floats:
        """k centres, by k-means on the canopies' means weighted by their sizes."""
        from sklearn.cluster import KMeans

        picks = np.arange(max(k, len(self.means))) % len(self.means)
        model = KMeans(k, n_init=10, random_state=seed)
        return model.fit(self.means[picks], sample_weight=self.sizes[picks]).cluster_centers_

    def nearest(self, x: Floats, among: int | None = None) -> Ints:
        """Each row's canopy, among all or the first few."""
        return _nearest(x, self.means[:among])

    def neighbours(self, x: Floats) -> Ints:
        """[NEIGHBOURS, rows]: each row's nearest other rows, among a few hundred of its canopy.

        The row itself replaces any beyond T1, or a small group would be drawn into others.
        """
        cells = self.nearest(x, among=len(x) // CELL_ROWS + 1)
        order = np.argsort(cells, kind="stable")
        found = np.empty((NEIGHBOURS, len(x)), np.intp)
        for cell in np.split(order, np.flatnonzero(np.diff(cells[order])) + 1):
            for rows in np.array_split(cell, len(cell) // CELL_ROWS + 1):
                found[:, rows] = rows[_nearest_others(x[rows], self.reach)]
        return found


def _canopy_means(x: Floats, tight: float, loose: float, most: int) -> Floats:
    """Rows within T1 of a candidate join its canopy, and those within T2 stop being candidates."""
    candidates, lengths = np.ones(len(x), bool), np.vecdot(x, x)
    means: list[Floats] = []
    while candidates.any() and len(means) < most:
        chosen = candidates.argmax()
        distances = lengths - 2 * (x @ x[chosen])
        distances -= distances[chosen]
        candidates &= distances > tight
        means.append(x[distances <= loose].mean(axis=0))
    return np.array(means)


def _nearest(x: Floats, means: Floats) -> Ints:
    nearness = x @ means.T
    nearness -= np.vecdot(means, means) / 2
    return nearness.argmax(axis=1)


def _nearest_others(x: Floats, reach: float) -> Ints:
    """A few passes of argmax cost a fraction of one partial sort."""
    half_lengths, rows = np.vecdot(x, x) / 2, np.arange(len(x))
    nearness = x @ x.T.copy()
    nearness -= half_lengths
    found, latest = [], rows
    for _ in range(NEIGHBOURS):
        nearness[rows, latest] = -np.inf
        latest = nearness.argmax(axis=1)
        found.append(np.where(half_lengths - nearness[rows, latest] <= reach / 2, latest, rows))
    return np.stack(found)
