"""Clusters of any shape: cut the neighbour graph into many small pieces, then merge them."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from carclust.arrays import Floats, Ints
from carclust.methods.geometry import distinct_rows, kmeans_labels, one_hot
from carclust.methods.neighbours import links_of, nearest_neighbours

NEIGHBOURS = 10
ROWS_A_PIECE = 10
MAX_EIGENVECTORS = 40
TELEPORT = 0.02  # a faint link between all rows, so that a few stray ones are no cluster
SMOOTHING_ROUNDS = 5


class Graph:
    """The neighbour graph of the distinct rows, in pieces. One graph serves every k."""

    def __init__(self, x: Floats, max_pieces: int, seed: int) -> None:
        first, self.node_of_row = distinct_rows(x)
        self.links = links_of(nearest_neighbours(x[first], NEIGHBOURS, seed))
        self.pieces = _pieces(self.links, min(max_pieces, len(first) // ROWS_A_PIECE), seed)
        self.row_of_node = first

    def partition(self, k: int) -> Ints | None:
        """Merge the pieces down to k clusters; None if there are too few pieces."""
        if self.pieces.max() < k:
            return None
        labels = _merged(self._between(self.pieces), k)[self.pieces]
        return _smoothed(self.links, labels)[self.node_of_row]

    def cut(self, labels: Ints) -> float:
        """The share of a cluster's links that leave it, averaged over the clusters."""
        between = self._between(labels[self.row_of_node])
        volumes = between.sum(axis=1)
        return float(1 - np.mean(between.diagonal()[volumes > 0] / volumes[volumes > 0]))

    def _between(self, labels: Ints) -> Floats:
        members = one_hot(labels)
        return (members.T @ self.links @ members).toarray()


def _pieces(links: csr_array, count: int, seed: int) -> Ints:
    """Regularised spectral clustering into at most `count` pieces, numbered without gaps."""
    nodes = links.shape[0]
    if count < 2:
        return np.zeros(nodes, int)
    teleport = TELEPORT * NEIGHBOURS
    scale = 1 / np.sqrt(links.sum(axis=1) + teleport)

    def walk(v: Floats) -> Floats:
        return scale * (links @ (scale * v) + teleport / nodes * (scale @ v))

    start = np.random.default_rng(seed).normal(size=nodes)
    operator = LinearOperator(links.shape, walk, dtype=float)
    try:
        _, vectors = eigsh(operator, min(count, MAX_EIGENVECTORS), which="LA", tol=1e-3, v0=start)
    except ArpackError:
        return np.zeros(nodes, int)
    directions = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return _smoothed(links, kmeans_labels(directions, count, seed, restarts=1))


def _merged(between: Floats, k: int) -> Ints:
    """Each piece's cluster, after joining the pair most densely linked until k are left."""
    owner = np.arange(len(between))
    while len(between) > k:
        volumes = between.sum(axis=1)
        density = (between + 1e-9) / np.outer(volumes, volumes)  # unlinked: the smallest first
        np.fill_diagonal(density, -1)
        kept, gone = sorted(divmod(int(density.argmax()), len(between)))
        between[kept] += between[gone]
        between[:, kept] += between[:, gone]
        between = np.delete(np.delete(between, gone, axis=0), gone, axis=1)
        owner = np.where(owner == gone, kept, owner - (owner > gone))
    return owner


def _smoothed(links: csr_array, labels: Ints) -> Ints:
    """Give each node the commonest label of its neighbours, a few times over."""
    for _ in range(SMOOTHING_ROUNDS):
        labels = (links @ one_hot(labels)).toarray().argmax(axis=1)
    return np.unique(labels, return_inverse=True)[1]
