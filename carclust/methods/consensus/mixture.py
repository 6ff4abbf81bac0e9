"""A mixture model for mixed tables, which moves a partition's borders to fit its clusters.

Within a cluster the numbers are Gaussian, with a covariance drawn towards that of all clusters,
and each category or flag has shares of its own. Such a model learns its own scale for each column,
which would undo the user's weights. So the more uneven those are, the more a row's plain distance
from each cluster's mean counts instead.
"""

from dataclasses import dataclass, replace

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.features.layout import Layout
from carclust.methods.geometry import principal_axes, softmax, squared_distances, working_type

DIMENSIONS = 20
POOLING = 50  # a cluster's covariance is its own and this many rows' worth of the common one
RIDGE = 0.01  # of the mean variance
SMOOTHING = 2  # rows' worth of the whole table's shares, added to a cluster's
ROUNDS = 40
SETTLED = 1e-4  # the gain in log-likelihood a row at which fitting stops
FINE_VALUES = 500  # so many leave no gap worth measuring
COARSE = 0.02  # the share of the variance that rounding makes up in a coarse table


@dataclass(frozen=True)
class Rows:
    """Rows as the mixture reads them."""

    numbers: Floats  # [rows, d]
    levels: Floats  # [rows, levels], 0, or the square of its weight
    floor: Floats  # [d, d]: the least covariance of a cluster
    points: Floats  # [rows, features]: as weighted; no features while all weights are equal
    evenness: float  # of the weights: 1 if equal, 0.6 if one is doubled, 0.15 if four times

    def __getitem__(self, which: Ints) -> "Rows":
        parts = {name: getattr(self, name)[which] for name in ("numbers", "levels", "points")}
        return replace(self, **parts)


@dataclass(frozen=True)
class Mixture:
    """The parameters, one entry a cluster."""

    log_shares: Floats
    means: Floats
    whiteners: Floats
    log_level_shares: Floats
    centres: Floats  # of the points
    variance: float  # of a feature about them

    def log_joint(self, rows: Rows) -> Floats:
        """[rows, k]: the log-probability of each row and cluster together, but for a constant."""
        scores = rows.levels @ self.log_level_shares.T + self.log_shares
        for c, (mean, whitener) in enumerate(zip(self.means, self.whiteners, strict=True)):
            white = (rows.numbers - mean) @ whitener.T
            scores[:, c] += np.log(whitener.diagonal()).sum()
            scores[:, c] -= np.einsum("ij,ij->i", white, white) / 2
        if rows.evenness == 1:
            return scores
        closeness = squared_distances(rows.points, self.centres) / (-2 * self.variance)
        return rows.evenness * scores + (1 - rows.evenness) * closeness


def mixture_rows(x: Floats, layout: Layout, sample: Floats, dimensions: int = DIMENSIONS) -> Rows:
    """Split `x` into numbers and levels, on axes that the rows of `sample` set."""
    is_level, steps = np.array(layout.kinds) == "level", _steps(sample, layout)
    low, span = sample.min(axis=0), np.ptp(sample, axis=0)
    is_flag = ~is_level & (span > 0) & (steps > 0.99 * span)  # a category, written as 0 and 1
    is_number = ~is_level & ~is_flag
    numbers = sample.compress(is_number, axis=1).astype(working_type(sample))
    axes = principal_axes(numbers, dimensions)
    spread = (numbers @ axes).var(axis=0).sum() / max(axes.shape[1], 1)
    floor = axes.T * (steps[is_number] ** 2 / 12) @ axes  # the variance of rounding
    floor += max(RIDGE * spread, 1e-12) * np.eye(len(floor))
    projected = x.compress(is_number, axis=1) @ axes.astype(x.dtype)
    scales = layout.scales.astype(np.float32)
    like_levels = np.minimum(scales / layout.category_weight, layout.weights, dtype=np.float32)
    flags = np.clip((x[:, is_flag] - low[is_flag]) / span[is_flag], 0, 1)
    levels = np.hstack(
        [
            x[:, is_level] * (scales[is_level] / np.float32(layout.category_weight)),
            *(side * like_levels[is_flag] ** 2 for side in (flags, 1 - flags)),
        ]
    )
    evenness = float(np.exp(-(np.log(max(layout.weights) / min(layout.weights)) ** 2)))
    points = x[:, : 0 if evenness == 1 else None]
    return Rows(projected.astype(np.float64), levels, floor, points, evenness)


