"""Moving centres as little as will keep rows in the clusters that they had.

Where clusters touch, a refit moves their borders with every change in the sample. Left alone, those
moves add up from night to night, and products that never changed wander between segments.
"""

from dataclasses import dataclass

import numpy as np

from carclust.arrays import Bools, Floats, Ints
from carclust.methods.geometry import single_threaded, softmax, squared_distances

BORDER_ROWS = 3000  # rows further from a border than these cannot be lost by a small move
SOFTNESS = (0.03, 0.003)  # of the borders, in rows' mean cost: the first stage is easy to descend
STIFFNESS = 1.0  # one lost row may move a centre by about the cluster's radius over this
STEPS = 60


@dataclass(frozen=True)
class Claims:
    """The cluster that each row should be in, and how much that matters: 0 for a free row."""

    labels: Ints
    weights: Floats

    def of(self, rows: Bools) -> "Claims":
        return Claims(self.labels[rows], self.weights[rows])

    def lost(self, labels: Ints) -> float:
        """The weight of the claims that these labels do not meet."""
        return float(self.weights[labels != self.labels].sum())


@dataclass(frozen=True)
class Metric:
    """A row's cost in each cluster: its squared distance, or that of a Gaussian of any shape."""

    factors: Floats | None = None  # [k, d, d], which whiten each cluster
    offsets: Floats | float = 0.0  # [k]

    def costs(self, z: Floats, centres: Floats) -> Floats:
        """[rows, k]"""
        if self.factors is None:
            return squared_distances(z, centres) + self.offsets
        whitened = ((z - c) @ factor for c, factor in zip(centres, self.factors, strict=True))
        return np.stack([np.einsum("ij,ij->i", w, w) for w in whitened], axis=1) + self.offsets

    def whitened(self, moves: Floats) -> Floats:
        """A move of each centre, [k, d], in units of its cluster's own spread."""
        return moves if self.factors is None else np.einsum("kd,kde->ke", moves, self.factors)

    def unwhitened(self, moves: Floats) -> Floats:
        if self.factors is None:
            return moves
        return np.linalg.solve(self.factors.transpose(0, 2, 1), moves[..., None])[..., 0]


def held_centres(z: Floats, centres: Floats, claims: Claims, metric: Metric) -> Floats:
    """Centres near these that meet more of the claims, or these if there are none.

    Minimises the weighted shortfall of the rows' margins, plus the squared length of the moves.
    """
    from scipy.optimize import minimize

    costs, own = metric.costs(z, centres), np.eye(len(centres), dtype=bool)[claims.labels]
    if not (lost := claims.lost(costs.argmin(axis=1))):
        return centres
    scale = max(float((costs - metric.offsets)[own].mean()), 1e-12)
    margins = np.where(own, np.inf, costs).min(axis=1) - costs[own]
    claimed = np.flatnonzero(claims.weights)
    rows = claimed[np.argsort(margins[claimed])[: BORDER_ROWS + 2 * int((margins < 0).sum())]]
    points, own, weights = z[rows].astype(np.float64), own[rows], claims.weights[rows]

    def moved(steps: Floats) -> Floats:
        return centres + metric.unwhitened(steps.reshape(centres.shape)) * scale**0.5

    def loss(steps: Floats, softness: float) -> tuple[float, Floats]:
        at = moved(steps)
        scores = metric.costs(points, at) / (-scale * softness)
        shares = softmax(scores)
        shortfalls = softness * (scores.max(axis=1) - np.log(shares.max(axis=1)) - scores[own])
        pulls = (own - shares) * weights[:, None]
        slopes = 2 * metric.whitened(pulls.sum(axis=0)[:, None] * at - pulls.T @ points)
        total = weights @ shortfalls + STIFFNESS * steps @ steps
        return total, slopes.ravel() / scale**0.5 + 2 * STIFFNESS * steps

    steps, options = np.zeros(centres.size), {"maxiter": STEPS}
    with single_threaded():
        for softness in SOFTNESS:
            steps = minimize(loss, steps, (softness,), "L-BFGS-B", True, options=options).x
    held = moved(steps).astype(centres.dtype)
    return held if claims.lost(metric.costs(z, held).argmin(axis=1)) < lost else centres
