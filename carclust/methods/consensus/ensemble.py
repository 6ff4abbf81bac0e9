"""The partition that DEC starts from: what several cheap and different partitions agree on.

k-means, Ward's method and a neighbour graph each vote in four views of a sample. A mixture model
then refines the borders, unless the graph finds far cleaner ones. Where text leads, the voters
are k-means and average linkage in diffused views, and the borders stay where they put them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import hstack

from carclust.arrays import Floats, Ints
from carclust.features.layout import Layout
from carclust.methods.consensus.diffusion import diffused_views
from carclust.methods.consensus.graph import Graph
from carclust.methods.consensus.mixture import Mixture, estimate, is_coarse, mixture_rows, refined
from carclust.methods.consensus.views import components, views_of
from carclust.methods.geometry import (
    kmeans_labels,
    one_hot,
    sample_rows,
    single_threaded,
    without_empty_clusters,
)
from carclust.methods.neighbours import nearest_among

VOTING_ROWS = 2000  # Ward's method is quadratic in these
WIDE = 1000  # features, with which half as many rows vote
GRAPH_ROWS = 10_000  # and the search for neighbours in these
VOTER_PIECES = 24
GRAPH_PIECES = 250  # with 100, the last merges on USPS went either way from seed to seed
CLEANER = 0.6  # the graph overrules the vote when it cuts under this share as many links,
GRAPH_ROWS_A_CLUSTER = 200  # has this many rows a cluster to trace the gaps with,
GRAPH_BALANCE = 1 / 3  # and finds no cluster under this share of the mean size
SMALL = 0.1  # of the mean size: refining shrinks no cluster below this
LEAST_ROWS = 4
UNREDUCED = 100  # features that a search for neighbours takes as they are
LIKELIER = 0.1  # nats a row, by which one voter must beat the majority
TOPIC_RESTARTS = 20
TOPIC_ROUNDS = 2
TOPIC_DIMENSIONS = 30


def consensus_partition(x: Floats, layout: Layout, k: int, seed: int) -> Ints:
    """Label the rows of `x` from 0 to k - 1."""
    with single_threaded():
        if is_all_terms(layout):
            return _topics(x, layout, k, seed)
        ensemble = Ensemble(x, layout, seed)
        return ensemble.extend(ensemble.vote(k), x)


def is_all_terms(layout: Layout) -> bool:
    """Whether the table is only long documents or word counts."""
    return set(layout.kinds) == {"component"} and not layout.text_leads


@dataclass(frozen=True)
class ConsensusResult:
    """What an ensemble makes of its sample at one k."""

    k: int
    votes: list[Ints]
    agreed: Ints
    mixture: Mixture | None
    labels: Ints  # `agreed`, with the borders that the mixture gives it


class Ensemble:
    """The views, trees and graphs of a table's sample, which serve every k."""

    def __init__(self, x: Floats, layout: Layout, seed: int) -> None:
        self.layout, self.seed = layout, seed
        self.sample = sample_rows(len(x), VOTING_ROWS // (1 + (x.shape[1] > WIDE)), seed)
        self.x = x[self.sample]
        self.restarts = min(max(VOTING_ROWS // len(self.x), 3), 10)  # small tables can afford more
        text = layout.text_leads
        self.views = list((diffused_views(self.x) if text else views_of(self.x, layout)).values())
        self.trees = [linkage(view, "average" if text else "ward") for view in self.views]
        self.graphs = [] if text else [Graph(view, VOTER_PIECES, seed) for view in self.views]
        self.rows = mixture_rows(self.x, layout, self.x)
        self.coarse = is_coarse(self.x, layout)

    def vote(self, k: int) -> ConsensusResult:
        """Group the sample's rows by the company that they keep across the voters."""
        votes = self._votes(k)
        ballots = hstack([one_hot(vote) for vote in votes], format="csr")
        agreed = kmeans_labels(ballots, k, self.seed, self.restarts + 2)
        if self.layout.text_leads:
            return ConsensusResult(k, votes, agreed, None, agreed)
        mixture = refined(self.rows, agreed, k, _least_size(len(agreed), k))
        if not self.coarse:  # among levels and grades, a likelihood mostly rewards ties
            mixture = self._challenged(mixture, votes, k)
        labels = agreed if mixture is None else mixture.log_joint(self.rows).argmax(axis=1)
        return ConsensusResult(k, votes, agreed, mixture, labels)

    def extend(self, result: ConsensusResult, x: Floats) -> Ints:
        """Label every row of the table that was sampled."""
        if result.mixture is None:
            labels = _as_nearest(x, self.sample, result.labels)
        else:
            rows = mixture_rows(x, self.layout, self.x)
            labels = result.mixture.log_joint(rows).argmax(axis=1)
        cleaner = self._along_gaps(x, labels, result.k)
        return without_empty_clusters(x, labels if cleaner is None else cleaner, result.k)

    def _votes(self, k: int) -> list[Ints]:
        views = self.views[1::2] if self.layout.text_leads else self.views
        votes = [kmeans_labels(view, k, self.seed, self.restarts) for view in views]
        votes += [fcluster(tree, k, "maxclust") - 1 for tree in self.trees]
        return votes + [v for graph in self.graphs if (v := graph.partition(k)) is not None]

    def _challenged(self, holder: Mixture | None, votes: list[Ints], k: int) -> Mixture | None:
        """The likeliest single vote's mixture, if it fits far better than the majority's.

        Most voters like clusters of equal size and round shape, and can be wrong together.
        """

        def fit(mixture: Mixture | None) -> float:
            return -np.inf if mixture is None else mixture.log_joint(self.rows).max(axis=1).mean()

        full = [vote for vote in votes if np.bincount(vote, minlength=k).min() >= LEAST_ROWS]
        if not full:
            return holder
        best = max(full, key=lambda vote: fit(estimate(self.rows, np.eye(k)[vote])))
        challenger = refined(self.rows, best, k, _least_size(len(best), k))
        return challenger if fit(challenger) > fit(holder) + LIKELIER else holder

    def _along_gaps(self, x: Floats, rival: Ints, k: int) -> Ints | None:
        """The graph's own partition, if it follows gaps in the data that `rival` cuts across."""
        if len(x) < GRAPH_ROWS_A_CLUSTER * k or self.coarse or not self.graphs:
            return None
        sample = sample_rows(len(x), GRAPH_ROWS, self.seed)
        larger = len(sample) > len(self.sample)
        graph = Graph(x[sample], GRAPH_PIECES, self.seed) if larger else self.graphs[0]
        labels = graph.partition(k)
        if (
            labels is None
            or len(graph.pieces) < GRAPH_ROWS_A_CLUSTER * k
            or np.bincount(labels, minlength=k).min() < GRAPH_BALANCE * len(labels) / k
            or graph.cut(labels) >= CLEANER * graph.cut(rival[sample])
        ):
            return None
        return _as_nearest(x, sample, labels)


def _topics(x: Floats, layout: Layout, k: int, seed: int) -> Ints:
    """k-means, with borders moved by one shared covariance. Topics overlap too much for a graph."""
    sample = sample_rows(len(x), GRAPH_ROWS, seed)
    rows = mixture_rows(x, layout, x[sample], TOPIC_DIMENSIONS)
    labels = np.zeros(len(x), int)
    labels[sample] = kmeans_labels(x[sample], k, seed, TOPIC_RESTARTS)
    for _ in range(TOPIC_ROUNDS):
        mixture = estimate(rows[sample], np.eye(k)[labels[sample]], pooling=1e12)
        labels = mixture.log_joint(rows).argmax(axis=1)
    return without_empty_clusters(x, labels, k)


def _least_size(rows: int, k: int) -> int:
    return max(int(SMALL * rows / k), LEAST_ROWS)


def _as_nearest(x: Floats, sample: Ints, labels: Ints) -> Ints:
    """Give every row the label of its nearest row in the sample."""
    if len(sample) == len(x):
        return labels
    points = x if x.shape[1] <= UNREDUCED else components(x)
    return labels[nearest_among(points, points[sample], 1)[:, 0]]