def estimate(rows: Rows, membership: Floats, pooling: float = POOLING) -> Mixture:
    """The mixture that best explains the rows, given how much each belongs to each cluster."""
    sizes = membership.sum(axis=0, dtype=np.float64) + 1e-9
    means = membership.T @ rows.numbers / sizes[:, None]
    offsets = (rows.numbers - mean for mean in means)
    scatter = np.stack([o.T * m @ o for o, m in zip(offsets, membership.T, strict=True)])
    common = scatter.sum(axis=0) / sizes.sum()
    covariances = (scatter + pooling * common) / (sizes + pooling)[:, None, None] + rows.floor
    counts = membership.T @ rows.levels + SMOOTHING * rows.levels.mean(axis=0) + 1e-9
    centres = membership.T @ rows.points / sizes[:, None]
    scatter_about = np.square(rows.points, dtype=np.float64).sum() - sizes @ (centres**2).sum(
        axis=1
    )
    return Mixture(
        log_shares=np.log((sizes + 1) / sizes.sum()),
        means=means,
        whiteners=np.linalg.inv(np.linalg.cholesky(covariances)),
        log_level_shares=np.log(counts / (sizes + SMOOTHING)[:, None]),
        centres=centres,
        variance=max(scatter_about / sizes.sum() / np.clip(centres.shape[1], 1, DIMENSIONS), 1e-12),
    )


def refined(rows: Rows, labels: Ints, k: int, least_size: int) -> Mixture | None:
    """Run EM from `labels`, stopping before a cluster dwindles; None if one does at once."""
    membership: Floats = np.eye(k, dtype=np.float32)[labels]
    least_sizes = np.minimum(np.bincount(labels, minlength=k), least_size)
    kept, before = None, -np.inf
    for _ in range(ROUNDS):
        mixture = estimate(rows, membership)
        scores = mixture.log_joint(rows)
        if (np.bincount(scores.argmax(axis=1), minlength=k) < least_sizes).any():
            break
        kept, membership = mixture, softmax(scores)
        likelihood = np.mean(scores.max(axis=1) - np.log(membership.max(axis=1)))
        if abs(likelihood - before) < SETTLED:
            break
        before = likelihood
    return kept


def is_coarse(x: Floats, layout: Layout) -> bool:
    """Whether levels, flags or grades matter in `x`: they leave gaps whatever the segments are."""
    return bool((_steps(x, layout) ** 2 / 12).sum() > COARSE * x.var(axis=0).sum())


def unrounded(x: Floats, layout: Layout, random: np.random.Generator) -> Floats:
    """Spread each number over its column's step, so that flags and grades look like no gaps."""
    steps = _steps(x, layout) * (np.array(layout.kinds) != "level")
    return (x + steps * random.uniform(-0.5, 0.5, x.shape)).astype(working_type(x))


def _steps(x: Floats, layout: Layout) -> Floats:
    """The usual gap between each column's values, but for those that were filled in."""
    columns, steps = np.sort(np.ascontiguousarray(x.T)), np.zeros(x.shape[1])
    filled = len(x) * np.broadcast_to(layout.blank_shares or 0.0, x.shape[1])
    for i in np.flatnonzero(np.count_nonzero(np.diff(columns), axis=1) - filled < FINE_VALUES):
        values, counts = np.unique(columns[i], return_counts=True)
        if filled[i]:  # each guess is a value of its own, so drop as many rows of the rarest
            rarest = np.argsort(counts, kind="stable")
            values = np.delete(values, rarest[np.cumsum(counts[rarest]) <= 1.2 * filled[i] + 2])
        steps[i] = np.median(np.diff(values)) if len(values) > 1 else 0.0
    return steps
