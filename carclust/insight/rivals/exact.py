"""The exact search, which compares a product only with the tiles of rows that can hold a rival.

Candidates are grouped around centres, and each group is cut into tiles. A product's nearest tile
gives it a first reach: the distance of its n-th rival so far. Any other tile is skipped if it lies
behind a plane that is out of reach. The rest are screened by a float32 product, and only a tile
that then has a row within reach is measured in float64.
"""

from dataclasses import dataclass
from math import isqrt

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.insight.rivals.products import (
    Products,
    matches_of,
    merged,
    no_matches,
    squares_of,
)
from carclust.methods.geometry import cluster_means, distance_costs, sample_rows, squared_distances

_BLOCK = 1 << 17  # distances at once: they stay in the cache
_BOUNDS = 1 << 23  # products times tiles, or features, in one call
_LEAST_TILE, _MOST_TILE = 128, 2048
_PRODUCTS_A_CENTRE = 8  # with fewer, grouping the candidates costs more than it saves
_ROWS_A_CENTRE, _LLOYD_STEPS = 16, 3
_FIRST_VISITS = 3


@dataclass(frozen=True)
class Found:
    matches: Ints  # [products, n]
    comparisons: int


class Tiles:
    """Candidates, laid out for exact searches by about `products` products."""

    def __init__(self, candidates: Products, n: int, products: int) -> None:
        count = len(candidates)
        wanted = min(isqrt(count), count // max(_LEAST_TILE, 4 * n), products // _PRODUCTS_A_CENTRE)
        self._centres = _centres(candidates.x, max(wanted, 1))
        homes = self.homes(candidates.x)
        self.candidates = candidates.take(np.argsort(homes, kind="stable"))
        sizes = np.bincount(homes)
        cuts = -(-sizes // min(max(2 * count // len(sizes), 1), _MOST_TILE))
        self._home = np.repeat(np.arange(len(sizes)), cuts)  # of each tile
        edges = [
            np.linspace(end - size, end, parts + 1).astype(int)[1:]
            for end, size, parts in zip(sizes.cumsum(), sizes, cuts, strict=True)
        ]
        ends = np.concatenate(edges)
        starts = np.r_[0, ends[:-1]]
        self._tiles = [self.candidates.take(slice(*s)) for s in zip(starts, ends, strict=True)]
        lengths = np.vecdot(self.candidates.x, self.candidates.x) + self.candidates.doubt
        self._offsets = np.split(lengths.astype(np.float32), ends[:-1])
        self._longest = float(lengths.max())
        self._least_doubt = np.minimum.reduceat(self.candidates.doubt, starts).astype(np.float32)
        keys = self.candidates.keys[:, 1:]
        self._first_keys = keys[starts]
        self._alike = np.minimum.reduceat(keys, starts) == np.maximum.reduceat(keys, starts)
        # [centres, tiles]: how much nearer each tile's rows are to their own centre, at the least
        self._margins = np.column_stack(
            [
                ((costs := distance_costs(tile.x, self._centres)) - costs[home]).min(axis=1)
                for tile, home in zip(self._tiles, self._home, strict=True)
            ]
        )
        gaps = squared_distances(self._centres, self._centres[self._home])
        slopes = 2.001 * np.sqrt(gaps + 1e-9 * (1 + self._longest))  # rounded up
        self._inverse_slopes = (1 / slopes).astype(np.float32)

    @property
    def products_at_once(self) -> int:
        """How many products one search takes in bounded memory."""
        return max(_BOUNDS // max(len(self._tiles), self._centres.shape[1]), 1)

    def homes(self, x: Floats) -> Ints:
        """Each row's nearest centre. Products in this order are the quickest to search for."""
        return _nearest(x, self._centres)

    def search(self, products: Products, n: int) -> Found:
        """The n nearest candidates that share no key with each product."""
        lengths = np.vecdot(products.x, products.x)
        # Float32 errs by less than this in a squared distance, or in a difference of two.
        error = (products.x.shape[1] + 8) * 2**-22 * (self._longest + float(lengths.max()))
        state = _Search(products, n, lengths, error)
        costs = np.ascontiguousarray(distance_costs(products.x, self._centres).T)
        homes, each = costs.argmin(axis=1), np.arange(len(products))
        costs -= costs[each, homes, None]
        costs = costs.take(self._home, axis=1)  # [products, tiles]
        bounds = self._bounds(costs, homes, 2 * error)
        for key, ours in enumerate(products.keys.T[1:]):
            closed = self._alike[:, key] & (self._first_keys[:, key] == ours[:, None])
            bounds[closed] = costs[closed] = np.inf

        for _ in range(_FIRST_VISITS):
            nearest = costs[each].argmin(axis=1)
            is_open = costs[each, nearest] < np.inf
            each, nearest = each[is_open], nearest[is_open]
            costs[each, nearest] = bounds[each, nearest] = np.inf
            for tile in np.unique(nearest):
                state.measure(each[nearest == tile], self._tiles[tile])
            each = each[np.isinf(state.reach[each])]

        in_reach = bounds < state.reach[:, None]
        for tile in np.flatnonzero(in_reach.any(axis=0)):
            visitors = np.flatnonzero(in_reach[:, tile])
            visitors = visitors[bounds[visitors, tile] < state.reach[visitors]]
            near = state.screen(visitors, self._tiles[tile], self._offsets[tile])
            state.measure(near, self._tiles[tile])
        return Found(state.matches, state.comparisons)

    def _bounds(self, further: Floats, homes: Ints, error: float) -> Floats:
        """[products, tiles]: a squared distance that no row of the tile is nearer than.

        With h the product's centre and c the tile's, |y - h|² - |y - c|² is linear in y, with
        slope 2|c - h|. It is at least the margin on the tile, and minus `further` at the product.
        """
        bounds = (self._margins - np.float32(error))[homes]
        bounds += further
        np.maximum(bounds, 0, out=bounds)
        bounds *= self._inverse_slopes[homes]
        bounds *= bounds
        bounds += self._least_doubt
        return bounds


class _Search:
    """Some products' matches so far."""

    def __init__(self, products: Products, n: int, lengths: Floats, error: float) -> None:
        self._products, self._lengths, self._error = products, lengths, error
        self._extended = np.column_stack([products.x, np.ones(len(products), np.float32)])
        self.matches, self.comparisons = no_matches(len(products), n), 0
        self.reach = np.full(len(products), np.inf)  # squared, less the product's own doubt

    def screen(self, which: Ints, tile: Products, offsets: Floats) -> Ints:
        """Those of the products that may have a row of the tile within reach."""
        against = np.column_stack([-2 * tile.x, offsets])
        least = np.empty(len(which), np.float32)
        for part in _blocks(len(which), len(tile)):
            (against @ self._extended[which[part]].T).min(axis=0, out=least[part])
        self.comparisons += len(which) * len(tile)
        return which[least + self._lengths[which] < self.reach[which]]

    def measure(self, which: Ints, tile: Products) -> None:
        """Take the tile's rows into these products' matches."""
        if not len(which):
            return
        x = tile.x.astype(np.float64)
        against = np.column_stack([-2 * x, np.vecdot(x, x) + tile.doubt, np.ones(len(x))]).T
        for part in _blocks(len(which), 4 * len(tile)):
            at = which[part]
            x, doubt = self._extended[at].astype(np.float64), self._products.doubt[at]
            squares = np.column_stack([x, np.vecdot(x[:, :-1], x[:, :-1]) + doubt]) @ against
            for key, ours in enumerate(self._products.keys[at].T):
                np.putmask(squares, ours[:, None] == tile.keys[:, key], np.inf)
            self.matches[at] = best = merged(self.matches[at], matches_of(squares, tile.rows))
            self.reach[at] = squares_of(best[:, -1]) * (1 + 2**-22) - doubt + self._error + 1e-8
        self.comparisons += len(which) * len(tile)


def _centres(x: Floats, count: int) -> Floats:
    """A few steps of k-means on a sample. Poor centres cost time, and never a rival."""
    sample = x[sample_rows(len(x), _ROWS_A_CENTRE * count, 0)]
    centres = sample[sample_rows(len(sample), count, 0)]
    for _ in range(_LLOYD_STEPS):
        used, labels = np.unique(_nearest(sample, centres), return_inverse=True)
        centres = cluster_means(sample, labels, len(used))
    return centres


def _nearest(x: Floats, centres: Floats) -> Ints:
    against, offsets = -2 * centres.T, np.vecdot(centres, centres)
    return np.concatenate(
        [(x[part] @ against + offsets).argmin(axis=1) for part in _blocks(len(x), len(centres))]
    )


def _blocks(rows: int, width: int) -> list[slice]:
    step = max(_BLOCK // width, 64)
    return [slice(start, start + step) for start in range(0, rows, step)]
