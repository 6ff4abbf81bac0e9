"""The ADMM that clusters one block of rows in all views at once.

    J = sum_v w_v (E_v - chance_v) + theta |M|_* + lambda sum_v w_v ln w_v

E_v is view v's c-means objective, and row v of M its memberships, flattened. The nuclear norm
|M|_* leaves out the largest singular value, so it is zero when the views agree.
"""

from dataclasses import dataclass

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.methods.fuzzy.cmeans import Stopping, memberships, power, pulls, weighted_means
from carclust.methods.geometry import distance_costs, softmax

RHO = 0.5  # ADMM's penalty, of the order of the costs in views of unit variance
SMALLEST_MEMBERSHIP = 1e-6  # keeps the curvature of u^m finite


@dataclass(frozen=True)
class Block:
    """Rows averaged with their neighbours. A row's cost is |point - centre|^2 + its scatter."""

    points: list[Floats]  # a view's (x + b xbar) / (1 + b)
    scatter: Floats  # [views, rows]

    @classmethod
    def of(cls, parts: list[Floats], neighbours: Ints, weight: float) -> "Block":
        """`neighbours` is [count, rows], and `weight` is b: theirs together, beside a row's own."""

        def averaged(values: Floats) -> Floats:
            return (values + weight * values.take(neighbours, axis=0).mean(axis=0)) / (1 + weight)

        points = [averaged(part) for part in parts]
        lengths = np.stack([averaged(np.vecdot(part, part)) for part in parts])
        return cls(points, np.maximum(lengths - np.stack([np.vecdot(p, p) for p in points]), 0))

    def costs(self, centres: list[Floats]) -> Floats:
        """[views, k, rows]"""
        return np.stack(list(map(distance_costs, self.points, centres))) + self.scatter[:, None]


@dataclass(frozen=True)
class Totals:
    """All that rows leave behind: k weighted centres and a cost, in each view."""

    sums: list[Floats]  # a view's sum of u^m x, [k, its features]
    mass: Floats  # [views, k]: the sum of u^m
    cost: Floats  # [views]: E
    rows: float

    def __add__(self, other: "Totals | None") -> "Totals":
        if other is None:
            return self
        sums = list(map(np.add, self.sums, other.sums))
        return Totals(sums, self.mass + other.mass, self.cost + other.cost, self.rows + other.rows)


@dataclass(frozen=True)
class Shares:
    """What each row of a clustered block adds to the totals."""

    points: list[Floats]
    pull: Floats  # [views, k, rows]
    cost: Floats  # [views, rows]

    def totals(self, times: Floats | None = None) -> Totals:
        """Add the rows up: each once, or as many `times` as it stands for."""
        pull = self.pull if times is None else self.pull * times
        cost = self.cost if times is None else self.cost * times
        return Totals(
            [product.astype(float) for product in map(np.matmul, pull, self.points)],
            pull.sum(axis=2).astype(float),
            cost.sum(axis=1).astype(float),
            cost.shape[1] if times is None else float(times.sum()),
        )


@dataclass(frozen=True)
class Solution:
    """Each view's centres and weight."""

    centres: list[Floats]
    weights: Floats

    def squared_move(self, before: "Solution") -> float:
        """How far a centre has moved at most, over the views by their weights."""
        moves = map(np.subtract, self.centres, before.centres)
        return float(self.weights @ [np.vecdot(move, move).max() for move in moves])


@dataclass(frozen=True)
class Objective:
    """The constants of J."""

    fuzzifier: float
    agreement: float  # theta, over the root of the rows
    entropy: float  # lambda, over the rows
    chance: Floats  # [views]: E over the rows, when a view's columns are shuffled apart

    def solved(self, totals: Totals, before: Solution) -> Solution:
        """The centres and weights that minimise J for the rows behind `totals`."""
        centres = list(map(weighted_means, totals.sums, totals.mass, before.centres))
        gains = self.chance - totals.cost / totals.rows
        return Solution(centres, view_weights(gains, self.entropy))

    def cluster(
        self, block: Block, solution: Solution, carried: Totals | None, stopping: Stopping
    ) -> tuple[Solution, Shares]:
        """Cluster a block's rows together with the weighted centres `carried` from other rows."""
        costs = block.costs(solution.centres)
        views, k, rows = costs.shape
        membership, dual = memberships(costs, self.fuzzifier), np.zeros_like(costs)  # M, Y / rho
        for step in range(1, stopping.steps + 1):
            if views > 1 and self.agreement:
                threshold = self.agreement * rows**0.5 / RHO
                low_rank = shrink_singular_values(membership + dual, threshold)  # Z
                dual += membership - low_rank
                weighted = costs * solution.weights[:, None, None]
                membership = pulled_towards(low_rank - dual, weighted, membership, self.fuzzifier)
            else:
                membership = memberships(costs, self.fuzzifier)
            pull = pulls(membership, self.fuzzifier)
            shares = Shares(block.points, pull, (pull * costs).sum(axis=1) * k**-self.fuzzifier)
            before, solution = solution, self.solved(shares.totals() + carried, solution)
            if stopping.reached(step, solution.squared_move(before)):
                break
            costs = block.costs(solution.centres)
        return solution, shares


def view_weights(gains: Floats, entropy: float) -> Floats:
    """The weights that minimise J, given how far each view's mean cost is below chance."""
    return softmax(gains[None] / entropy)[0]


def shrink_singular_values(stack: Floats, threshold: float) -> Floats:
    """The proximal step of the nuclear norm of [views, ...], through the small Gram matrix.

    The largest singular value is spared. It is what the views agree on, and shrinking it would
    only flatten every membership towards 1/k.
    """
    flat = stack.reshape(len(stack), -1)
    squares, axes = np.linalg.eigh(np.vecdot(flat[:, None], flat).astype(float))
    kept = 1 - threshold / np.maximum(np.sqrt(np.abs(squares)), threshold)
    kept[-1] = 1
    return ((axes * kept @ axes.T).astype(stack.dtype) @ flat).reshape(stack.shape)


def pulled_towards(target: Floats, costs: Floats, current: Floats, fuzzifier: float) -> Floats:
    """Lower sum(costs u^m) + rho/2 |u - target|^2 over memberships [views, k, rows].

    At m = 2 this is the exact minimum. Otherwise u^m is replaced by a parabola that has its slope
    at `current`, which leaves the minimum a fixed point.
    """
    slope = fuzzifier * power(np.maximum(current, SMALLEST_MEMBERSHIP), fuzzifier - 2) * costs
    target = RHO * target
    if fuzzifier > 2:  # a parabola from the origin would be too flat, and overshoot
        target += (fuzzifier - 2) * slope * current
        slope *= fuzzifier - 1
    give = 1 / (slope + RHO)
    for _ in range(costs.shape[1]):  # each round drops the clusters that would go negative
        level = (1 - (give * target).sum(axis=1)) / give.sum(axis=1)
        membership = (target + level[:, None]) * give
        if membership.min() >= 0:
            break
        give *= membership > 0
    return membership
