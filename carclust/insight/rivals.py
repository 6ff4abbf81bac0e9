"""Each product's nearest other products, and how they differ from it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from carclust.arrays import Floats, Ints
from carclust.features.layout import Layout
from carclust.features.plan import Column
from carclust.insight.wording import shorten, show

_PRODUCTS_AT_ONCE, _CANDIDATES_AT_ONCE = 128, 4096  # a block of distances stays in the cache
_DIFFERENCES = 3
_SHARE_OF_A_COUNT = 0.001


@dataclass(frozen=True)
class Products:
    """Rows as the search sees them."""

    rows: Ints  # their numbers in the table
    x: Floats  # [rows, features]
    doubt: Floats  # what the row's blanks are expected to add to a squared distance
    keys: Ints  # [rows, keys]: rivals share none; the first is equal only for copies of a product

    def take(self, which: Ints | slice) -> "Products":
        return Products(self.rows[which], self.x[which], self.doubt[which], self.keys[which])

    @classmethod
    def joined(cls, parts: list["Products"]) -> "Products":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class Pairs:
    """Products and their rivals, by row number, the nearest first."""

    products: Ints
    ranks: Ints  # from 1
    rivals: Ints
    distances: Floats


class RivalSearch:
    """Keeps the n nearest of all the candidates that it is offered. Ties go to the earlier row."""

    def __init__(self, products: Products, n: int) -> None:
        self._products = products
        self._squares = np.full((len(products.rows), n), np.inf)
        self._rows = np.full((len(products.rows), n), -1)
        self._identities = np.zeros((len(products.rows), n), products.keys.dtype)

    def offer(self, candidates: Products) -> None:
        """Consider some more rows, which come after all those offered before."""
        originals = np.sort(np.unique(candidates.keys[:, 0], return_index=True)[1])
        for first in range(0, len(originals), _CANDIDATES_AT_ONCE):
            block = candidates.take(originals[first : first + _CANDIDATES_AT_ONCE])
            x = block.x.astype(np.float64)
            against = np.vstack([-2 * x.T, np.einsum("ij,ij->i", x, x) + block.doubt])
            for start in range(0, len(self._rows), _PRODUCTS_AT_ONCE):
                self._compare(slice(start, start + _PRODUCTS_AT_ONCE), block, against)

    def pairs(self) -> Pairs:
        """The best of the candidates so far."""
        product, place = np.nonzero(self._rows >= 0)
        distances = np.sqrt(self._squares[product, place].clip(0))
        return Pairs(self._products.rows[product], place + 1, self._rows[product, place], distances)

    def _compare(self, which: slice, block: Products, against: Floats) -> None:
        products = self._products.take(which)
        x = products.x.astype(np.float64)
        squares = np.column_stack([x, np.ones(len(x))]) @ against  # less each product's own |x|²
        own = np.einsum("ij,ij->i", x, x) + products.doubt
        for ours, theirs in zip(products.keys.T, block.keys.T, strict=True):
            np.putmask(squares, ours[:, None] == theirs, np.inf)
        open_rows = np.arange(len(x))
        while len(open_rows):
            nearest, each = squares.argmin(axis=1), np.arange(len(open_rows))
            square = (squares[each, nearest] + own[open_rows]).round(9)
            squares[each, nearest] = np.inf
            at = open_rows + which.start
            better = square < self._squares[at, -1]
            self._insert(at[better], square[better], block, nearest[better])
            if not better.all():
                open_rows, squares = open_rows[better], squares[better]

    def _insert(self, at: Ints, square: Floats, block: Products, nearest: Ints) -> None:
        identity = block.keys[nearest, 0]
        new = ~((self._identities[at] == identity[:, None]) & (self._rows[at] >= 0)).any(axis=1)
        at = at[new]
        self._squares[at, -1] = square[new]
        self._rows[at, -1] = block.rows[nearest[new]]
        self._identities[at, -1] = identity[new]
        order = np.argsort(self._squares[at], axis=1, kind="stable")
        for kept in (self._squares, self._rows, self._identities):
            kept[at] = np.take_along_axis(kept[at], order, axis=1)


def blank_costs(layout: Layout, values: pd.DataFrame, x: Floats) -> dict[str, float]:
    """Each number column's variance as a feature, over the rows that have it.

    A blank is imputed in the middle of its column, which would make it near to everything.
    """
    return {
        source: float(x[filled, feature].var())
        for feature, (source, kind) in enumerate(zip(layout.sources, layout.kinds, strict=True))
        if kind == "number" and (filled := values[source].notna().to_numpy()).any()
    }


def main_differences(
    columns: dict[str, Column],
    layout: Layout,
    values: pd.DataFrame,
    x: Floats,
    ours: Ints,
    theirs: Ints,
) -> list[str]:
    """For pairs of rows, the `columns` that add most to their distance: "price 7,775 vs 7,099"."""
    sources, shares = _shares(columns, layout, values, x, ours, theirs)
    leading = np.argsort(-shares, axis=1, kind="stable")[:, :_DIFFERENCES]
    phrases = np.full(leading.shape, "", object)
    for source in np.unique(leading[np.take_along_axis(shares, leading, axis=1) > 0]):
        column = columns[sources[source]]
        pair, place = np.nonzero((leading == source) & (shares[:, source, None] > 0))
        codes, distinct = pd.factorize(values[column.name])
        shown = [shorten(show(column, value), 40) for value in distinct] + ["unknown"]
        phrases[pair, place] = [
            f"{column.name} {shown[our]} vs {shown[their]}" if shown[our] != shown[their] else ""
            for our, their in zip(codes[ours[pair]], codes[theirs[pair]], strict=True)
        ]
    return ["; ".join(filter(None, row)) for row in phrases.tolist()]


def _shares(
    columns: dict[str, Column],
    layout: Layout,
    values: pd.DataFrame,
    x: Floats,
    ours: Ints,
    theirs: Ints,
) -> tuple[list[str], Floats]:
    """Columns, and [pairs, columns]: what each adds to the squared distance."""
    scaled = {
        s for s, kind in zip(layout.sources, layout.kinds, strict=True) if kind != "component"
    }
    counts = [name for name, c in columns.items() if c.role == "number" and name not in scaled]
    own = columns.keys() - counts  # columns of counts are mixed into components, and own no feature
    features = sorted(
        (i for i, s in enumerate(layout.sources) if s in own), key=layout.sources.__getitem__
    )
    sources, starts = np.unique([layout.sources[i] for i in features], return_index=True)
    shares = np.add.reduceat((x[ours] - x[theirs])[:, features] ** 2, starts, axis=1)
    numbers = values[counts]
    differ = numbers.take(ours).to_numpy() != numbers.take(theirs).to_numpy()
    return [*sources.tolist(), *counts], np.hstack([shares, _SHARE_OF_A_COUNT * differ])
