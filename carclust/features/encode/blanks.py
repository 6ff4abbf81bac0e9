"""Filling a row's blanks from the cells that it has.

The fitted rows are summed up in a few dozen prototypes. A blank takes the prototypes' values,
each weighted by how well it explains the rest of the row.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from carclust.arrays import Bools, Floats, Ints

PROTOTYPES = 64
ROWS_A_PROTOTYPE = 3
FITTED_CELLS = 400_000
ROUNDS = 6
PRIOR_ROWS = 0.1  # of the whole table's mean, in each prototype
LEAST_VARIANCE = 0.3  # about a prototype, as a share of a feature's whole variance
BLANKED_ROWS = 0.5  # of a training batch
BLANKED_CELLS = 0.4  # the most that such a row loses
_BLOCK_CELLS = 250_000


@dataclass(frozen=True)
class Filler:
    """A mixture of prototypes, with one variance for each feature."""

    prototypes: Floats  # [prototypes, features]
    log_shares: Floats  # [prototypes]
    precisions: Floats  # [features]
    worth: Floats  # [features]: the share of the table's variance
    blank_shares: Floats  # [features]: of the fitted rows
    columns: Ints  # [features]: the column that each is from
    cells: Ints  # [columns]: columns that are read from one cell have one number

    def fill(self, x: Floats, blank: Bools) -> Floats:
        """Fill `x` in place, given its [columns, rows] blanks. Return each row's known share."""
        known, partial = np.ones(len(x), np.float32), np.flatnonzero(blank.any(axis=0))
        block = max(_BLOCK_CELLS // x.shape[1], 1)
        for start in range(0, len(partial), block):
            rows = partial[start : start + block]
            absent = np.ascontiguousarray(blank[:, rows].T)
            x[rows] = self._filled(x[rows], absent)
            # "95 kWh" has no cc, and is no blank.
            empty = ~np.logical_or.reduceat(~absent[:, self._by_cell[0]], self._by_cell[1], axis=1)
            known[rows] = np.clip(1 - empty @ self._cell_worth, 0.01, 1)
        return known

    def with_blanks(self, x: Floats, random: np.random.Generator) -> Floats:
        """The rows as they would be encoded if some had lost whole cells."""
        count = int(BLANKED_ROWS * len(x))
        rates = random.uniform(0, BLANKED_CELLS, (count, 1))
        absent = (random.random((count, self.cells.max() + 1)) < rates)[:, self.cells]
        return np.concatenate([self._filled(x[:count], absent), x[count:]])

    def widened(self, columns: Ints) -> "Filler":
        """The filler for features that now end in new levels, which it never fills in."""
        more = (0, len(columns) - len(self.columns))
        return replace(
            self,
            prototypes=np.pad(self.prototypes, ((0, 0), more)),
            precisions=np.pad(self.precisions, more),
            worth=np.pad(self.worth, more),
            blank_shares=np.pad(self.blank_shares, more),
            columns=columns,
        )

    def rescaled(self, factors: Floats) -> "Filler":
        """The filler for features that are multiplied by `factors`."""
        worth = self.worth * factors**2
        return replace(
            self,
            prototypes=self.prototypes * factors,
            precisions=self.precisions / factors**2,
            worth=worth / max(worth.sum(), 1e-12),
        )

    def memberships(self, observed: Floats, absent: Bools) -> Floats:
        """[rows, prototypes], from rows whose blanks are 0.

        It is float64 so that the size of a batch cannot move a float32 result.
        """
        scores = observed @ self._slopes + (~absent) @ self._offsets + self.log_shares
        scores -= scores.max(axis=1, keepdims=True)
        odds: Floats = np.exp(np.maximum(scores, -50, out=scores), out=scores)
        return odds / odds.sum(axis=1, keepdims=True)

    def _filled(self, x: Floats, absent: Bools) -> Floats:
        missing = absent[:, self.columns]
        guesses = self.memberships(x * ~missing, absent) @ self.prototypes
        return np.where(missing, guesses.astype(np.float32), x)

    @cached_property
    def _slopes(self) -> Floats:
        return np.ascontiguousarray((self.prototypes * self.precisions).T)

    @cached_property
    def _offsets(self) -> Floats:
        offsets = np.zeros((len(self.cells), len(self.prototypes)))
        np.add.at(offsets, self.columns, -self._slopes * self.prototypes.T / 2)
        return offsets

    @cached_property
    def _by_cell(self) -> tuple[Ints, Ints]:
        """The columns in the order of their cells, and where each cell's run starts."""
        order = np.argsort(self.cells, kind="stable")
        return order, np.flatnonzero(np.diff(self.cells[order], prepend=-1))

    @cached_property
    def _cell_worth(self) -> Floats:
        sums = np.bincount(self.cells[self.columns], self.worth, self.cells.max() + 1)
        return sums.astype(np.float64)


def fit_filler(x: Floats, blank: Bools, columns: Ints, cells: Ints) -> Filler:
    """Fit the prototypes to the cells that are there, by expectation maximisation."""
    rows = np.random.default_rng(0).permutation(len(x))[: max(FITTED_CELLS // x.shape[1], 500)]
    absent = blank[:, rows].T
    present = ~absent[:, columns]
    observed = np.where(present, x[rows], 0).astype(np.float64)
    filled = np.maximum(present.sum(axis=0), 1)
    means, squares = observed.sum(axis=0) / filled, (observed**2).sum(axis=0)
    variances = np.maximum(squares / filled - means**2, 0)
    # The features of one column share a variance, or a rare level would count most.
    widths = np.maximum(np.bincount(columns, minlength=len(cells)), 1)
    pooled = (np.bincount(columns, variances, len(cells)) / np.sqrt(widths))[columns] + 1e-9
    count = int(np.clip(len(rows) // ROWS_A_PROTOTYPE, 1, PROTOTYPES))
    seeds = _spread_out(np.where(present, observed, means), count)
    worth = variances * filled / max(variances @ filled, 1e-12)
    precisions = 1 / (LEAST_VARIANCE * pooled)
    filler = Filler(
        seeds, np.zeros(count), precisions, worth, blank.mean(axis=1)[columns], columns, cells
    )
    for _ in range(ROUNDS):
        shares = filler.memberships(observed, absent)
        sums, sizes = shares.T @ observed + PRIOR_ROWS * means, shares.T @ present + PRIOR_ROWS
        filler = replace(filler, prototypes=sums / sizes, log_shares=np.log(shares.sum(axis=0) + 1))
    return filler


def _spread_out(rows: Floats, count: int) -> Floats:
    """Seeds as k-means++ draws them. Importing scikit-learn would double `preprocess`'s time."""
    random, lengths = np.random.default_rng(0), np.vecdot(rows, rows)
    chosen, gaps = [0], np.full(len(rows), np.inf)
    while len(chosen) < count:
        gaps = np.clip(lengths - 2 * rows @ rows[chosen[-1]] + lengths[chosen[-1]], 1e-12, gaps)
        chosen.append(random.choice(len(rows), p=gaps / gaps.sum()))
    return rows[chosen]
