"""The approximate search: Faiss's HNSW graph, searched as deep as a measured recall needs."""

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.insight.rivals.products import (
    NO_MATCH,
    Products,
    matches_of,
    merged,
    no_matches,
    squares_of,
)

DEPTHS = (32, 48, 64, 96, 128, 192, 256, 384, 512)  # rows that a search keeps in view
_LINKS, _BUILDING_DEPTH = 24, 48
_AT_ONCE = 1 << 21  # rows in view, or their features, in one step


class Graph:
    """Candidates, linked to their near neighbours."""

    def __init__(self, candidates: Products, n: int, threads: int) -> None:
        import faiss

        self._candidates, self._n = candidates, n
        faiss.omp_set_num_threads(threads)
        self._index = faiss.IndexHNSWFlat(candidates.x.shape[1] + 1, _LINKS)
        self._index.hnsw.efConstruction = _BUILDING_DEPTH
        self._index.add(_extended(candidates.x, np.sqrt(candidates.doubt)))

    def search(self, products: Products, depth: int) -> Ints:
        """Matches from among the `depth` nearest rows. A product may get fewer than n."""
        step = max(_AT_ONCE // max(depth, self._n * products.x.shape[1]), 1)
        parts = (products.take(slice(s, s + step)) for s in range(0, len(products), step))
        return np.concatenate([self._search(part, depth) for part in parts])

    def _search(self, products: Products, depth: int) -> Ints:
        candidates, n = self._candidates, self._n
        self._index.hnsw.efSearch = depth
        wanted = depth if products.keys.shape[1] > 1 else n + 1
        near = self._index.search(_extended(products.x, np.zeros(len(products))), wanted)[1]
        barred = (near < 0) | (candidates.keys[near] == products.keys[:, None]).any(axis=2)
        first = np.argsort(barred, axis=1, kind="stable")[:, :n]
        near, barred = (np.take_along_axis(array, first, axis=1) for array in (near, barred))
        gaps = candidates.x[near].astype(np.float64) - products.x[:, None]
        squares = np.vecdot(gaps, gaps) + candidates.doubt[near] + products.doubt[:, None]
        squares[barred] = np.inf
        return merged(no_matches(len(products), n), matches_of(squares, candidates.rows[near]))


def recall(found: Ints, true: Ints) -> float:
    """The share of the true matches that were found. A rival just as near is as good."""
    near_enough = squares_of(found) <= squares_of(true[:, -1:]) * (1 + 1e-6)
    wanted = int((true < NO_MATCH).sum())
    return int((near_enough & (found < NO_MATCH)).sum()) / wanted if wanted else 1.0


def _extended(x: Floats, last: Floats) -> Floats:
    """A candidate's doubt is one more coordinate, in which every product is at 0."""
    return np.column_stack([x, last.astype(np.float32)])
