"""The one pass of multi-view c-means over every row, in bounded memory and in any order."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from carclust.arrays import Floats
from carclust.methods.fuzzy.cmeans import Stopping
from carclust.methods.multiview.admm import Block, Objective, Shares, Solution, Totals
from carclust.methods.multiview.canopy import Canopies
from carclust.methods.multiview.views import Views

BLOCK_STEPS = 5  # a block starts from centres that are nearly right


@dataclass(frozen=True)
class Blocks:
    """Clusters blocks of rows under one objective."""

    objective: Objective
    views: Views
    stretch: Floats  # to the space that the canopies are in
    canopies: Canopies
    neighbourhood: float

    def prepared(self, x: Floats) -> Block:
        """Split rows into views, and average them with their neighbours."""
        parts = self.views.split(x)
        if not self.neighbourhood:
            return Block(parts, np.zeros((len(parts), len(x)), np.float32))
        return Block.of(parts, self.canopies.neighbours(x * self.stretch), self.neighbourhood)

    def passed(
        self, blocks: Iterable[Floats], solution: Solution, pilot: Floats, pilot_shares: Shares
    ) -> Solution:
        """Cluster each block with the weighted centres that the blocks before it left.

        The rows read from a sorted file lack whole canopies, and would drag every centre their
        way. So pilot rows stand in for what is lacking, until the mix is the whole table's. They
        steer each block's memberships and are no part of the result.
        """
        stopping, count = Stopping(BLOCK_STEPS, tolerance=0), len(self.canopies.means)
        homes = self.canopies.nearest(pilot * self.stretch)
        expected, seen = np.maximum(np.bincount(homes, minlength=count), 1), np.zeros(count)
        totals: Totals | None = None
        for x in blocks:
            seen += np.bincount(self.canopies.nearest(x * self.stretch), minlength=count)
            progress = seen / expected
            lacking = (max(progress.max(), 1) - progress).astype(np.float32)
            carried = pilot_shares.totals(lacking[homes]) + totals
            solution, shares = self.objective.cluster(self.prepared(x), solution, carried, stopping)
            totals = shares.totals() + totals
        return solution if totals is None else self.objective.solved(totals, solution)


def regrouped(batches: Iterable[Floats], size: int) -> Iterator[Floats]:
    """The same rows in blocks of `size`; the last one takes the remainder too."""
    waiting: list[Floats] = []
    rows = 0
    for batch in batches:
        waiting.append(batch)
        rows += len(batch)
        if rows >= 2 * size:
            *full, rest = np.split(np.concatenate(waiting), range(size, rows - size + 1, size))
            yield from full
            waiting, rows = [rest], len(rest)
    if rows:
        yield np.concatenate(waiting)
