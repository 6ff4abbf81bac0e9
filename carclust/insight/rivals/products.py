"""Rows as the search sees them, and the nearest rivals that it has found.

A *match* packs a rival into one int64: the float32 bits of its squared distance, then its row
number. Sorting matches so puts the nearest first, and gives a tie to the earlier row.
"""

from dataclasses import dataclass

import numpy as np

from carclust.arrays import Bools, Floats, Ints

NO_MATCH = int(np.float32(np.inf).view(np.int32)) << 32  # this, and whatever sorts after it
_PLACES = 9  # of a squared distance, so that the order of a sum does not break a tie


@dataclass(frozen=True)
class Products:
    """Rows of a table, in order."""

    rows: Ints  # their numbers in the table
    x: Floats  # [rows, features] float32
    doubt: Floats  # what the row's blanks are expected to add to a squared distance
    keys: Ints  # [rows, keys]: rivals share none; the first is equal only for copies of a product

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, which: Ints | Bools | slice) -> "Products":
        return Products(self.rows[which], self.x[which], self.doubt[which], self.keys[which])

    def only(self, wanted: Bools) -> "Products":
        """These rows, with no copy made if they are all."""
        return self if wanted.all() else self.take(wanted)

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

    @classmethod
    def of(cls, rows: Ints, matches: Ints) -> "Pairs":
        """The pairs in the [rows, n] matches of these rows."""
        product, place = np.nonzero(matches < NO_MATCH)
        found = matches[product, place]
        distances = np.sqrt(squares_of(found), dtype=np.float64)
        return cls(rows[product], place + 1, rows_of(found), distances)


def no_matches(products: int, n: int) -> Ints:
    return np.full((products, n), NO_MATCH)


def matches_of(squares: Floats, rows: Ints) -> Ints:
    """Pack float64 squared distances, which are overwritten, with their rivals' row numbers."""
    squares.round(_PLACES, out=squares)
    matches = np.abs(squares.astype(np.float32)).view(np.int32).astype(np.int64)
    matches <<= 32
    matches |= rows
    return matches


def squares_of(matches: Ints) -> Floats:
    return (matches >> 32).astype(np.int32).view(np.float32)


def rows_of(matches: Ints) -> Ints:
    return matches & 0xFFFFFFFF


def merged(best: Ints, more: Ints) -> Ints:
    """Each row's least matches of both, in order, and as many as `best` has."""
    n = best.shape[1]
    if more.shape[1] > 8 * n:
        more = np.partition(more, n - 1, axis=1)[:, :n]
    return np.sort(np.hstack([best, more]), axis=1)[:, :n]


def fingerprints(values: Floats | Ints) -> Ints:
    """A number for each row, which is equal for equal rows."""
    words = np.ascontiguousarray(values).view(np.uint32)
    factors = np.random.default_rng(0).integers(2**64, size=words.shape[1], dtype=np.uint64)
    return np.einsum("ij,j->i", words, factors)
