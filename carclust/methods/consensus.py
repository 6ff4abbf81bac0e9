"""The partition that DEC starts from: what several cheap and different partitions agree on.

k-means, Ward's method and a neighbour graph each vote in several views of a sample. A mixture
model then refines the borders, unless the graph finds far cleaner ones.
"""

from functools import cached_property

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import hstack

from carclust.arrays import Floats, Ints
from carclust.features.layout import Layout
from carclust.methods.consensus_graph import Graph
from carclust.methods.consensus_mixture import is_coarse, mixture_rows, refined
from carclust.methods.consensus_views import components, views_of
from carclust.methods.neighbours import nearest_among
from carclust.methods.partitions import (
    cluster_means,
    kmeans_labels,
    one_hot,
    sample_rows,
    squared_distances,
    steady,
    without_empty_clusters,
)

VOTING_ROWS = 2000  # Ward's method is quadratic in these
GRAPH_ROWS = 10_000  # and the search for neighbours in these
VOTER_PIECES = 24
GRAPH_PIECES = 100
CLEANER = 0.6  # the graph overrules the vote when it cuts under this share as many links,
GRAPH_ROWS_A_CLUSTER = 200  # has this many rows a cluster to trace the gaps with,
GRAPH_BALANCE = 1 / 3  # and finds no cluster under this share of the mean size
SMALL = 0.1  # of the mean size: refining makes no cluster smaller than this
RESTARTS = 3
TERM_RESTARTS = 30
POWER = 0.25


def consensus_partition(x: Floats, layout: Layout, k: int, seed: int, code: Floats | None) -> Ints:
    """Label the rows of `x` from 0 to k - 1. `code` is their embedding, if there is one."""
    with steady():
        if is_all_terms(layout):
            sample = sample_rows(len(x), GRAPH_ROWS, seed)
            labels = kmeans_labels(x[sample], k, seed, TERM_RESTARTS)
            nearest = squared_distances(x, cluster_means(x[sample], labels, k)).argmin(axis=1)
            return without_empty_clusters(x, nearest, k)
        ensemble = Ensemble(x, layout, seed, code)
        return ensemble.spread(ensemble.agreed(ensemble.votes(k), k), k)


class Ensemble:
    """The views, trees and graphs of a table's sample, which serve every k."""

    def __init__(self, x: Floats, layout: Layout, seed: int, code: Floats | None = None) -> None:
        self.x, self.layout, self.seed = x, layout, seed
        self.sample = sample_rows(len(x), VOTING_ROWS, seed)
        self.views = views_of(x[self.sample], layout)
        if code is not None:
            self.views["code"] = components(code[self.sample])
        self.trees = [linkage(view, "ward") for view in self.views.values()]
        self.graphs = [Graph(view, VOTER_PIECES, seed) for view in self.views.values()]
        self.rows = mixture_rows(x, layout, self.sample)

    def votes(self, k: int) -> list[Ints]:
        """Each voter's partition of the sample."""
        votes = [kmeans_labels(view, k, self.seed, RESTARTS) for view in self.views.values()]
        votes += [fcluster(tree, k, "maxclust") - 1 for tree in self.trees]
        return votes + [v for graph in self.graphs if (v := graph.partition(k)) is not None]

    def agreed(self, votes: list[Ints], k: int) -> Ints:
        """Group the sample's rows by the company that they keep across the votes."""
        ballots = hstack([one_hot(vote) for vote in votes], format="csr")
        ballots.data /= ballots.sum(axis=0)[ballots.indices] ** POWER
        return kmeans_labels(ballots, k, self.seed, 5)

    def spread(self, agreed: Ints, k: int) -> Ints:
        """Refine the sample's partition and extend it to every row."""
        labels = self._by_mixture(agreed, k)
        cleaner = self._by_graph(labels, k)
        return without_empty_clusters(self.x, labels if cleaner is None else cleaner, k)

    def _by_mixture(self, agreed: Ints, k: int) -> Ints:
        # A mixture learns its own scale for each column, which would undo the user's weights.
        if len(set(self.layout.weights)) == 1:
            mixture = refined(self.rows[self.sample], agreed, k, _least_size(agreed, k))
            if mixture is not None:
                return mixture.log_joint(self.rows).argmax(axis=1)
        return _extended(self.x, self.sample, agreed)

    def _by_graph(self, rival: Ints, k: int) -> Ints | None:
        """The graph's own partition, if it follows gaps in the data that `rival` cuts across."""
        if len(self.x) < GRAPH_ROWS_A_CLUSTER * k or is_coarse(self.x[self.sample]):
            return None
        sample, graph = self._large_graph
        labels = graph.partition(k)
        if labels is None or len(graph.pieces) < GRAPH_ROWS_A_CLUSTER * k:
            return None
        if np.bincount(labels, minlength=k).min() < GRAPH_BALANCE * len(labels) / k:
            return None
        if graph.cut(labels) >= CLEANER * graph.cut(rival[sample]):
            return None
        return _extended(self.x, sample, labels)

    @cached_property
    def _large_graph(self) -> tuple[Ints, Graph]:
        if len(self.x) <= VOTING_ROWS:
            return self.sample, self.graphs[0]
        sample = sample_rows(len(self.x), GRAPH_ROWS, self.seed)
        return sample, Graph(self.x[sample], GRAPH_PIECES, self.seed)


def is_all_terms(layout: Layout) -> bool:
    """Whether the table is only text or word counts, where topics are round and k-means is best."""
    return set(layout.kinds) == {"component"}


def _least_size(labels: Ints, k: int) -> int:
    return max(int(SMALL * len(labels) / k), 3)


def _extended(x: Floats, sample: Ints, labels: Ints) -> Ints:
    """Give every row the label of its nearest row in the sample."""
    if len(sample) == len(x):
        return labels
    points = components(x)
    return labels[nearest_among(points, points[sample], 1)[:, 0]]
