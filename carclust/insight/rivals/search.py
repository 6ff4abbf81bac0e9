"""Finding rivals among blocks of candidates, exactly wherever that is affordable."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from pyarrow import cpu_count
from threadpoolctl import threadpool_limits

from carclust.arrays import Ints
from carclust.insight.rivals.approximate import DEPTHS, Graph, recall
from carclust.insight.rivals.exact import Found, Tiles
from carclust.insight.rivals.products import (
    NO_MATCH,
    Products,
    fingerprints,
    merged,
    no_matches,
    squares_of,
)
from carclust.methods.geometry import sample_rows
from carclust.observer import Observer

# A graph costs about this many comparisons for each row that it links, and each that it looks up.
GRAPH_COST = 50_000
WANTED_RECALL = 0.995  # on the sample, which leaves room for its error above 0.99
_SAMPLE = 2000
_MOST_SHORT = 0.1  # the share of products that the graph may leave to the exact search
_GRAPH_STEP = 20_000  # products between two reports of progress


class RivalSearch:
    """Keeps each product's n nearest of all the candidates that it is offered."""

    def __init__(
        self, products: Products, n: int, threads: int | None, observer: Observer, exact: bool
    ) -> None:
        self._products, self._n, self._threads = products, n, threads or cpu_count()
        self._observer, self._exact = observer, exact
        self._identities = np.empty(0, products.keys.dtype)
        self.matches = no_matches(len(products), n)
        self.comparisons = 0  # made by the exact search

    def offer(self, candidates: Products) -> None:
        """Consider some more rows, which come after all those offered before."""
        candidates = self._originals(candidates)
        if not len(candidates):
            return
        with threadpool_limits(1, "blas"):  # the threads each take their own products
            tiles = Tiles(_without_spares(candidates, self._n), self._n, len(self._products))
            left: Ints = np.argsort(tiles.homes(self._products.x), kind="stable")
            if not self._exact:
                left = self._search_graph(tiles, left)
            done = len(self._products) - len(left)
            for which, found in self._searches(tiles, left):
                self._keep(which, found.matches)
                self.comparisons += found.comparisons
                done += len(which)
                self._observer.progress("Searching", done, len(self._products))

    def _originals(self, candidates: Products) -> Products:
        """The first copy of each product."""
        seen = len(self._identities)
        offered = np.concatenate([self._identities, candidates.keys[:, 0]])
        self._identities, first = np.unique(offered, return_index=True)
        first = np.sort(first[first >= seen]) - seen
        return candidates if len(first) == len(candidates) else candidates.take(first)

    def _keep(self, which: Ints, matches: Ints) -> None:
        self.matches[which] = merged(self.matches[which], matches)

    def _searches(self, tiles: Tiles, which: Ints) -> Iterator[tuple[Ints, Found]]:
        """Search exactly, on every thread."""
        if not len(which):
            return
        rounds = -(-len(which) // (tiles.products_at_once * self._threads))
        parts = np.array_split(which, min(rounds * self._threads, len(which)))
        pool = ThreadPoolExecutor(self._threads, "carclust")
        try:
            found = pool.map(lambda part: tiles.search(self._products.take(part), self._n), parts)
            yield from zip(parts, found, strict=True)
        finally:
            pool.shutdown(cancel_futures=True)

    def _search_graph(self, tiles: Tiles, which: Ints) -> Ints:
        """Search a graph, if a sample shows that it is quicker. Return the products left over."""
        products, count = self._products, len(tiles.candidates)
        affordable = GRAPH_COST * (len(which) + count)
        if len(which) * count <= affordable or 4 * self._n > DEPTHS[-1]:
            return which
        picked = which[sample_rows(len(which), _SAMPLE, 0)]
        sample, trials = products.take(picked), [f for _, f in self._searches(tiles, picked)]
        true = np.concatenate([trial.matches for trial in trials])
        expected = sum(trial.comparisons for trial in trials) * len(which) / len(sample)
        if expected <= affordable or _mostly_barred(tiles, sample, true):
            self._observer.note("The search is exact: an approximate index would be no quicker.")
            return which
        self._observer.note(
            f"Building an approximate index of {count:,} rows. --exact compares them all instead."
        )
        graph = Graph(tiles.candidates, self._n, self._threads)
        for depth in (depth for depth in DEPTHS if depth > self._n):
            found = graph.search(sample, depth)
            short = found[:, -1] >= NO_MATCH
            measured = recall(np.where(short[:, None], true, found), true)
            if measured >= WANTED_RECALL and short.mean() <= _MOST_SHORT:
                break
        else:
            self._observer.note("The index misses too many rivals here, so the search is exact.")
            return which
        self._observer.warn(
            f"The search is approximate: on {len(sample):,} sampled rows it finds {measured:.1%} "
            "of the nearest rivals. --exact finds all, and takes longer."
        )
        left = []
        for start in range(0, len(which), _GRAPH_STEP):
            part = which[start : start + _GRAPH_STEP]
            found = graph.search(products.take(part), depth)
            short = found[:, -1] >= NO_MATCH
            self._keep(part[~short], found[~short])
            left.append(part[short])
            self._observer.progress("Searching", start, len(which))
        self._observer.progress("Searching", len(which) - sum(map(len, left)), len(which))
        return np.concatenate(left)


def _mostly_barred(tiles: Tiles, sample: Products, true: Ints) -> bool:
    """Whether so many barred rows are nearer than the rivals that a graph would not see past."""
    if sample.keys.shape[1] == 1:
        return False
    unbarred = tiles.search(replace(sample, keys=sample.keys[:, :1]), DEPTHS[-1] // 2).matches
    return bool((squares_of(unbarred[:, -1]) < squares_of(true[:, -1])).mean() > _MOST_SHORT)


def _without_spares(candidates: Products, n: int) -> Products:
    """Of rows that the search cannot tell apart, the first n + 1: no later one can be a rival."""
    rest = np.column_stack([candidates.doubt.view(np.uint64), candidates.keys[:, 1:]])
    kinds = fingerprints(np.column_stack([fingerprints(candidates.x), rest]))
    order = np.argsort(kinds, kind="stable")
    spare = order[n + 1 :][kinds[order[n + 1 :]] == kinds[order[: -n - 1]]]
    return candidates.take(np.delete(np.arange(len(kinds)), spare)) if len(spare) else candidates
