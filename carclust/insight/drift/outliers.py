"""How far the fitted rows reach, so that a row beyond every segment can be flagged."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from carclust.arrays import Bools, Floats, Ints
from carclust.features.plan import Plan
from carclust.methods.geometry import cluster_means, distance_costs

_USUAL = 0.95  # the quantile that stands for a segment's edge
_BEYOND = 2.0  # a far row lies this many times as far out as the edge
_HUGE = 10.0  # the encoder clips numbers, so a huge one is found before it, in spans of its column


@dataclass(frozen=True)
class OutlierBounds:
    """A ball around each segment in feature space, and an interval around each number column."""

    means: Floats  # [k, features]
    radii: Floats  # [k]
    low: Floats  # [number columns]
    high: Floats

    def is_far(self, plan: Plan, values: pd.DataFrame, x: Floats) -> Bools:
        """Which rows lie outside every ball, or hold a huge number."""
        far = np.asarray((distance_costs(x, self.means) > self.radii[:, None] ** 2).all(axis=0))
        cells = values[_numbers(plan)].to_numpy(np.float64).T
        huge = ((cells < self.low[:, None]) | (cells > self.high[:, None])).any(axis=0)
        return np.logical_or(far, huge)


def fit_outlier_bounds(
    plan: Plan, values: pd.DataFrame, x: Floats, labels: Ints, k: int
) -> OutlierBounds:
    """Measure the fitted rows. A small segment is given at least the radius of all together."""
    means = cluster_means(x, labels, k)
    distances = np.sqrt(distance_costs(x, means)[labels, np.arange(len(x))])
    edges = [np.quantile(distances[labels == c], _USUAL) if c in labels else 0 for c in range(k)]
    least = max(np.quantile(distances, _USUAL), np.sqrt(x.var(axis=0).sum()) / 4)
    low, high = values[_numbers(plan)].quantile([0.005, 0.995]).to_numpy(np.float64)
    span = np.where(high > low, high - low, np.inf)
    return OutlierBounds(
        means, _BEYOND * np.maximum(edges, least), low - _HUGE * span, high + _HUGE * span
    )


def _numbers(plan: Plan) -> list[str]:
    return [] if plan.image_shape else [c.name for c in plan.features if c.role == "number"]
